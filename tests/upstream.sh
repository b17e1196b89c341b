#!/usr/bin/env bash
# Checks the catalog against its makers' servers, and reports what is newer. Then it runs cctl's edits on
# the makers' files, and gives the result to a real API server. It needs the internet, git and skopeo.
#   tests/upstream.sh      both steps
#   tests/upstream.sh DIR  only the second, on a folder that has each file as HOST/PATH
set -euo pipefail
files=${1:+$(realpath "$1")}
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/testbed/tools.sh"
cd "$PROJECT"

status=0
if [ -z "$files" ]; then
  files=$(mktemp -d)
  trap 'rm -rf "$files"' EXIT
  install_python_tool catalog pyyaml==6.0.3
  "$CCTL_TOOLS/catalog/bin/python" tests/check_catalog.py internal/catalog/catalog.yaml "$files" |
    tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}" || status=$?
fi

install_kubernetes
install_kubectl
install_helm
export PATH=$CCTL_TOOLS/helm/bin:$PATH
cargo test --locked --workspace --test e2e --no-run
CCTL_UPSTREAM=$files "$TESTBED/isolate.sh" cargo test --offline --locked --workspace --test e2e -- --ignored addons::upstream
exit "$status"
