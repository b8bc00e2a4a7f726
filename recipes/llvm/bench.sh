#!/bin/bash
# The links that lld is measured on, and never trained on. Each writes the file `output`.
set -euo pipefail
link=("$PREFIX/bin/ld.lld" --eh-frame-hdr --build-id -o output)
case $1 in
clang-library) exec "${link[@]}" -shared --allow-multiple-definition --whole-archive "$INPUTS"/clang/*.a ;;
clang-folded) exec "${link[@]}" -shared --gc-sections --icf=all -O2 --whole-archive "$INPUTS"/clang/libclang{AST,Basic,CodeGen,Lex,Parse,Sema}.a ;;
python-debug) exec "${link[@]}" -e Py_BytesMain --unresolved-symbols=ignore-all --gdb-index "$INPUTS"/python/usr/lib/*/*/libpython3.11d.a ;;
*) exit 2 ;;
esac
