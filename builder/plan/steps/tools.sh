# shellcheck shell=bash disable=SC2153
# Records the versions of the tools, and fails before any long build if they cannot work together.
fail() {
  echo "error: $*" >&2
  exit 1
}

# The first number after "version", on the line that names LLVM or clang.
llvm_major() {
  "$@" 2>&1 | sed -nE 's/.*(LLVM|clang) version:? ([0-9]+).*/\2/p' | sed -n 1p
}

for tool in "${CC%% *}" ld.lld llvm-profdata llvm-bolt rustc cargo cmake; do
  if said=$("$tool" --version 2>&1); then
    printf '%s\t%s\n' "$tool" "$(sed -nE '/[0-9]+\.[0-9]+/{s/^ +//;p;q;}' <<<"$said")"
  fi
done >"$OUT/versions"

if [ -n "$NEEDS_PGO" ]; then
  if [ "$COMPILER" = rustc ]; then
    compiler=$(llvm_major rustc -vV) || true
  else
    compiler=$(llvm_major clang --version) || true
  fi
  [ -n "$compiler" ] || fail "PGO needs $COMPILER, and there is none on the PATH"
  command -v llvm-profdata >/dev/null || fail "PGO needs llvm-profdata $compiler, and there is none on the PATH"
  # Before LLVM 16 the option belonged to the subcommands.
  reader=$(llvm_major llvm-profdata --version) || true
  [ -n "$reader" ] || reader=$(llvm_major llvm-profdata merge --version) || true
  [ "$reader" = "$compiler" ] ||
    fail "$(command -v llvm-profdata) is version ${reader:-unknown}, but $COMPILER writes the profiles" \
      "of LLVM $compiler; put llvm-profdata $compiler first on the PATH"
fi

if [ -n "$NEEDS_BOLT" ]; then
  for tool in llvm-bolt merge-fdata; do
    command -v "$tool" >/dev/null || fail "optimize.bolt needs $tool, and there is none on the PATH"
  done
fi
