#!/usr/bin/env bash
# Runs a cluster's whole life against moto, a local imitation of AWS. It needs no cloud account.
# As root on Linux, moto's instances boot as real Kubernetes nodes, in namespaces with no route out.
#   --sudo   become root for that
#   --shell  type the commands yourself
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/testbed/tools.sh"

may_be_root=$((EUID == 0)) shell=
for argument in "$@"; do
  case $argument in
    --sudo) may_be_root=1 ;;
    --shell) shell=1 ;;
    *) echo "Usage: tests/demo.sh [--sudo] [--shell]" >&2 && exit 2 ;;
  esac
done

if [ -z "${CCTL_DEMO_READY:-}" ]; then
  install_engines
  install_moto
  cargo build --locked --manifest-path "$PROJECT/Cargo.toml"
  CCTL_DEMO_OBSTACLE=$("$TESTBED/nodes/obstacle.sh")
  [ "$may_be_root" = 1 ] || : "${CCTL_DEMO_OBSTACLE:=nodes need root, which tests/demo.sh --sudo asks for}"
  export CCTL_DEMO_READY=1 CCTL_DEMO_OBSTACLE
  [ -n "$CCTL_DEMO_OBSTACLE" ] || exec "$TESTBED/nodes/suite.sh" "$TESTBED/local-aws.sh" --nodes bash "$0" "$@"
  # Where there are no namespaces, dummy credentials and moto's endpoint keep it local.
  "$TESTBED/isolate.sh" true 2>/dev/null || exec "$TESTBED/local-aws.sh" bash "$0" "$@"
  exec "$TESTBED/isolate.sh" "$TESTBED/local-aws.sh" bash "$0" "$@"
fi

PATH=$(cd "$BUILD/debug" && pwd):$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/demo"
cd "$folder/demo"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

# The default add-ons need the internet and a real cloud.
fit_config_to_namespaces() {
  cp "$TESTBED/nodes/pod-network.yaml" .
  {
    echo "  version: $KUBERNETES_VERSION"
    echo "  addons: { podNetwork: custom, cloudController: none, diskDriver: none, metricsServer: none, manifests: [pod-network.yaml] }"
    echo '  mirrors: { images: { registry.k8s.io: "http://mirror.test" } }'
    cat "$TESTBED/nodes/settings.yaml"
  } >"$folder/block"
  sed -i -e "/^kubernetes:/r $folder/block" -e '/^kubernetes:/,/^[a-z]/{/^  /d}' cctl.yaml
  echo "For nodes in namespaces, the demo has set Kubernetes $KUBERNETES_VERSION, its own pod network and a few settings under \`kubernetes:\`."
}

# With no terminal as its input, `config generate` asks nothing.
limit="This shows only the infrastructure, and starts no Kubernetes: $CCTL_DEMO_OBSTACLE."
if [ -n "$CCTL_DEMO_OBSTACLE" ]; then
  printf '\n%s\n' "$limit"
  show cctl config generate aws --name demo --region eu-central-1 --infrastructure-only </dev/null
else
  export KUBECONFIG=$PWD/kubeconfig
  show cctl config generate aws --name demo --region eu-central-1 </dev/null
  fit_config_to_namespaces
fi

if [ -n "$shell" ]; then
  printf '\nIn this shell, cctl talks to moto. Go on with: cctl iam create aws, then cctl create\n'
  PS1='demo$ ' bash --norc
  exit
fi

show cctl iam create aws --region eu-central-1 --prefix demo --yes
show cctl create --yes
show cctl status
if [ -n "$CCTL_DEMO_OBSTACLE" ]; then
  show sed -i.old 's/count: 2/count: 4/' cctl.yaml
  show cctl upgrade check
  show cctl upgrade apply --yes
  show cctl terminate --yes
  show cctl iam destroy --yes
  printf '\nThat was moto: no real cloud was touched, and no machine was started.\n%s\n' "$limit"
else
  printf '\nThese are real nodes, in namespaces on this machine. With --shell you can try them yourself.\n'
  show cctl kubeconfig --merge --use
  show kubectl get nodes --output wide
  show cctl verify
  show cctl terminate --yes
  show cctl iam destroy --yes
fi
