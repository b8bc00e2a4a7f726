#!/bin/bash
# A `build.check`: LLVM's configuration hands both runtimes to the build that makes them.
set -euo pipefail
grep -x 'LLVM_ENABLE_RUNTIMES:STRING=offload;openmp' "$BUILD/CMakeCache.txt"
ninja -C "$BUILD" -t commands runtimes-configure >commands
grep -oE -- '-DLLVM_ENABLE_RUNTIMES=offload[^ ]*openmp' commands
ninja -C "$BUILD" -t query install-distribution | grep -E ' install-(lld|clang|runtimes)$' | [ "$(wc -l)" -eq 3 ]
grep -E '^CMAKE_(AR|RANLIB):.*llvm-22' "$BUILD/CMakeCache.txt"
