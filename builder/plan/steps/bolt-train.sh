# shellcheck shell=bash
# Runs a training entry on BOLT's instrumented files, and merges the profiles of its processes.
user_path=$PATH
PATH=$TOOL_PATH
while IFS= read -r -d '' file; do
  mkdir -p "$BUILDER_ROOT/counts/$file"
done <"$BUILDER_ROOT/selection/files"

PATH=$user_path "$BASH" -e -o pipefail "$BUILDER_ROOT/step/run.sh"

while IFS= read -r -d '' file <&4; do
  counts=$BUILDER_ROOT/counts/$file
  mkdir -p "$PROFILES/$file"
  find "$counts" -type f -size 0 -delete
  if [ -z "$(ls "$counts")" ]; then
    continue
  elif command -v merge-fdata >/dev/null; then
    merge-fdata -q "$counts" >"$PROFILES/$file/profile.fdata"
  else
    # A host that only runs the target's programs needs no LLVM.
    cp -R "$counts/." "$PROFILES/$file"
  fi
done 4<"$BUILDER_ROOT/selection/files"
