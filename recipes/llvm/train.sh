#!/bin/bash
# The links that lld is trained on. The argument picks a group.
set -euo pipefail
# Without this lld ends by _exit, and writes no profile.
export LLD_IN_TEST=1
lld=$PREFIX/bin/ld.lld
# More threads would only fight over the counters.
common=(--threads=2 --eh-frame-hdr --build-id -z relro -o output)

case $1 in
library)
  "$lld" "${common[@]}" -shared -Bsymbolic-functions --hash-style=gnu --gc-sections --whole-archive "$INPUTS"/llvm/*.a
  "$lld" "${common[@]}" -shared -O2 --icf=all --whole-archive "$INPUTS"/llvm/libLLVM{Analysis,CodeGen,Core,Support,X86*}.a
  ;;
debug)
  "$lld" "${common[@]}" -shared --whole-archive "$INPUTS"/libstdcxx/usr/lib/*/debug/libstdc++.a
  "$lld" "${common[@]}" -shared --gdb-index --whole-archive "$INPUTS"/libstdcxx/usr/lib/*/debug/libstdc++.a
  "$lld" "${common[@]}" -shared --gc-sections --allow-multiple-definition --whole-archive "$INPUTS"/rust/usr/lib/rustlib/*/lib/*.rlib
  ;;
program)
  # Through a compiler, with start-up files and the system's libraries. Archives give only what is used.
  link() { "$CXX" "--ld-path=$lld" -Wl,--threads=2 -x c - -x none "$@" -o output <<<'int main(void) { return 0; }'; }
  link -Wl,-u,perl_run,-u,perl_parse,--export-dynamic,--unresolved-symbols=ignore-all -no-pie "$INPUTS"/perl/usr/lib/*/libperl.a
  for options in -pie -static; do
    link "$options" -Wl,-u,LLVMInitializeX86Target,-u,LLVMRunPasses,--gc-sections,--unresolved-symbols=ignore-all "$INPUTS"/llvm/*.a
  done
  ;;
*) exit 2 ;;
esac
