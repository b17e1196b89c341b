name: Checkout
description: Stands in for actions/checkout, with a repository on disk.
inputs:
  persist-credentials: { description: Unused }
runs:
  using: composite
  steps:
    - shell: bash
      run: git clone --quiet "$REPOSITORY" .
