#!/bin/bash
# A test entry: the optimised lld and the plain one write the same bytes for every benchmark.
set -euo pipefail
for link in clang-library clang-folded python-debug; do
  PREFIX=$INPUTS/plain bash "$INPUTS/links/bench.sh" "$link"
  mv output expected
  bash "$INPUTS/links/bench.sh" "$link"
  cmp expected output
done
