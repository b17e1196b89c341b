#!/usr/bin/env bash
# Installs the last commit in both of cargo's ways, and has each program create and remove a cluster on
# moto once its sources are gone.
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/testbed/tools.sh"

if [ $# = 1 ]; then
  cd "$(mktemp -d "$1/workspace.XXXXXX")"
  export XDG_CACHE_HOME=$1/cache PATH=$1/bin:$PATH
  cctl config generate aws --name demo --region eu-central-1 --infrastructure-only </dev/null
  cctl iam create aws --yes
  cctl create --yes
  cctl upgrade check --exit-code
  cctl terminate --yes
  cctl iam destroy --yes
  exit
fi

install_engines
install_moto
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
# The profile has no part in what is packed, and this one's dependencies are built already.
export CARGO_TARGET_DIR=$BUILD
install=(cargo install --locked --debug)

clone=$folder/cctl-install-test-$$
git init --quiet "$clone"
git -C "$clone" pull --quiet "$PROJECT" HEAD
"${install[@]}" --root "$folder/from-git" --git "file://$clone" --rev "$(git -C "$PROJECT" rev-parse HEAD)" cctl

cargo package --locked --workspace --manifest-path "$clone/Cargo.toml"
mkdir "$folder/packages"
patches=()
for package in "$BUILD"/package/cctl-*.crate; do
  tar -xzf "$package" -C "$folder/packages"
  name=$(basename "$package" .crate)
  case ${name%-*} in
    cctl) program=$folder/packages/$name ;;
    cctl-tests) ;;
    *) patches+=(--config "patch.crates-io.${name%-*}.path='$folder/packages/$name'") ;;
  esac
done
# Its lock file names the other packages as those of a registry.
cargo "${patches[@]}" metadata --format-version 1 --manifest-path "$program/Cargo.toml" >/dev/null
"${install[@]}" "${patches[@]}" --root "$folder/from-packages" --path "$program"

# Cargo names its own copies after the repository.
rm -rf "$clone" "$folder/packages" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$(basename "$clone")"-*
runs=()
for root in "$folder"/from-*; do
  "$TESTBED/isolate.sh" "$TESTBED/local-aws.sh" bash "$0" "$root" &
  runs+=($!)
done
for run in "${runs[@]}"; do wait "$run"; done
echo "Both programs work."
