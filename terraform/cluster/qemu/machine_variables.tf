variable "machine" {
  description = "The chipset: q35 or pc."
  type        = string
  default     = "q35"

  validation {
    condition     = contains(["q35", "pc"], var.machine)
    error_message = "The machine must be q35 or pc."
  }
}

variable "accelerator" {
  description = "How guests run: kvm, or emulation, which works anywhere and is many times slower."
  type        = string
  default     = "kvm"

  validation {
    condition     = contains(["kvm", "emulation"], var.accelerator)
    error_message = "The accelerator must be kvm or emulation."
  }
}

variable "boot_mode" {
  description = "uefi boots from the disk. direct-linux-boot loads `kernel`, through UEFI only if a firmware is named."
  type        = string
  default     = "uefi"

  validation {
    condition     = contains(["uefi", "direct-linux-boot"], var.boot_mode)
    error_message = "The boot mode must be uefi or direct-linux-boot."
  }

  validation {
    condition     = var.boot_mode == "uefi" ? "${var.kernel}${var.initrd}${var.cmdline}" == "" : var.kernel != ""
    error_message = "direct-linux-boot needs a kernel, and only it takes a kernel, an initrd or a cmdline."
  }
}

variable "secure_boot" {
  description = "Whether the UEFI firmware enforces Secure Boot."
  type        = bool
  default     = false

  validation {
    condition     = !var.secure_boot || (var.machine == "q35" && var.boot_mode == "uefi")
    error_message = "Secure Boot needs the machine q35 and the boot mode uefi."
  }
}

variable "firmware" {
  description = "The UEFI code file on libvirt's host. If empty, the one that goes with `nvram`, or libvirt's choice."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = var.firmware == "" || startswith(var.firmware, "/")
    error_message = "The firmware must be an absolute path."
  }
}

variable "nvram" {
  description = "The file on libvirt's host from which each node's UEFI variables start. If empty, libvirt's choice."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = var.nvram == "" || (startswith(var.nvram, "/") && (var.firmware != "" || strcontains(basename(var.nvram), "VARS")))
    error_message = "The nvram must be an absolute path. Unless its name holds VARS, in place of the firmware's CODE, name the firmware too."
  }
}

variable "kernel" {
  description = "The kernel of a direct boot, in the form of `os_image`."
  type        = string
  default     = ""
  nullable    = false
}

variable "initrd" {
  description = "The initrd of a direct boot, in the form of `os_image`."
  type        = string
  default     = ""
  nullable    = false
}

variable "cmdline" {
  description = "The kernel's command line in a direct boot."
  type        = string
  default     = ""
  nullable    = false
}
