#!/bin/bash
# Trains clang on C and C++ from LLVM's own tree, the argument, optimised and for debugging.
set -euo pipefail
for level in "-O2" "-O0 -g"; do
  read -ra flags <<<"$level -w -c -o output.o"
  for file in "$1"/llvm/lib/Demangle/*.cpp "$1"/third-party/unittest/googletest/src/gtest-all.cc; do
    "$PREFIX/bin/clang++" -std=c++17 "${flags[@]}" -I"$1/llvm/include" -I"$1"/third-party/unittest/googletest{,/include} \
      -DGTEST_NO_LLVM_SUPPORT=1 "$file"
  done
  for file in "$1"/compiler-rt/lib/profile/InstrProfiling{File,Merge,Util,Value,Writer}.c; do
    "$PREFIX/bin/clang" "${flags[@]}" -I"$1/compiler-rt/include" "$file"
  done
done
