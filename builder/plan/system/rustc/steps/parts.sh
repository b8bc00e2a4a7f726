# shellcheck shell=bash
# Sourced after tree.sh by steps that go on from an earlier step's compiler, whose $PARTS it puts
# where bootstrap left them. `x` then builds no compiler.

llvm=$(llvm_bin)
configure "$STAGE0" "$llvm"

if [ -n "${PARTS:-}" ]; then
  export KEEP_COMPILER=yes
  release=$BUILD/$TARGET/stage1-rustc/$TARGET/release
  mkdir -p "$release"
  while read -r kind file; do
    # Cargo would compile again whatever is older than these, so a resumed step leaves them.
    if ! cmp -s "$PARTS/$file" "$BUILD/$file"; then
      mkdir -p "$BUILD/${file%/*}"
      install -m 755 "$PARTS/$file" "$BUILD/$file"
    fi
    printf '%s%s\0' "$kind" "$BUILD/$file"
  done <"$PARTS/list" >"$TMPDIR/stamp"
  cmp -s "$TMPDIR/stamp" "$release/.librustc-stamp" || cp "$TMPDIR/stamp" "$release/.librustc-stamp"
  # Tools only link against the compiler, and never run it.
  rustc=${COMPILER:-$STAGE0}/bin/rustc
  cmp -s "$rustc" "$release/rustc-main" || install -m 755 "$rustc" "$release/rustc-main"
fi
