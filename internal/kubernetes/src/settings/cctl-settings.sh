#!/bin/bash
# Puts the settings that cctl has staged on this node into effect.
#
#   install_all      all of them, on a machine that is about to join
#   host             SSH keys, image mirrors, the approver, the drain of spot nodes, the upkeep, and the proxy, CAs and logins
#   components       the kubelet's and the control plane's. If one of these fails, the old settings come back.
#   addon NAME       kube-proxy's or CoreDNS's, in the whole cluster, with the same way back
#   prepare_kubelet  runs before each start of the kubelet
#   renew            runs each hour, for the kubelet's serving certificate
set -euo pipefail
shopt -s nullglob
export HOME=/root

STATE=/var/lib/cctl
STAGED=$STATE/staged
UNDO=$STATE/undo
DRAFT=$STATE/draft
MANIFESTS=/etc/kubernetes/manifests
KUBELET=/var/lib/kubelet/config.yaml
CONTAINERD=/etc/containerd/config.toml
UNITS=/etc/systemd/system
DROP_IN=$UNITS/kubelet.service.d/20-cctl.conf
SERVING_CERTIFICATE=/var/lib/kubelet/pki/kubelet.crt
PROGRAMS=/usr/local/lib/cctl
PROXY=/etc/cctl/proxy.env
CERTIFICATES=(apiserver etcd/server etcd/peer)
NODE=${HOSTNAME%%.*}
NODE=${NODE,,}

# Exit codes that cctl knows.
NOT_JOINED=3
RETURNED=4

# In seconds. An emulated node has slower health checks, and needs longer for everything.
PATIENCE=180
if grep -q ^CHECK_SECONDS /etc/cctl/settings; then PATIENCE=1800; fi

fail() {
  echo "$*"
  exit 1
}

admin() {
  kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://127.0.0.1:6443 --tls-server-name kubernetes \
    --namespace kube-system --request-timeout 30s "$@"
}

# replace MODE FILE: with standard input, at once.
replace() {
  install -D -m "$1" /dev/stdin "$2.new"
  mv "$2.new" "$2"
}

# systemd is slow to read its units, so the units to start wait here for the next reload_units.
STARTING=()

enable_unit() {
  systemctl -q --no-reload enable "$1"
  STARTING+=("$1")
}

