#!/usr/bin/env bash
# Copies a compiler's parts, $WHOLE, without their machine code. What is left is all that tools link against,
# and is the same whatever the profile, so a retrained compiler builds no tool again.
set -euo pipefail

cp -R "$WHOLE/." "$OUT/"
chmod -R u+w "$OUT"
cd "$OUT"
while read -r _ file; do
  case $file in
    */librustc_driver-*.so)
      llvm-objcopy --dump-section=.rustc="$TMPDIR/metadata" "$WHOLE/$file" /dev/null
      llvm-ifs --strip-size --strip-undefined --strip-needed --output-ifs="$TMPDIR/symbols.ifs" "$WHOLE/$file"
      llvm-ifs --output-elf="$TMPDIR/stub" "$TMPDIR/symbols.ifs"
      llvm-objcopy --add-section=.rustc="$TMPDIR/metadata" "$TMPDIR/stub" "$file"
      ;;
    # The driver has their code too.
    */librustc_public*.rlib) "$AR" t "$file" | grep '\.o$' | xargs "$AR" dD "$file" ;;
  esac
done <"$WHOLE/list"
