#!/usr/bin/env bash
# Builds lld plain and with PGO and BOLT, prints the gain on links that it was not trained on,
# and fails below 1.10 or if the two write different files. It compiles LLVM three times.
# Arguments go to both builds. BUILDER names the binary; without it, the release build is used.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
if [ -z "${BUILDER:-}" ]; then
  cargo build --release --locked --manifest-path "$root/Cargo.toml"
  BUILDER=$root/target/release/builder
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$BUILDER" build llvm "$@" --set optimize=null --set require=null --out first
mkdir plain
tar -xf first/llvm-*-gnu.tar.xz -C plain --strip-components 1
"$BUILDER" build llvm "$@" --set "inputs.plain={path: '$work/plain'}" --set "inputs.ci={path: '$root/ci/llvm'}" \
  --set "test=[{name: identical, run: 'bash \"\$INPUTS/ci/identical.sh\"'}]"
