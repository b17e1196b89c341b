# shellcheck shell=bash
# Builds the bare guest into $CCTL_TOOLS/guest/root: Debian with cloud-init and sshd, and nothing of
# Kubernetes. Sourced after tools.sh; needs root.

GUEST=$CCTL_TOOLS/guest
GUEST_RELEASE=trixie
GUEST_PACKAGES=(
  cloud-guest-utils cloud-init e2fsprogs iproute2 linux-image-cloud-amd64 netplan.io openssh-server sudo
  systemd-boot-efi systemd-sysv udev
)

bootstrap_guest() {
  local wanted="$GUEST_RELEASE ${GUEST_PACKAGES[*]}"
  is_current guest/root "$wanted" && return
  echo "Building a Debian $GUEST_RELEASE guest" >&2
  rm -rf --one-file-system "$GUEST/root"
  mkdir -p "$GUEST"
  # In a mount namespace, so that an interrupted build leaves nothing mounted.
  unshare --mount debootstrap --variant=minbase --include="$(IFS=, && echo "${GUEST_PACKAGES[*]}")" \
    "$GUEST_RELEASE" "$GUEST/root" "$DEBIAN_MIRROR" >"$GUEST/debootstrap.log"
  rm -rf "$GUEST/root"/var/cache/apt/archives/*.deb
  echo "$wanted" >"$GUEST/root/.installed"
}

configure_guest() {
  local root=$GUEST/root unit
  # The guest must look for no metadata service.
  echo 'datasource_list: [NoCloud]' >"$root/etc/cloud/cloud.cfg.d/90-datasource.cfg"
  # Locales, RSA keys and these units are slow under emulation.
  printf 'locale: false\nssh_genkeytypes: [ed25519]\n' >"$root/etc/cloud/cloud.cfg.d/91-quick.cfg"
  for unit in ldconfig systemd-{hwdb-update,journal-catalog-update,networkd-wait-online} e2scrub_reap getty@; do
    ln -sf /dev/null "$root/etc/systemd/system/$unit.service"
  done
  echo '/dev/vda2 / ext4 defaults 0 0' >"$root/etc/fstab"
  : >"$root/etc/machine-id"
  : >"$root/etc/resolv.conf"
  rm -f "$root"/etc/ssh/ssh_host_*
}

build_bare_guest() {
  local wanted
  wanted=$(cksum <"$TESTBED/guest/debian.sh")
  is_current guest "$wanted" && return
  bootstrap_guest
  configure_guest
  echo "$wanted" >"$GUEST/.installed"
}
