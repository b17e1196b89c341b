#!/usr/bin/env bash
# local-aws.sh [--nodes [--bare]] COMMAND...: runs a command with a moto of its own, dummy credentials
# for it, and the engines on PATH. With --nodes, its instances boot: that needs root and isolate.sh,
# and puts kubectl on PATH too.
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

for name in $(compgen -e | grep -iE '^AWS_|_proxy$|^KUBECONFIG$'); do unset "$name"; done
port=$("$CCTL_TOOLS/python/bin/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export AWS_ENDPOINT_URL=http://127.0.0.1:$port AWS_ACCESS_KEY_ID=demo AWS_SECRET_ACCESS_KEY=demo
export AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
export TF_CLI_CONFIG_FILE=$CCTL_TOOLS/engines/mirror.tfrc
PATH=$CCTL_TOOLS/engines/bin:$PATH

folder=$(mktemp -d)
watcher=
finish() {
  exec 8>&-
  [ -z "$watcher" ] || wait "$watcher" || true
  kill "$moto"
  rm -rf "$folder"
}

# Job control gives the servers process groups of their own, so that Ctrl-C reaches only the command.
set -m
"$CCTL_TOOLS/moto/bin/python" "$TESTBED/serve_moto.py" -H 127.0.0.1 -p "$port" \
  >"$folder/moto.log" 2>&1 </dev/null &
moto=$!
set +m
trap finish EXIT
until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
  kill -0 "$moto" || { cat "$folder/moto.log" && exit 1; }
  sleep 0.2
done

if [ "$1" = --nodes ]; then
  shift
  options=()
  if [ "$1" = --bare ]; then
    options=(--bare)
    shift
  fi
  mkfifo "$folder"/{alive,ready}
  set -m
  "$CCTL_TOOLS/moto/bin/python" -B "$TESTBED/nodes/watch.py" "$AWS_ENDPOINT_URL" "${options[@]}" \
    <"$folder/alive" >"$folder/ready" &
  watcher=$!
  set +m
  exec 8>"$folder/alive"
  read -r CCTL_NODES <"$folder/ready"
  export CCTL_NODES
  PATH=$CCTL_TOOLS/kubernetes-$KUBERNETES_VERSION/bin:$PATH
fi
"$@" 8>&-
