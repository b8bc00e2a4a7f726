#!/usr/bin/env bash
# Builds `rustc` and its driver with this stage's flags, and installs them. $PARTS gets what bootstrap
# needs to go on from there in another step: the files that its stamp lists, and that list.
set -euo pipefail
# shellcheck source=builder/plan/system/rustc/steps/tree.sh
. "$SCRIPTS/tree.sh"

llvm=$(llvm_bin)
configure "$STAGE0" "$llvm"

if [[ $RUSTC_STAGE_FLAGS == *-Cprofile-generate* ]]; then
  major=$("$STAGE0/bin/rustc" -vV | sed -nE 's/^LLVM version: ([0-9]+).*/\1/p')
  [[ $(llvm-profdata --version) == *"version $major."* ]] ||
    fail "this compiler will write the profiles of LLVM $major, which the llvm-profdata on PATH cannot read"
fi

# Bootstrap offers this only with an lld that it built itself.
[ "$RUSTC_LINKER" != lld ] || export CFG_DEFAULT_LINKER_SELF_CONTAINED_LLD_CC=1

RUSTC_STAGED=stage1-rustc x build --stage 1 compiler/rustc
mkdir -p "$OUT/bin" "$OUT/lib"
cp "$BUILD/$TARGET/stage1/bin/rustc" "$OUT/bin/"
cp "$BUILD/$TARGET"/stage1/lib/librustc_driver-* "$OUT/lib/"

# Each entry of the stamp is a letter for its kind, then a path.
while IFS= read -r -d '' entry; do
  file=${entry#?"$BUILD"/}
  mkdir -p "$PARTS/${file%/*}"
  cp "$BUILD/$file" "$PARTS/$file"
  echo "${entry:0:1} $file"
done <"$BUILD/$TARGET/stage1-rustc/$TARGET/release/.librustc-stamp" >"$PARTS/list"
