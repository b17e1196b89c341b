#!/usr/bin/env bash
# archive-name.sh VERSION: the name of a release's archive for this machine.
set -euo pipefail

case "$(uname -sm)" in
  "Linux x86_64") echo "cctl-$1-linux-amd64.tar.gz" ;;
  "Linux aarch64") echo "cctl-$1-linux-arm64.tar.gz" ;;
  "Darwin x86_64") echo "cctl-$1-darwin-amd64.tar.gz" ;;
  "Darwin arm64") echo "cctl-$1-darwin-arm64.tar.gz" ;;
  *) echo "cctl has no release for $(uname -sm). Build it with cargo install." >&2 && exit 1 ;;
esac
