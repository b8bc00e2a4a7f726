# shellcheck shell=bash disable=SC2154,SC2034
# Takes the lane, and defines what lays a step out in it. Builder sets `lane`, `jobs` and `inherited`.
# Complaints go to builder with the messages; only the step writes to the log.
exec 3>&2 2>&1
root=$base/lanes/$lane
lock=$root.lock

# Not every system has flock, so the lock is a folder that holds the process id of its owner.
mkdir -p "$base/tmp/$transfer/$lane.lock/$$" || exit
until mv "$base/tmp/$transfer/$lane.lock" "$base/lanes" 2>/dev/null; do
  for holder in "$lock"/*; do
    if ! kill -0 "${holder##*/}" 2>/dev/null; then
      rmdir "$holder" "$lock" 2>/dev/null
    elif [ -z "${told:-}" ]; then
      echo "wait process ${holder##*/} on the other host, which holds $lock"
      told=1
    fi
  done
  [ -d "$base/tmp/$transfer/$lane.lock" ] && [ -w "$base/lanes" ] || exit
  sleep 1
done
trap 'cd "$base"; remove "$root"; rmdir "$lock/$$" "$lock" "tmp/$transfer" 2>/dev/null' EXIT
remove "$root" && mkdir "$root" && cd "$root" || exit

# input FOLDER TREE: a copy, since nothing here could keep a step from writing to it.
input() {
  if [ ! -d "$base/trees/$2" ]; then
    echo lacking
    exit 1
  fi
  touch "$base/trees/$2" && mkdir -p "./$1" && cp -pRP "$base/trees/$2/tree/." "./$1" || exit
}

# script FILE MODE TEXT, with printf's escapes
script() {
  mkdir -p "${1%/*}" && printf %b "$3" >"$1" && chmod "$2" "$1" || exit
}

clean=(env -i "JOBS=$jobs" "RUSTUP_HOME=$HOME/.rustup")
for name in $inherited; do
  [ -z "${!name:-}" ] || clean+=("$name=${!name}")
done
