//! The qemu target.
