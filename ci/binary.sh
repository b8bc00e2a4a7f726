# shellcheck shell=bash
# Sourced by the scripts that run builder. Sets `root` to the checkout, and enters an empty folder,
# `work`. BUILDER names the binary; without it, the release build is made and used.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [ -z "${BUILDER:-}" ]; then
  cargo build --release --locked --manifest-path "$root/Cargo.toml"
  BUILDER=$root/target/release/builder
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
