# shellcheck shell=bash
# Merges the raw profiles, and lists the functions as profile.rs reads them.
# shellcheck source=builder/plan/toolchain/weigh.sh
. "$BUILDER_ROOT/step/weigh.sh"

profiles() {
  find "$1/" -type f -size +0 \( -name '*.profraw' -o -name '*.profdata' \) | sort
}

# list PROFILE: each function's hash, its number of counters, their sum, its name and the counters.
list() {
  llvm-profdata show --all-functions --counts "$@" | awk '
    /^  [^ ].*:$/ { name = substr($0, 3, length($0) - 3) }
    /^    Hash: / { hash = $2 }
    /^    Block counts: / {
      gsub(/[^0-9]+/, " ")
      sum = 0
      for (i = 1; i <= NF; i++) sum += $i
      printf "%s\t%d\t%.0f\t%s\t%s\n", hash, NF, sum, name, $0
    }'
}

total() {
  profiles "$1" | sed 's/^/1,/' >"$TMPDIR/own"
  [ -s "$TMPDIR/own" ] || { echo 0 && return; }
  llvm-profdata merge --input-files="$TMPDIR/own" --output="$TMPDIR/own.profdata"
  { list "$TMPDIR/own.profdata" && list --showcs "$TMPDIR/own.profdata"; } |
    awk -F '\t' '{ sum += $3 } END { printf "%.0f\n", sum }'
}

factors | while read -r entry factor; do
  profiles "$BUILDER_ROOT/raw/$entry" | sed "s/^/$factor,/"
done >"$TMPDIR/files"

# Each line of `programs` is the folder of a program that has its own profile, and part of the name of its `main`.
if [ -f "$BUILDER_ROOT/step/programs" ]; then
  mv "$TMPDIR/files" "$TMPDIR/all"
  while IFS= read -r line; do
    file=${line#*,} mains='' list=$TMPDIR/files
    [[ $file != *.profraw ]] || mains=$(llvm-profdata show --function=4main "$file")
    while read -r folder main; do
      [[ $mains == *[!0-9]"$main"* || $file == */"$folder"/merged.profdata ]] || continue
      mkdir -p "$OUT/$folder"
      list=$TMPDIR/${folder##*/}.files
    done <"$BUILDER_ROOT/step/programs"
    echo "$line" >>"$list"
  done <"$TMPDIR/all"
  for folder in "$OUT"/*/*/; do
    [ ! -d "$folder" ] || llvm-profdata merge --input-files="$TMPDIR/$(basename "$folder").files" --output="$folder/merged.profdata"
  done
fi
if [ ! -s "$TMPDIR/files" ]; then
  [ -z "${MAY_BE_EMPTY:-}" ] || exit 0
  echo "error: the inputs that train's 'profiles' name hold no .profraw or .profdata file" >&2
  exit 1
fi
llvm-profdata merge --num-threads="$JOBS" --input-files="$TMPDIR/files" --output="$OUT/merged.profdata"
list "$OUT/merged.profdata" | sort >"$TMPDIR/list"
cut -f 1-4 "$TMPDIR/list" >"$OUT/functions.tsv"
awk -F '\t' '$3 > 0 { print $1 "\t" $4 "\t" $5 }' "$TMPDIR/list" >"$OUT/counts.tsv"
