#!/usr/bin/env bash
# Runs the tree's own $SUITES on the unpacked toolchain, which bootstrap takes for its stage 0.
set -euo pipefail
# shellcheck source=builder/plan/system/rustc/steps/tree.sh
. "$SCRIPTS/tree.sh"

# Bootstrap wants a cargo beside rustc, and the recipe may ship none. A resumed step keeps the copy,
# since a newer one would make every test that has passed run again.
tested=$SCRATCH/tested
if [ ! -d "$tested" ]; then
  rm -rf "$tested.part"
  cp -R "$PRODUCT" "$tested.part"
  chmod -R u+w "$tested.part"
  [ -e "$tested.part/bin/cargo" ] || ln -s "$GIVEN/bin/cargo" "$tested.part/bin/"
  # Many tests expect messages that quote the library.
  if [ ! -d "$tested.part/lib/rustlib/src" ]; then
    mkdir -p "$tested.part/lib/rustlib/src/rust"
    cp -R library "$tested.part/lib/rustlib/src/rust/"
  fi
  mv "$tested.part" "$tested"
fi

llvm=$(llvm_bin)
configure "$tested" "$llvm"
chosen=()
while IFS= read -r suite; do chosen+=("$suite"); done <<<"$SUITES"
while IFS= read -r test; do chosen+=(${test:+--skip "$test"}); done <<<"$SKIPPED"
x test --stage 0 --no-fail-fast --set build.compiletest-allow-stage0=true --set build.local-rebuild=true "${chosen[@]}"
