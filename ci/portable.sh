#!/usr/bin/env bash
# Type-checks builder for macOS and Windows, on Linux, with conda-forge's Rust and its standard libraries.
# Nothing is linked or run. Arguments are the targets.
set -euo pipefail
cd "$(dirname "$0")/.."
version=1.96.0
rust=$PWD/target/tools/rust-portable
targets=(aarch64-apple-darwin x86_64-pc-windows-msvc)

if [ ! -x "$rust/bin/rustc" ]; then
  packages=("rust=$version" "rust-std-$(uname -m)-unknown-linux-gnu=$version")
  for target in "${targets[@]}"; do packages+=("rust-std-$target=$version"); done
  micromamba create -qy -p "$rust" -c conda-forge --no-deps "${packages[@]}"
fi

[ $# -gt 0 ] || set -- "${targets[@]}"
for target in "$@"; do
  # Crates that compile C would need the target's SDK, so their build scripts are left out.
  options=()
  while read -r library; do
    options+=(--config "target.$target.$library.rustc-link-lib=[]")
  done < <(cargo metadata --locked --format-version 1 | grep -oE '"links":"(lzma|zstd|ring_core[^"]*)"' | cut -d '"' -f 4)
  PATH=$rust/bin:$PATH CARGO_TARGET_DIR=target/portable CARGO_BUILD_BUILD_DIR=target/portable \
    cargo check --locked --target "$target" "${options[@]}"
done
