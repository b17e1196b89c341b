#!/usr/bin/env bash
# Puts a release of cctl on the job's PATH.
set -euo pipefail

version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")}
version=${version#v}
if ! [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
  echo "The input \`version\` is no version. Write it as 0.1.0." >&2
  exit 2
fi
archive=$("$GITHUB_ACTION_PATH/release/archive-name.sh" "$version")
release=$GITHUB_SERVER_URL/${INPUT_REPOSITORY:-$GITHUB_REPOSITORY}/releases/download/v$version
folder=$(mktemp -d "$RUNNER_TEMP/cctl-release.XXXXXX")
cd "$folder"

fetch() {
  curl --fail --silent --show-error --location --retry 3 --remote-name "$release/$1" ||
    { echo "Cannot download $release/$1. Check that this release exists, and is public." >&2 && exit 1; }
}

fetch "$archive"
expected=$INPUT_SHA256
if [ -z "$expected" ]; then
  fetch SHA256SUMS
  expected=$(awk -v name="$archive" '$2 == name { print $1 }' SHA256SUMS)
fi
if ! echo "$expected  $archive" | shasum --algorithm 256 --check --status; then
  echo "$archive does not have the expected checksum, and was not run. Check the inputs \`version\` and \`sha256\`." >&2
  exit 1
fi
tar -xzf "$archive" cctl
echo "$folder" >>"$GITHUB_PATH"
