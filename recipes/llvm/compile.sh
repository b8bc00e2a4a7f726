#!/bin/bash
# Trains clang on C and C++ from LLVM's own tree, the argument, optimised and for debugging.
set -euo pipefail
# The headers that LLVM's build generates are the image's.
includes=(-I"$1/llvm/include" -I"$(llvm-config --includedir)" -I"$1/compiler-rt/include")
for level in "-O2" "-O0 -g"; do
  read -ra flags <<<"$level -w -c -o output.o"
  for file in "$1"/llvm/lib/{Demangle/ItaniumDemangle,Analysis/InstructionSimplify,Transforms/Scalar/GVN}.cpp; do
    "$PREFIX/bin/clang++" -std=c++17 -fno-exceptions -DNDEBUG "${flags[@]}" "${includes[@]}" "$file"
  done
  for file in "$1"/compiler-rt/lib/profile/InstrProfiling{File,Merge,Util,Value,Writer}.c; do
    "$PREFIX/bin/clang" "${flags[@]}" "${includes[@]}" "$file"
  done
done
