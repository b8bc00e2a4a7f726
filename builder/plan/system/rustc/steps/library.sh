#!/usr/bin/env bash
# Builds the standard library with this stage's compiler, then runs `build.check`.
set -euo pipefail
# shellcheck source=builder/plan/system/rustc/steps/tree.sh
. "$SCRIPTS/tree.sh"
# shellcheck source=builder/plan/system/rustc/steps/parts.sh
. "$SCRIPTS/parts.sh"

# The profile runtime writes only for the LLVM that it came with. That is stage 0's, or else clang's.
profile_runtime() {
  local rlib major objects=$SCRATCH/profile-runtime
  rlib=$(find "$STAGE0/lib/rustlib/$TARGET/lib/" -name 'libprofiler_builtins-*.rlib')
  major=$("$llvm/llvm-config" --version | cut -d . -f 1)
  if [ -n "$rlib" ] && [[ $("$STAGE0/bin/rustc" -vV) == *"LLVM version: $major."* ]]; then
    if [ ! -f "$objects.a" ]; then
      mkdir -p "$objects"
      (cd "$objects" && "$AR" x "$rlib" && rm -f ./*.rmeta* ./*.rcgu.o && "$AR" rcs "$objects.a" ./*)
    fi
    echo "$objects.a"
  else
    find "$("$CC" -print-resource-dir)/lib/" \( -name "libclang_rt.profile-${TARGET%%-*}.a" -o -name libclang_rt.profile_osx.a \
      -o -path "*/${TARGET%%-*}-*/libclang_rt.profile.a" \) | sort | sed -n 1p | grep .
  fi
}
# Without one, programs built by the new compiler could use neither PGO nor coverage.
if [ -d src/llvm-project/compiler-rt/lib/profile ]; then
  echo 'profiler = true'
elif runtime=$(profile_runtime); then
  setting profiler "$runtime"
fi >>"$SCRATCH/paths.toml"

x build --stage 1 library --target "$TARGET${RUSTC_STD_TARGETS:+,$RUSTC_STD_TARGETS}"
for target in "$TARGET" ${RUSTC_STD_TARGETS//,/ }; do
  mkdir -p "$OUT/lib/rustlib/$target"
  cp -RL "$BUILD/$TARGET/stage1/lib/rustlib/$target/lib" "$OUT/lib/rustlib/$target/"
done

if [ -f "$SCRIPTS/check.sh" ]; then
  export -f x
  bash -e -o pipefail "$SCRIPTS/check.sh"
fi
