#!/usr/bin/env bash
# Installs builder from a `cargo package` archive and from this repository's git URL, and has each
# build Lua outside the checkout. Arguments go to `cargo install`; `--debug` is quicker.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# The two share their compiled dependencies.
export CARGO_TARGET_DIR=$work/target

cargo package --locked --no-verify --manifest-path "$root/Cargo.toml"
tar -xf target/package/toolchain-builder-*.crate
cargo install --locked --root archive --path toolchain-builder-* "$@"
rm -r toolchain-builder-*
cargo install --locked --root git --git "file://$root" toolchain-builder "$@"

for way in archive git; do
  (cd "$way" && bin/builder build lua --target host)
done
