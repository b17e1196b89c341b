# shellcheck shell=bash
# A control-plane node's part in the rotation of a key. These functions run in /etc/kubernetes/pki, and use
# those of containers.sh.

# It exists from before a key's file changes until no program runs that has read the old one.
RESTART_DUE=/var/lib/cctl/keys-changed

# show FILE: whether it is loaded, for how many seconds this node has had it, and its content.
show() {
  if [ -e $RESTART_DUE ]; then echo false; else echo true; fi
  echo $(($(date +%s) - $(stat -c %Y "$1" /var/lib/cctl/joined | sort -n | tail -n 1)))
  cat "$1"
}

new_encryption_key() { head -c 32 /dev/urandom | base64 | tr -d '\n'; }

# It has the type and the size of the one in use.
new_signing_key() {
  local text bits
  text=$(openssl pkey -noout -text_pub -in sa.key)
  bits=$(sed -n '1s/.*(\([0-9]*\) bit.*/\1/p' <<<"$text")
  if [[ $text == *'NIST CURVE'* ]]; then
    openssl genpkey -algorithm EC -pkeyopt "ec_paramgen_curve:P-$bits"
  else
    openssl genpkey -algorithm RSA -pkeyopt "rsa_keygen_bits:$bits"
  fi
}

# The public half of each private key on standard input.
public_keys() {
  local line block=''
  while read -r line; do
    block+=$line$'\n'
    [[ $line == -----END* ]] || continue
    printf %s "$block" | openssl pkey -pubout
    block=''
  done
}

# install_keys FILE, with its content on standard input.
install_keys() {
  umask 077
  cat >"$1.new"
  if [ "$1" = sa.key ]; then public_keys <sa.key.new >sa.pub.new; fi
  : >$RESTART_DUE
  sync
  # The public keys come first: a node that copies both files in between must accept each private key that it has.
  if [ "$1" = sa.key ]; then mv sa.pub.new sa.pub; fi
  mv "$1.new" "$1"
  sync
  stop_api_server_and kube-controller-manager
  systemctl restart kubelet
  rm $RESTART_DUE
}
