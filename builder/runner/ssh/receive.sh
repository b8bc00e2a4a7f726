# shellcheck shell=bash disable=SC2154
# Names those of `blobs` that this host lacks, and then takes a tar archive from standard input.
# Its trees are hard links to blobs. Nothing enters the cache before all has arrived.
trap 'remove "$base/tmp/$transfer"' EXIT
for blob in $blobs; do
  [ -f "blobs/$blob" ] || echo "$blob"
done
echo end

tar -xpf - && cd "tmp/$transfer" && [ -e complete ] || exit

# settle MODE FILE...: files that a step made here get the mode and the time of all others.
settle() {
  local mode=$1 batch
  shift
  [ -e "$1" ] || return 0
  while [ $# -gt 0 ]; do
    batch=("${@:1:300}")
    shift ${#batch[@]}
    chmod "$mode" "${batch[@]}" && TZ=UTC touch -t 200001010000 "${batch[@]}" && mv -f "${batch[@]}" "$base/blobs" || return
  done
}
settle 755 blobs/*.x && settle 644 blobs/* || exit

for tree in trees/*; do
  touch "$tree"
  # Another build may have been quicker.
  mv "$tree" "$base/trees" 2>/dev/null || [ -d "$base/$tree" ] || exit
done
