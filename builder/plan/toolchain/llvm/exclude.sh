# shellcheck shell=bash disable=SC2016
# Hides the functions in the file `names` from the compiler, which then treats them as if they had
# no profile. They are renamed and not dropped: what counts as hot follows from all counts, and must
# stay the same for the others. In the text form an empty line ends a function, and its name comes first.
names=$BUILDER_ROOT/step/names
is_named='
  FILENAME == ARGV[1] { named[$0]; next }
  function is_named(name) { sub(/.*[;:]/, "", name); return name in named }'

(cd "$BUILDER_ROOT/profile" && find . -name merged.profdata) | while IFS= read -r file; do
  mkdir -p "$OUT/${file%/*}"
  llvm-profdata merge --text "$BUILDER_ROOT/profile/$file" --output=- | awk "$is_named"'
    !inside && /^[:#]/ { print; next }
    !inside && $0 != "" { inside = 1; if (is_named($0)) $0 = $0 "-excluded" }
    { print }
    $0 == "" { inside = 0 }' "$names" - >"$TMPDIR/kept.proftext"
  llvm-profdata merge "$TMPDIR/kept.proftext" --output="$OUT/$file"
done
awk -F '\t' -v OFS='\t' "$is_named"'
  { if (is_named($4)) $3 = 0; print }' "$names" "$BUILDER_ROOT/profile/functions.tsv" >"$OUT/functions.tsv"
