#!/usr/bin/env bash
# Runs a release build of cctl beside the bare engine, against moto. It wants a quiet machine.
#   tests/bench.sh [--engine terraform|tofu] [--rounds N] [CASE...]
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/testbed/tools.sh"

install_engines
install_moto
cargo build --locked --release --manifest-path "$PROJECT/Cargo.toml"
exec "$TESTBED/isolate.sh" "$TESTBED/local-aws.sh" \
  "$CCTL_TOOLS/python/bin/python" -B "$PROJECT/tests/bench/main.py" "$BUILD/release/cctl" "$@"
