#!/usr/bin/env bash
# Fails if the official release has a file that this toolchain lacks.
set -euo pipefail

if [ ! -d "$INPUTS/official" ]; then
  echo "the recipe has no input \`official\` to compare with"
  exit
fi

# The names of libraries end in a hash of the compiler's version.
list() {
  (cd "$1" && find . ! -type d) | sed -E 's/-[0-9a-f]{16}\././' | sort
}

# LLVM is in lib/private, and `llvm-tools` is a component.
elsewhere='/libLLVM|/bin/(llvm-.*|llc|opt)$'
[ -x "$PREFIX/bin/cargo" ] || elsewhere+='|cargo'
[ -x "$PREFIX/bin/cargo-clippy" ] || elsewhere+='|clippy'

missing=$(comm -23 <(list "$INPUTS/official") <(list "$PREFIX") | grep -Ev "$elsewhere" || true)
if [ -n "$missing" ]; then
  printf 'error: only the official release has\n%s\n' "$missing" >&2
  exit 1
fi
