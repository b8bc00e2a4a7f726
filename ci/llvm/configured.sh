#!/bin/bash
# A `build.check`: LLVM's configuration hands all runtimes to the build that makes them.
set -euo pipefail
grep -x 'LLVM_ENABLE_RUNTIMES:STRING=compiler-rt;offload;openmp' "$BUILD/CMakeCache.txt"
ninja -C "$BUILD" -t commands runtimes-configure >configure.txt
grep -oE -- '-DLLVM_ENABLE_RUNTIMES=compiler-rt[^ ]*offload[^ ]*openmp' configure.txt
[ "$(ninja -C "$BUILD" -t query install-distribution | grep -cE '/install-(lld|clang|runtimes)$')" -eq 3 ]
grep -E '^CMAKE_(AR|RANLIB):.*llvm-22' "$BUILD/CMakeCache.txt"
