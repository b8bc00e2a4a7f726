#!/usr/bin/env bash
# Checks recipes/llvm.yaml as far as minutes allow, without compiling lld.
# The arguments pick among the parts `workloads` and `configure`; without any, both run.
# shellcheck disable=SC2016 # the steps expand these
set -euo pipefail
# shellcheck source=ci/binary.sh
. "$(dirname "$0")/binary.sh"
plain=(--set optimize=null --set require=null --set "inputs.ci={path: '$root/ci/llvm'}")

workloads() {
  echo "Every workload runs, with the image's own lld and clang standing in:"
  "$BUILDER" build llvm "${plain[@]}" --set 'build={script: mkdir "$OUT/bin"; ln -s /usr/lib/llvm-22/bin/* "$OUT/bin"}' --set 'test=[
    {name: train, run: "for group in library debug program; do bash $INPUTS/links/train.sh $group; done"},
    {name: bench, run: "for link in clang-library clang-folded python-debug; do time bash $INPUTS/links/bench.sh $link; done"},
    {name: compile, run: "bash $INPUTS/links/compile.sh $SRC"},
    {name: tools, run: "bash $INPUTS/links/test.sh"}]' 2>&1 | grep -v 'outside the tarball'
}

configure() {
  echo "With offload, the real configuration has both runtimes, and one small library builds and installs:"
  "$BUILDER" build llvm "${plain[@]}" --set offload=true --set 'test=[]' --set 'build.cmake.targets=[install-LLVMDemangle]' \
    --set 'build.inputs=[ci]' --set 'build.check=bash "$INPUTS/ci/configured.sh"'
}

[ $# -gt 0 ] || set -- workloads configure
for part; do
  case $part in
  workloads) workloads ;;
  configure) configure ;;
  *) echo "there is no part $part" >&2 && exit 2 ;;
  esac
done