reload_units() {
  systemctl daemon-reload
  [ ${#STARTING[@]} = 0 ] || systemctl start --no-block "${STARTING[@]}"
  STARTING=()
}

is_worker() { grep -qx "ROLE='worker'" /etc/cctl/settings; }

for_kubelet() { /usr/bin/python3 -B $PROGRAMS/kubelet.py "$@"; }

# --- SSH keys and mirrors

# Each key in the input, without options and comment.
bare_keys() { grep -oE '[a-z0-9@.-]+ AAAA[A-Za-z0-9+/=]+' | sort -u || :; }

# without FILE: the lines of the input that hold none of the file's.
without() { grep -vFf "$1" || :; }

keys_in_user_data() {
  /usr/bin/python3 -c '
import yaml
for user in yaml.safe_load(open("/var/lib/cloud/instance/cloud-config.txt"))["users"]:
    if isinstance(user, dict) and user.get("name") == "cctl":
        print(*user.get("ssh_authorized_keys", []), sep="\n")
        break'
}

# cctl owns the keys that it has ever brought to this node, and touches no other. sshd is also told to refuse
# a removed key, since cloud-init or a guest agent may write it into authorized_keys again.
update_ssh_keys() {
  local owned=$STATE/ssh-keys revoked=/etc/ssh/cctl_revoked_keys wanted=$STAGED/bare-keys keys login file
  local rule=/etc/ssh/sshd_config.d/91-cctl-revoked.conf
  bare_keys <"$STAGED/ssh-keys" >$wanted
  [ -s $wanted ] || fail "no SSH key would be left"
  [ -e $owned ] || { keys=$(keys_in_user_data) && replace 600 $owned <<<"$keys"; }
  keys=$(cat $owned $wanted | bare_keys)
  replace 600 $owned <<<"$keys"
  if [ -n "$REVOKE" ]; then
    without $wanted <$owned | replace 644 $revoked
  else
    { [ ! -e $revoked ] || without $wanted <$revoked; } | replace 644 $revoked
  fi

  for login in ${LOGINS//,/ }; do
    # An image need not have the cloud's administrator.
    file=$(getent passwd "$login" | cut -d: -f6)/.ssh/authorized_keys || continue
    [ -e "$file" ] || continue
    keys=$(without $revoked <"$file")
    [ "$login" != cctl ] || keys=$(without $wanted <<<"$keys" && cat "$STAGED/ssh-keys")
    install -m 600 -o "$login" /dev/stdin "$file.new" <<<"$keys"
    mv -T "$file.new" "$file"
  done

  if [ -s $revoked ] && [ ! -e $rule ]; then
    printf 'Match User %s\nRevokedKeys %s\n' "$LOGINS" $revoked | replace 644 $rule
    systemctl try-reload-or-restart ssh
  fi
}

# containerd reads these files at each pull.
update_mirrors() {
  local file folder=/etc/containerd/certs.d
  for file in "$STAGED"/mirrors/*/hosts.toml; do replace 644 "$folder/${file#"$STAGED"/mirrors/}" <"$file"; done
  for file in "$folder"/*/hosts.toml; do
    if [ ! -e "$STAGED/mirrors/${file#"$folder"/}" ] && grep -qx '# By cctl' "$file"; then rm "$file"; fi
  done
}

# --- The approver

# It takes the place of the templates' script, which knows no callback.
update_approver() {
  if is_worker || [ ! -e "$STAGED/approver.json" ]; then return 0; fi
  replace 600 /etc/cctl/approver.json <"$STAGED/approver.json"
  printf '%s\n' '[Service]' "EnvironmentFile=-$PROXY" ExecStart= \
    "ExecStart=/usr/bin/python3 -B $PROGRAMS/approver.py /etc/cctl/approver.json" |
    replace 644 $UNITS/cctl-approver.service.d/20-cctl.conf
  systemctl -q is-enabled cctl-approver 2>/dev/null || return 0
  reload_units
  systemctl restart cctl-approver
}

# --- The drain of a spot node

# GCP shuts a machine down as it gives notice. systemd then stops this unit before the kubelet and the network.
update_interruption() {
  local unit=cctl-interruption.service
  if is_worker && [ -e "$STAGED/interruption" ]; then
    printf '%s\n' '[Unit]' 'After=kubelet.service containerd.service network-online.target' '[Service]' \
      "ExecStart=/usr/bin/python3 -B $PROGRAMS/interruption.py $(<"$STAGED/interruption")" \
      Restart=on-failure RestartSec=5 TimeoutStopSec=25 '[Install]' WantedBy=multi-user.target | replace 644 $UNITS/$unit
    enable_unit $unit
  elif [ -e $UNITS/$unit ]; then
    systemctl -q disable --now $unit
    rm $UNITS/$unit
  fi
}

# --- Upkeep and security updates

update_upkeep() {
  local unit=cctl-upkeep
  if ! is_worker && [ -e "$STAGED/upkeep.json" ]; then
    replace 600 /etc/cctl/upkeep.json <"$STAGED/upkeep.json"
    printf '%s\n' '[Unit]' ConditionPathExists=$STATE/joined '[Service]' Type=oneshot TimeoutStartSec=30min \
      Environment=HOME=/root EnvironmentFile=-{$PROXY,/etc/cctl/components.env} \
      "ExecStart=/usr/bin/python3 -B $PROGRAMS/upkeep.py /etc/cctl/upkeep.json" | replace 644 $UNITS/$unit.service
    printf '%s\n' '[Timer]' OnCalendar='*:0/5' RandomizedDelaySec=4min '[Install]' WantedBy=timers.target |
      replace 644 $UNITS/$unit.timer
    enable_unit $unit.timer
  elif [ -e $UNITS/$unit.timer ]; then
    systemctl -q disable --now $unit.timer
    systemctl reset-failed $unit 2>/dev/null || :
    rm $UNITS/$unit.{timer,service}
  fi
}

# Each is read when an update runs, or when one restarts its program. The user's own files can come later.
update_security_updates() {
  local pair
  for pair in apt.conf:/etc/apt/apt.conf.d/80cctl-updates needrestart.conf:/etc/needrestart/conf.d/50-cctl.conf \
    networkd.conf:/etc/systemd/networkd.conf.d/50-cctl.conf; do
    if [ -e "$STAGED/updates/${pair%:*}" ]; then replace 644 "${pair#*:}" <"$STAGED/updates/${pair%:*}"; else rm -f "${pair#*:}"; fi
  done
}

# --- The proxy, the CAs and the mirrors' logins

# mirror_file MODE NAME FILE: the file is as the staged one of that name, or gone with it.
mirror_file() {
  if [ -e "$STAGED/outbound/$2" ]; then replace "$1" "$3" <"$STAGED/outbound/$2"; else rm -f "$3"; fi
}

# Only here does containerd take a login for the pause image and for kubeadm's pulls too.
update_logins() {
  local listed=$STAGED/outbound/registry-logins plugin=io.containerd.grpc.v1.cri registry login
  [ -e "$listed" ] || grep -qsx '# Logins by cctl' $CONTAINERD || return 0
  if grep -qE '^version *= *[3-9]' $CONTAINERD; then plugin=io.containerd.cri.v1.images; fi
  {
    sed '/^# Logins by cctl$/,/^# End of the logins$/d' $CONTAINERD | awk 1
    if [ -e "$listed" ]; then
      echo '# Logins by cctl'
      while read -r registry login; do
        printf '[plugins."%s".registry.configs."%s".auth]\nauth = "%s"\n' $plugin "$registry" "$login"
      done <"$listed"
      echo '# End of the logins'
    fi
  } | replace 600 "$STAGED/config.toml"
  containerd --config "$STAGED/config.toml" config dump &>/dev/null ||
    fail "$CONTAINERD cannot take the mirrors' logins. Remove your own for the same hosts from it"
  replace 600 $CONTAINERD <"$STAGED/config.toml"
}

# containerd reads all three only when it starts. Containers go on running.
update_outbound() {
  local applied=$STATE/outbound trusted=/usr/local/share/ca-certificates/cctl.crt wanted had_cas=''
  # A machine that is still installing gets these before it joins.
  [ -e $UNITS/kubelet.service ] || return 0
  wanted=$(cat /dev/null "$STAGED"/outbound/* | sha256sum)
  [ ! -e $trusted ] || had_cas=yes
  mirror_file 600 proxy.env $PROXY
  mirror_file 600 apt.conf /etc/apt/apt.conf.d/90cctl-proxy
  mirror_file 644 ca.crt $trusted
  if [ -n "$had_cas" ] || [ -e $trusted ]; then update-ca-certificates --fresh &>/dev/null; fi
  update_logins
  [ "$wanted" != "$(cat $applied 2>/dev/null || sha256sum </dev/null)" ] || return 0
  printf '[Service]\nEnvironmentFile=-%s\n' $PROXY | replace 644 $UNITS/containerd.service.d/20-cctl.conf
  reload_units
  systemctl restart containerd
  replace 600 $applied <<<"$wanted"
}

update_host() {
  # shellcheck source=/dev/null
  . "$STAGED/host.env"
  update_ssh_keys
  update_mirrors
  update_outbound
  update_approver
  update_interruption
  update_upkeep
  update_security_updates
}

host() {
  update_host
  reload_units
  sync
}

# --- Files of the components

# place_files FOLDER: nothing reads them until it restarts.
place_files() {
  local file
  mkdir -p /etc/cctl/{patches,api-server}
  rm -f /etc/cctl/patches/*[0-9][0-9][0-9]+*.yaml
  for file in "$1"/{patches,api-server}/* "$1/components.env"; do cp "$file" "/etc/cctl/${file#"$1"/}"; done
  [ ! -e "$1/registry-login.json" ] || replace 600 /etc/cctl/registry-login.json <"$1/registry-login.json"
  # shellcheck source=/dev/null
  . /etc/cctl/components.env
  kubelet_drop_in "$1" | replace 600 $DROP_IN
  if [ -n "$OUTBOUND" ] && ! is_worker; then
    api_server_patch | replace 600 /etc/cctl/patches/kube-apiserver998+strategic.yaml
  fi
  printf '%s\n' '[Service]' Type=oneshot 'ExecStart=/usr/local/sbin/cctl-settings renew' |
    replace 644 $UNITS/cctl-renew.service
  printf '%s\n' '[Timer]' OnActiveSec=5min OnUnitActiveSec=1h RandomizedDelaySec=10min '[Install]' WantedBy=timers.target |
    replace 644 $UNITS/cctl-renew.timer
  enable_unit cctl-renew.timer
  reload_units
}

# kubelet_drop_in FOLDER: the user's own flags come later on the command line, and so win.
kubelet_drop_in() {
  local flags="--image-credential-provider-config=/etc/cctl/registry-login.json --image-credential-provider-bin-dir=$PROGRAMS"
  printf '%s\n' '[Service]' "# Proxy and CAs: $OUTBOUND" "EnvironmentFile=-$PROXY" \
    'ExecStartPre=-/usr/local/sbin/cctl-settings prepare_kubelet'
  [ -e "$1/registry-login.json" ] || return 0
  echo ExecStart=
  sed -n "/^ExecStart=/s| | $flags |p" $UNITS/kubelet.service
}

# The annotation restarts it for new CAs, which it reads from the host.
api_server_patch() (
  # shellcheck source=/dev/null
  [ ! -e $PROXY ] || . $PROXY
  echo "metadata: { annotations: { cctl/outbound: '$OUTBOUND' } }"
  [ -n "$PROXIES_API_SERVER" ] && [ -e $PROXY ] || exit 0
  echo "spec: { containers: [{ name: kube-apiserver, env: [
    { name: HTTPS_PROXY, value: '${HTTPS_PROXY:-}' }, { name: NO_PROXY, value: '${NO_PROXY:-}' }] }] }"
)

# Only in the file that cctl-node has written, which has no spaces around this `=`.
set_pause_image() {
  local before
  # shellcheck source=/dev/null
  . /etc/cctl/components.env
  grep -qx SystemdCgroup=true $CONTAINERD || return 0
  before=$(<$CONTAINERD)
  sed -i "s|^sandbox_image = \".*/pause:|sandbox_image = \"$IMAGE_REPOSITORY/pause:|" $CONTAINERD
  [ "$before" = "$(<$CONTAINERD)" ] || systemctl restart containerd
}

# It follows the machine, which may be resized, and gives way to the user's own `kubeReserved`.
reserve_resources() {
  local total memory
  sed -i '/ # fitted by cctl$/d' $KUBELET
  if [ -z "${RESERVE:-}" ] || grep -q ^kubeReserved: $KUBELET; then return 0; fi
  total=$(awk '$1 == "MemTotal:" { print int($2 / 1024) }' /proc/meminfo)
  memory=$((256 + total / 20))
  memory=$((memory > total / 4 ? total / 4 : memory > 8192 ? 8192 : memory))
  echo "kubeReserved: { cpu: $((60 + 10 * $(nproc)))m, memory: ${memory}Mi } # fitted by cctl" >>$KUBELET
}

restrict_files() {
  chmod 600 $KUBELET $UNITS/kubelet.service{,.d/*.conf}
  [ -n "$ETCD_FOLDER" ] || return 0
  id etcd &>/dev/null || useradd --system --user-group --no-create-home --shell /usr/sbin/nologin etcd
  install -d -m 700 -o etcd -g etcd "$ETCD_FOLDER"
}

prepare_kubelet() {
  # The node has lost power in the middle of a trial.
  if [ -d $UNDO ] && ! systemctl -q is-active cctl-settings; then abandon_trial; fi
  # shellcheck source=/dev/null
  . /etc/cctl/components.env
  [ -e $KUBELET ] || return 0
  [ ! -e /etc/kubernetes/bootstrap-kubelet.conf ] || for_kubelet place
  if [ -n "${SERVING:-}" ] && is_control_plane && [ ! -e $SERVING_CERTIFICATE ]; then for_kubelet serve 0; fi
  reserve_resources
  [ -z "${HARDEN:-}" ] || restrict_files
}

renew() {
  local before
  exec 8>/run/cctl-settings.lock
  flock 8
  # shellcheck source=/dev/null
  . /etc/cctl/components.env
  if [ -z "${SERVING:-}" ] || [ ! -e $STATE/joined ]; then return 0; fi
  before=$(kubelet_inputs)
  for_kubelet serve $PATIENCE
  [ "$before" = "$(kubelet_inputs)" ] || systemctl try-restart kubelet
}

# The kubelet of a failed attempt would keep the node's name taken.
get_admitted() {
  # shellcheck source=/dev/null
  . <(cat "$STAGED/host.env" "$STAGED/wanted/components.env")
  systemctl stop kubelet
  echo "Waiting to be admitted"
  for_kubelet admit $PATIENCE
  [ -z "$SERVING" ] || for_kubelet serve $PATIENCE
  [ -z "$OUTBOUND_SECRET" ] || for_kubelet secret "$OUTBOUND_SECRET" "$STAGED/outbound"
}

install_all() {
  rm -rf $UNDO $STATE/outbound
  if is_worker; then get_admitted; fi
  update_host
  place_files "$STAGED/wanted"
  set_pause_image
  sync
}

# kubeadm_config FOLDER PATCHES: prints the path of that folder's configuration, completed for this node.
kubeadm_config() {
  local address version
  # Asking for a route sends no packet.
  address=$(ip -o -4 route get 192.0.2.1 | grep -oP ' src \K\S+')
  version=$(kubeadm version -o short)
  sed -i "s|@cctl-name|$NODE|;s|@cctl-address|$address|g;s|@cctl-version|$version|;s|@cctl-patches|$2|" "$1/kubeadm.yaml"
  echo "$1/kubeadm.yaml"
}

# --- The kubelet

kubelet_patches() { tail -vn +1 /dev/null /etc/cctl/patches/kubeletconfiguration*; }

# What a kubelet reads only when it starts.
kubelet_inputs() { cat $KUBELET $DROP_IN $SERVING_CERTIFICATE 2>/dev/null || :; }

as_node() { kubectl --kubeconfig /etc/kubernetes/kubelet.conf --request-timeout 10s get "$@" 2>/dev/null || :; }

is_node_ready() { [ "$(as_node node "$NODE" -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}')" = True ]; }

heartbeat() { as_node lease "$NODE" --namespace kube-node-lease -o 'jsonpath={.spec.renewTime}'; }

kubelet_process() { systemctl show kubelet --property MainPID --value; }

# Containers go on running. Without a pod network, a node is not Ready before or after.
restart_kubelet() {
  local start=$SECONDS was_ready='' process first now
  if is_node_ready; then was_ready=yes; fi
  echo "Restarting the kubelet"
  systemctl restart kubelet
  process=$(kubelet_process)
  first=$(heartbeat)
  while ((SECONDS < start + PATIENCE)) && [ "$process" != 0 ] && [ "$(kubelet_process)" = "$process" ]; do
    now=$(heartbeat)
    if ((SECONDS > start + 15)) && [ -n "$now" ] && [ "$now" != "$first" ]; then
      if [ -z "$was_ready" ] || is_node_ready; then return 0; fi
    fi
    sleep 2
  done
  journalctl -q -u kubelet -n 200 -o cat | grep -E '^([EF][0-9]{4} |Error)' | tail -n 4 || :
  fail "the kubelet did not come back"
}

# --- Static pods

containers() {
  ctr --namespace k8s.io containers list -q \
    "labels.\"io.kubernetes.pod.name\"==\"$1-$NODE\",labels.\"io.cri-containerd.kind\"==container"
}

# running IDS: those of these containers that run.
running() { ctr --namespace k8s.io tasks list | awk '$3 == "RUNNING" { print $1 }' | grep -xF "$1" || :; }

probe_url() {
  /usr/bin/python3 -c '
import sys, yaml
container = yaml.safe_load(open(sys.argv[1]))["spec"]["containers"][0]
probe = (container.get("startupProbe") or container["livenessProbe"])["httpGet"]
ports = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
port = ports.get(probe["port"], probe["port"])
print("%s://%s:%s%s" % (probe.get("scheme", "http").lower(), probe.get("host", "127.0.0.1"), port, probe["path"]))' \
    "$MANIFESTS/$1.yaml"
}

# answers POD URL
answers() {
  if [ "$1" = kube-apiserver ]; then admin get --raw /readyz; else curl -fks --noproxy '*' -m 10 "$2"; fi &>/dev/null
}

# await_pod POD [OLD]: until one container has been healthy for a while. With the containers from before a change,
# it must be another one, and a third start counts as a crash loop.
await_pod() {
  local deadline=$((SECONDS + PATIENCE)) url='' seen='' last='' since='' current
  [ "$1" = kube-apiserver ] || url=$(probe_url "$1")
  while ((SECONDS < deadline)); do
    seen=$({ echo "$seen" && containers "$1"; } | grep . | grep -vxF "${2:-}" | sort -u || :)
    if (($# == 2 && $(wc -l <<<"$seen") >= 3)); then break; fi
    current=$(running "$seen")
    [ "$current" = "$last" ] || since=''
    last=$current
    if [ -n "$current" ] && answers "$1" "$url"; then
      since=${since:-$SECONDS}
      if ((SECONDS >= since + 10)); then return 0; fi
    fi
    sleep 2
  done
  if [ -n "$seen" ]; then
    find /var/log/pods -path "*/kube-system_$1-*" -name '*.log' -size +0 -printf '%T@ %p\n' | sort -n | tail -n 1 |
      cut -d' ' -f2- | xargs -r tail -n 5 | cut -d' ' -f4- || :
  else
    journalctl -q -u kubelet -n 400 -o cat | grep -E "^E[0-9]{4} .*$1" | tail -n 3 || :
  fi
  fail "$1 did not come back"
}

# etcd ignores the list of its first members once it has data, and that list differs from node to node.
differs() { [ "$(grep -ve --initial-cluster "$1/$2.yaml")" != "$(grep -sve --initial-cluster "$MANIFESTS/$2.yaml")" ]; }

# The kubelet would take a temporary file in its own folder for a pod.
put_manifest() {
  install -m 600 "$1/$2.yaml" $MANIFESTS.new
  mv $MANIFESTS.new "$MANIFESTS/$2.yaml"
}

# It serves on until the load balancer has seen it go. Without its etcd, it would leave requests unanswered.
stop_api_server() {
  local deadline=$((SECONDS + PATIENCE))
  rm -f $MANIFESTS/kube-apiserver.yaml
  while ((SECONDS < deadline)) && [ -n "$(running "$(containers kube-apiserver)")" ]; do sleep 2; done
}

# switch_pods FOLDER try|return: restarts the pods whose manifests differ, each once the one before works.
switch_pods() {
  local pod old
  if differs "$1" etcd; then stop_api_server; fi
  for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    differs "$1" $pod || continue
    echo "Restarting $pod"
    old=$(containers $pod)
    put_manifest "$1" $pod
    if [ "$2" = try ]; then await_pod $pod "$old"; else (await_pod $pod) || :; fi
  done
}

names_in() { openssl x509 -noout -ext subjectAltName <"$1" | tail -n +2 | tr -d ' ' | tr , '\n' | sort -u; }

# kubeadm writes into a copy of /etc/kubernetes, so that only what really differs is restarted.
update_control_plane() {
  local config name
  config=$(kubeadm_config "$STAGED/wanted" /etc/cctl/patches)
  rm -rf $DRAFT
  install -d -m 700 $DRAFT $DRAFT/manifests
  cp -a /etc/kubernetes/{pki,*.conf} $DRAFT
  for name in "${CERTIFICATES[@]}"; do rm "$DRAFT/pki/$name".{crt,key}; done
  # shellcheck disable=SC2016 # the inner shell expands these
  unshare --mount sh -ec 'mount --bind "$0" /etc/kubernetes
    for phase in "certs apiserver" "certs etcd-server" "certs etcd-peer" "control-plane all" "etcd local"; do
      kubeadm init phase $phase --config "$1" >/dev/null
    done' $DRAFT "$config"

  # Both servers load a new certificate by themselves.
  for name in "${CERTIFICATES[@]}"; do
    [ "$(names_in "$DRAFT/pki/$name.crt")" != "$(names_in "/etc/kubernetes/pki/$name.crt")" ] || continue
    mv "$DRAFT/pki/$name".{crt,key} "$(dirname "/etc/kubernetes/pki/$name")"
  done
  if [ "$(grep -h ' image: ' $DRAFT/manifests/*.yaml)" != "$(grep -h ' image: ' $UNDO/manifests/{etcd,kube-{apiserver,controller-manager,scheduler}}.yaml)" ]; then
    # It only shortens the restart. The node may have the images without a registry.
    kubeadm config images pull --config "$config" || :
  fi
  switch_pods $DRAFT/manifests try
}

# --- A trial, and the way back

is_control_plane() { [ -e /etc/kubernetes/pki/ca.key ]; }

back_up() {
  local name
  rm -rf $UNDO.new
  install -d -m 700 $UNDO.new/{,patches,pki/etcd}
  touch /etc/cctl/components.env $DROP_IN
  cp -p /etc/cctl/components.env $KUBELET $DROP_IN $CONTAINERD $UNDO.new
  find /etc/cctl/patches -name '*[0-9][0-9][0-9]+*.yaml' -exec cp -pt $UNDO.new/patches {} +
  if is_control_plane; then
    cp -rp $MANIFESTS $UNDO.new
    for name in "${CERTIFICATES[@]}"; do cp -p "/etc/kubernetes/pki/$name".{crt,key} "$(dirname "$UNDO.new/pki/$name")"; done
  fi
  sync
  mv $UNDO.new $UNDO
}

restore_files() {
  local file
  rm -f /etc/cctl/patches/*[0-9][0-9][0-9]+*.yaml
  for file in "$UNDO"/patches/* $UNDO/components.env; do cp -p "$file" "/etc/cctl/${file#"$UNDO"/}"; done
  for file in "$UNDO"/pki/{,etcd/}*.{crt,key}; do cp -p "$file" "/etc/kubernetes/${file#"$UNDO"/}"; done
  cp -p $UNDO/config.yaml $KUBELET
  cp -p $UNDO/20-cctl.conf $DROP_IN
  systemctl daemon-reload
  if [ "$(<$UNDO/config.toml)" != "$(<$CONTAINERD)" ]; then
    cp -p $UNDO/config.toml $CONTAINERD
    systemctl --no-block restart containerd
  fi
}

abandon_trial() {
  local file
  restore_files
  for file in "$UNDO"/manifests/*.yaml; do put_manifest $UNDO/manifests "$(basename "$file" .yaml)"; done
  rm -rf $UNDO $DRAFT
}

try_settings() {
  local patches before
  patches=$(kubelet_patches)
  before=$(kubelet_inputs)
  place_files "$STAGED/wanted"
  set_pause_image
  if [ "$patches" != "$(kubelet_patches)" ]; then
    # It reads kubeadm's ConfigMaps through the load balancer, which may have just lost a server.
    local write=(kubeadm upgrade node phase kubelet-config --patches /etc/cctl/patches)
    "${write[@]}" &>/dev/null || { sleep 10 && "${write[@]}" >/dev/null; }
  fi
  prepare_kubelet
  [ -z "$SERVING" ] || for_kubelet serve $PATIENCE
  [ "$before" = "$(kubelet_inputs)" ] || restart_kubelet
  if is_control_plane; then update_control_plane; fi
}

return_to_old_settings() {
  local pod tried
  tried=$(kubelet_inputs)
  restore_files
  [ "$tried" = "$(kubelet_inputs)" ] || systemctl restart kubelet
  if is_control_plane; then
    switch_pods $UNDO/manifests return
    for pod in etcd kube-apiserver; do await_pod $pod; done
  fi
  systemctl -q is-active kubelet
}

# attempt FUNCTION...: sets `status`. In a condition, the function would go on after a failed command.
attempt() {
  set +e
  (
    set -e
    "$@"
  )
  status=$?
  set -e
}

components() {
  local file status
  [ -e $STATE/joined ] || exit $NOT_JOINED
  if [ -d $UNDO ]; then
    abandon_trial
    systemctl restart kubelet
  fi
  back_up
  attempt try_settings
  if [ "$status" = 0 ]; then
    for file in /etc/cctl/api-server/*; do [ -e "$STAGED/wanted/api-server/${file##*/}" ] || rm "$file"; done
    sync
    rm -rf $UNDO $DRAFT
    return
  fi
  # The log ends with the cause.
  attempt return_to_old_settings &>/var/log/cctl-settings-return.log
  sync
  rm -rf $UNDO $DRAFT
  exit $((status == 0 ? RETURNED : 1))
}

# --- kubeadm's add-ons

pods_of() { admin get pods --selector "k8s-app=$1" --no-headers 2>/dev/null; }

# await_rollout WORKLOAD LABEL OLD-PODS
await_rollout() {
  local deadline failing
  deadline=$((SECONDS + PATIENCE + 30 * $(admin get nodes -o name | wc -l)))
  until admin rollout status "$1" --timeout 10s &>/dev/null; do
    failing=$(pods_of "$2" | awk '/BackOff/ { print $1 }' | grep -vxF "$3" | tail -n 1 || :)
    if [ -n "$failing" ] || ((SECONDS > deadline)); then
      pods_of "$2" | grep -v ' Running ' | tail -n 3 || :
      [ -z "$failing" ] || admin logs "$failing" --tail 4 || :
      fail "$1 did not roll out"
    fi
    sleep 2
  done
}

# What an add-on of the user's has put in its place stays.
remove_own() {
  local object managers
  for object in "$@"; do
    managers=$(admin get "$object" --ignore-not-found --show-managed-fields -o 'jsonpath={..managedFields[*].manager}')
    if [[ " $managers " =~ \ (kubeadm|cctl-settings)\  && " $managers " != *" cctl "* ]]; then admin delete "$object"; fi
  done
}

update_kube_proxy() {
  local before
  before=$(admin get configmap kube-proxy --ignore-not-found -o 'jsonpath={.data}')
  # kube-proxy has no readiness probe, so only a pause keeps a crash from reaching every node.
  [ -z "$before" ] || admin patch daemonset kube-proxy --patch '{"spec":{"minReadySeconds":10}}'
  kubeadm init phase addon kube-proxy --config "$1" --print-manifest |
    admin apply --server-side --force-conflicts --field-manager cctl-settings -f - >/dev/null
  if [ -n "$before" ] && [ "$before" != "$(admin get configmap kube-proxy -o 'jsonpath={.data}')" ]; then
    admin rollout restart daemonset kube-proxy
  fi
}

# update_addon NAME FOLDER
update_addon() {
  local config workload=daemonset/kube-proxy label=kube-proxy old
  # shellcheck source=/dev/null
  . "$2/components.env"
  [ "$1" = kube-proxy ] || workload=deployment/coredns label=kube-dns
  if [[ ,$SKIPPED, = *,$1,* ]]; then
    remove_own $workload "configmap/$1"
    return
  fi
  mkdir -p "$2/patches"
  config=$(kubeadm_config "$2" "$2/patches")
  old=$(pods_of $label | cut -d' ' -f1)
  if [ "$1" = kube-proxy ]; then
    update_kube_proxy "$config"
  else
    kubeadm init phase addon coredns --config "$config"
    [ -n "$HAS_POD_NETWORK" ] || return 0
  fi
  await_rollout $workload $label "$old"
}

addon() {
  local status
  attempt update_addon "$1" "$STAGED/wanted"
  [ "$status" != 0 ] || return 0
  attempt update_addon "$1" "$STAGED/previous" &>/var/log/cctl-settings-return.log
  exit $((status == 0 ? RETURNED : 1))
}

"$@"
