# shellcheck shell=bash disable=SC2154
# Describes the host, after removing what no step has used for a week.
if command -v find >/dev/null; then
  while IFS= read -r old; do
    # In one move, so that nobody sees half a tree.
    mv "$old" "tmp/old-$$" && remove "tmp/old-$$"
    pruned=1
  done < <(find trees scratch tmp -mindepth 1 -maxdepth 1 -mtime +6)
  [ -z "${pruned:-}" ] || find blobs -type f -links 1 -delete
fi >/dev/null 2>&1

printf '%s\n' "$base" "$(uname -s)" "$(uname -m)"
(cd trees && printf '%s\n' *)
echo end
