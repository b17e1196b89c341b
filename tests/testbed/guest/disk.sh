# shellcheck shell=bash
# Turns a guest into what QEMU boots. Sourced after debian.sh; needs root.

GUEST_CMDLINE="root=/dev/vda2 console=ttyS0 quiet mitigations=off cryptomgr.notests no5lvl"

# write_guest_disk FOLDER GIB: a 128 MiB EFI partition at 1 MiB, and the system after it.
write_guest_disk() {
  local guest=$1 disk=$1/disk.raw esp=$1/esp system=$(($2 * 1024 - 148))
  rm -rf "$disk" "$esp"
  truncate --size "$2G" "$disk"
  printf 'label: gpt\nstart=1MiB, size=128MiB, type=uefi\nstart=129MiB, size=%sMiB, type=linux\n' "$system" |
    sfdisk --quiet "$disk"

  mkdir -p "$esp"/{EFI/BOOT,loader/entries}
  cp "$guest/root/usr/lib/systemd/boot/efi/systemd-bootx64.efi" "$esp/EFI/BOOT/BOOTX64.EFI"
  cp "$guest"/{kernel,initrd} "$esp"
  printf 'linux /kernel\ninitrd /initrd\noptions %s\n' "$GUEST_CMDLINE" >"$esp/loader/entries/guest.conf"
  mformat -i "$disk@@1M" -T $((128 * 2048)) -h 64 -s 32 ::
  mcopy -i "$disk@@1M" -s "$esp"/* ::
  rm -r "$esp"

  mke2fs -q -F -t ext4 -E offset=$((129 << 20)),nodiscard -d "$guest/root" "$disk" "${system}M" >&2
}

# build_guest_disk FOLDER GIB: from FOLDER/root, it makes
#   disk.qcow2      a cloud image that boots by UEFI
#   kernel, initrd  for its direct boot, with root=/dev/vda2
build_guest_disk() {
  local guest=$1 wanted
  wanted=$(cat "$TESTBED/guest/disk.sh" "$guest/.installed" | cksum)
  [ "$(cat "$guest/.disk" 2>/dev/null)" != "$wanted" ] || return 0
  cp "$guest/root"/boot/vmlinuz-* "$guest/kernel"
  cp "$guest/root"/boot/initrd.img-* "$guest/initrd"
  write_guest_disk "$guest" "$2"
  qemu-img convert -O qcow2 "$guest/disk.raw" "$guest/disk.qcow2"
  rm "$guest/disk.raw"
  echo "$wanted" >"$guest/.disk"
}
