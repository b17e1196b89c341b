#!/usr/bin/env bash
# Runs a cluster's whole life against moto, a local imitation of AWS. It needs no cloud account.
# Usage: tests/demo.sh [--shell]    With --shell, you type the commands yourself.
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/testbed/tools.sh"

if [ -z "${CCTL_DEMO_READY:-}" ]; then
  install_engines
  install_moto
  cargo build --locked --manifest-path "$PROJECT/Cargo.toml"
  export CCTL_DEMO_READY=1
  # Where there are no namespaces, the dummy credentials and the endpoint below keep it local.
  if "$TESTBED/isolate.sh" true 2>/dev/null; then exec "$TESTBED/isolate.sh" bash "$0" "$@"; fi
fi

for name in $(compgen -e | grep -iE '^AWS_|_proxy$'); do unset "$name"; done
port=$("$CCTL_TOOLS/python/bin/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export AWS_ENDPOINT_URL=http://127.0.0.1:$port AWS_ACCESS_KEY_ID=demo AWS_SECRET_ACCESS_KEY=demo
export AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
export TF_CLI_CONFIG_FILE=$CCTL_TOOLS/engines/mirror.tfrc
PATH=$(cd "$BUILD/debug" && pwd):$CCTL_TOOLS/engines/bin:$PATH

folder=$(mktemp -d)
# Job control gives moto a process group of its own, so that Ctrl-C reaches only cctl.
set -m
MOTO_AMIS_PATH=$TESTBED/images.json "$CCTL_TOOLS/moto/bin/moto_server" -H 127.0.0.1 -p "$port" \
  >"$folder/moto.log" 2>&1 </dev/null &
moto=$!
set +m
trap 'kill "$moto"; rm -rf "$folder"' EXIT
until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
  kill -0 "$moto" || { cat "$folder/moto.log" && exit 1; }
  sleep 0.2
done
mkdir "$folder/demo"
cd "$folder/demo"

if [ "${1:-}" = --shell ]; then
  echo "In this shell, cctl talks to moto. Start with: cctl config generate aws"
  PS1='demo$ ' bash --norc
  exit
fi

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}
show cctl config generate aws --name demo --region eu-central-1 --infrastructure-only
show cctl iam create aws --region eu-central-1 --prefix demo --yes
show cctl create --yes
show cctl status
show sed -i.old 's/count: 2/count: 4/' cctl.yaml
show cctl upgrade check
show cctl upgrade apply --yes
show cctl terminate --yes
show cctl iam destroy --yes
printf '\nThat was moto: no real cloud was touched, and no machine was started.\n'
