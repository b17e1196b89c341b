#!/usr/bin/env bash
# Records the README's picture: a check of a cluster on moto.
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/testbed/tools.sh"

if [ $# = 0 ]; then
  install_engines
  install_moto
  cargo build --locked --manifest-path "$PROJECT/Cargo.toml"
  exec "$TESTBED/isolate.sh" "$TESTBED/local-aws.sh" bash "$0" --isolated
fi

PATH=$(cd "$BUILD/debug" && pwd):$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
cctl config generate aws --name demo --region eu-central-1 --infrastructure-only </dev/null
cctl iam create aws --yes
cctl create --yes
sed -i.old 's/count: 2/count: 4/' cctl.yaml
{ echo '$ cctl upgrade check' && CLICOLOR_FORCE=1 cctl upgrade check; } >transcript
"$CCTL_TOOLS/python/bin/python" "$PROJECT/tests/picture.py" <transcript >"$PROJECT/docs/check.svg"
