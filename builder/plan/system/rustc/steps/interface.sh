#!/usr/bin/env bash
# Copies a compiler's $PARTS without their machine code. What is left is all that tools link against,
# and is the same whatever the profile, so a retrained compiler builds no tool again.
set -euo pipefail

cp -R "$PARTS/." "$OUT/"
chmod -R u+w "$OUT"
cd "$OUT"
: >list
while read -r kind file; do
  case $file in
    */librustc_driver-*.so)
      llvm-objcopy --dump-section=.rustc="$TMPDIR/metadata" "$PARTS/$file" /dev/null
      llvm-ifs --strip-size --strip-undefined --strip-needed --output-ifs="$TMPDIR/symbols.ifs" "$PARTS/$file"
      llvm-ifs --output-elf="$TMPDIR/stub" "$TMPDIR/symbols.ifs"
      llvm-objcopy --add-section=.rustc="$TMPDIR/metadata" "$TMPDIR/stub" "$file"
      ;;
    # For programs outside the tree.
    */librustc_public*.rlib)
      rm "$file"
      continue
      ;;
  esac
  echo "$kind $file" >>list
done <"$PARTS/list"
