# shellcheck shell=bash
# Sourced first on a Mac, where Xcode's LLVM and another often stand side by side, and neither reads
# the other's profiles. It puts the profile tool of the compiler in use first on the PATH.
if [[ $(clang --version 2>/dev/null) = *Apple* ]]; then
  profdata=$(xcrun --find llvm-profdata 2>/dev/null)
else
  profdata=$(clang -print-prog-name=llvm-profdata 2>/dev/null)
fi
if [ "${COMPILER:-}" = rustc ] && profdata_of_rustc=$(rustc --print target-libdir 2>/dev/null); then
  # rustup's component `llvm-tools`. Without it, the check of versions decides.
  profdata_of_rustc=${profdata_of_rustc%/lib}/bin/llvm-profdata
  [ ! -x "$profdata_of_rustc" ] || profdata=$profdata_of_rustc
fi
if [[ $profdata = /* && -x $profdata ]]; then
  mkdir -p "$BUILDER_ROOT/profile-tools"
  printf '#!%s\nexec %q "$@"\n' "$BASH" "$profdata" >"$BUILDER_ROOT/profile-tools/llvm-profdata"
  chmod +x "$BUILDER_ROOT/profile-tools/llvm-profdata"
  PATH=$BUILDER_ROOT/profile-tools:$PATH
fi

# Rosetta. Without the option, a universal program would run its other half.
if [[ $TARGET = x86_64-apple-darwin && $HOSTTYPE != x86_64 ]]; then
  export RUN="arch -x86_64"
fi
