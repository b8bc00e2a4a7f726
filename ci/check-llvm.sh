#!/usr/bin/env bash
# Checks recipes/llvm.yaml as far as minutes allow, without compiling clang or lld.
# The arguments pick among the parts `workloads`, `configure` and `offload`; without any, all run.
# shellcheck disable=SC2016 # the steps expand these
set -euo pipefail
# shellcheck source=ci/binary.sh
. "$(dirname "$0")/binary.sh"
untimed=(--set 'benchmark=[]' --set require=null --set "inputs.ci={path: '$root/ci/llvm'}" --set 'build.inputs=[ci]')

workloads() {
  echo "Every workload runs, with the image's own lld and clang standing in:"
  # Each entry is one line. Benchmarks run once, as training.
  is_test='-suite,|(test|openmp)\.sh|modes: \[release\]'
  all=$(grep -oE '\{name: .*\}$' "$root/recipes/llvm.yaml")
  entries=$(grep -vE -- "$is_test" <<<"$all" | paste -sd ,)
  # Debian's clang lacks the warnings on strlcpy.
  lacking='Sema/builtins.c;Sema/warn-strlcpycat-size.c;SemaCXX/warn-memsize-comparison.cpp'
  tests=$(grep -E -- "$is_test" <<<"$all" | grep -v openmp.sh |
    sed "s|run: '|&LIT_XFAIL=\"$lacking\" |" | paste -sd ,)
  "$BUILDER" build llvm "${untimed[@]}" --set "train=[$entries]" --set "test=[$tests]" --set 'optimize.bolt=[]' --set build.allocator=null --set 'build.script=
    mkdir "$OUT/bin"; $CC -O2 $CFLAGS "$INPUTS/ci/stand_in.c" $LDFLAGS -o "$OUT/bin/lld";
    for name in clang clang++ ld.lld; do ln -s lld "$OUT/bin/$name"; done'
}

configure() {
  echo "With offload, the real configuration has all three runtimes, and one small library builds and installs:"
  "$BUILDER" build llvm "${untimed[@]}" --set optimize=null --set offload=true --set 'test=[]' --set build.allocator=null \
    --set 'build.cmake.targets=[install-LLVMDemangle]' --set 'build.check=bash "$INPUTS/ci/configured.sh"'
}

offload() {
  echo "The image's clang builds the OpenMP and offload runtimes, and a program offloads with them:"
  "$BUILDER" build llvm "${untimed[@]}" --set optimize=null --set offload=true --set build.allocator=null \
    --set 'image.packages=[clang-tools-22, libffi-dev, libzstd-dev, llvm-22-dev, llvm-22-tools, python3, zlib1g-dev]' \
    --set build.cmake.dir=runtimes --set 'build.cmake.targets=[install]' --set build.cmake.defines.LLVM_ENABLE_LTO=null \
    --set build.cmake.defines.LLVM_ENABLE_RUNTIMES.compiler-rt=false --set build.cmake.defines.LLVM_DIR=/usr/lib/llvm-22/lib/cmake/llvm \
    --set build.cmake.defines.CMAKE_DISABLE_FIND_PACKAGE_Clang=true \
    --set 'test=[{name: runtimes, run: bash "$INPUTS/links/openmp.sh" threads; bash "$INPUTS/links/openmp.sh" offload}]'
}

[ $# -gt 0 ] || set -- workloads configure offload
for part; do
  case $part in
  workloads) workloads ;;
  configure) configure ;;
  offload) offload ;;
  *) echo "there is no part $part" >&2 && exit 2 ;;
  esac
done
