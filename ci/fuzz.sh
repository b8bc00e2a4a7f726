#!/usr/bin/env bash
# Runs the `fuzzed` unit tests for longer: ci/fuzz.sh [ROUNDS] [SEED]. A failure prints its input.
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILDER_FUZZ_ROUNDS=${1:-50000} BUILDER_FUZZ_SEED=${2:-$RANDOM}
echo "seed $BUILDER_FUZZ_SEED"
cargo test --locked --bin builder fuzzed
