name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
          rustup default 1.95.0
      - name: Let the tests make a network of their own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Load the kernel modules that nodes may not load themselves
        run: sudo modprobe --all br_netfilter nf_tables overlay
      - run: .ci/run
