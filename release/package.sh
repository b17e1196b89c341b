#!/usr/bin/env bash
# package.sh PROGRAM DIR: packs a cctl for this machine into DIR, with its man pages and completions.
set -euo pipefail

release=$(dirname "${BASH_SOURCE[0]}")
program=$1 out=$2
content=$(mktemp -d)
trap 'rm -rf "$content"' EXIT

cp "$program" "$content/cctl"
cp "$release/../LICENSE" "$content"
"$program" man "$content/man" >/dev/null
mkdir -p "$content/completions" "$out"
"$program" completion bash >"$content/completions/cctl.bash"
"$program" completion fish >"$content/completions/cctl.fish"
"$program" completion zsh >"$content/completions/_cctl"

version=$("$program" --version)
archive=$("$release/archive-name.sh" "${version#cctl }")
# Otherwise macOS adds a hidden file for each file's attributes.
COPYFILE_DISABLE=1 tar -czf "$out/$archive" -C "$content" cctl LICENSE man completions
cd "$out"
shasum --algorithm 256 "$archive" >"$archive.sha256"
