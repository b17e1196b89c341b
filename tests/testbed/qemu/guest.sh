# shellcheck shell=bash
# Builds the guest that the tests boot, into $CCTL_TOOLS/guest. Sourced after tools.sh; needs root.
#   root/           a Debian system with cloud-init and sshd
#   disk.qcow2      that system as a cloud image that boots by UEFI
#   kernel, initrd  for its direct boot, with root=/dev/vda2
# To extend it, add to GUEST_PACKAGES or to `configure_guest`.

DEBIAN_MIRROR=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
GUEST=$CCTL_TOOLS/guest
GUEST_RELEASE=trixie
GUEST_CMDLINE="root=/dev/vda2 console=ttyS0 quiet mitigations=off cryptomgr.notests no5lvl"
GUEST_PACKAGES=(
  cloud-guest-utils cloud-init e2fsprogs iproute2 linux-image-cloud-amd64 netplan.io openssh-server sudo
  systemd-boot-efi systemd-sysv udev
)

build_guest_root() {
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

# write_guest_disk FILE: a 2 GiB disk, with a 128 MiB EFI partition at 1 MiB and the system after it.
write_guest_disk() {
  local disk=$1 esp=$GUEST/esp
  rm -rf "$disk" "$esp"
  truncate --size 2G "$disk"
  printf 'label: gpt\nstart=1MiB, size=128MiB, type=uefi\nstart=129MiB, size=1900MiB, type=linux\n' | sfdisk --quiet "$disk"

  mkdir -p "$esp"/{EFI/BOOT,loader/entries}
  cp "$GUEST/root/usr/lib/systemd/boot/efi/systemd-bootx64.efi" "$esp/EFI/BOOT/BOOTX64.EFI"
  cp "$GUEST"/{kernel,initrd} "$esp"
  printf 'linux /kernel\ninitrd /initrd\noptions %s\n' "$GUEST_CMDLINE" >"$esp/loader/entries/guest.conf"
  mformat -i "$disk@@1M" -T $((128 * 2048)) -h 64 -s 32 ::
  mcopy -i "$disk@@1M" -s "$esp"/* ::
  rm -r "$esp"

  mke2fs -q -F -t ext4 -E offset=$((129 << 20)),nodiscard -d "$GUEST/root" "$disk" 1900M >&2
}

build_guest() {
  local wanted
  wanted=$(cksum <"${BASH_SOURCE[0]}")
  is_current guest "$wanted" && return
  build_guest_root
  configure_guest
  cp "$GUEST/root"/boot/vmlinuz-* "$GUEST/kernel"
  cp "$GUEST/root"/boot/initrd.img-* "$GUEST/initrd"
  write_guest_disk "$GUEST/disk.raw"
  qemu-img convert -O qcow2 "$GUEST/disk.raw" "$GUEST/disk.qcow2"
  rm "$GUEST/disk.raw"
  echo "$wanted" >"$GUEST/.installed"
}
