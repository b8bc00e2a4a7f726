# shellcheck shell=bash disable=SC2153,SC2154
# Sourced by tools.sh: the compiler must be LLVM's, and llvm-profdata must read its profiles.

# The first number after "version", on the line that names LLVM or clang.
llvm_major() {
  "$@" 2>&1 | sed -nE 's/.*(LLVM|clang) version:? ([0-9]+).*/\2/p' | sed -n 1p
}

if [ -n "${STAGE0_LLVM:-}" ]; then
  writer='stage 0' written=$STAGE0_LLVM
elif [ "${COMPILER:-}" = rustc ]; then
  writer=rustc
  written=$(llvm_major "${RUSTC:-rustc}" -vV) || true
  [ -n "$written" ] || fail "PGO needs rustc, and there is none on the PATH"
else
  writer=$CC
  command -v "${compiler[0]}" >/dev/null || fail "PGO needs ${compiler[0]}, and there is none on the PATH"
  written=$(llvm_major "${compiler[@]}" --version) || true
  [ -n "$written" ] ||
    fail "PGO needs clang, and \`$CC\` is not clang: it calls itself $("${compiler[@]}" --version 2>&1 | sed -n 1p);" \
      "for GCC, set build.env.CC to gcc"
fi
command -v llvm-profdata >/dev/null || fail "PGO needs llvm-profdata $written, and there is none on the PATH"
# Before LLVM 16 the option belonged to the subcommands.
reader=$(llvm_major llvm-profdata --version) || true
[ -n "$reader" ] || reader=$(llvm_major llvm-profdata merge --version) || true
[ "$reader" = "$written" ] ||
  fail "$(command -v llvm-profdata) is version ${reader:-unknown}, but $writer writes the profiles" \
    "of LLVM $written; put llvm-profdata $written first on the PATH"
