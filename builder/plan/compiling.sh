# shellcheck shell=bash
# What workspace.sh and project.sh share.

# needs PROGRAM: otherwise the image's program of that name would be trained or timed.
needs() {
  [ -x "$PREFIX/bin/$1$EXE" ] && return
  echo "error: this entry needs bin/$1, and the toolchain has none" >&2
  exit 1
}

# copy_input FROM TO: builds write into their source.
copy_input() {
  cp -R "$1/." "$2"
  chmod -R u+w "$2"
}

# once IDENTITY FOLDER FOLDER COMMAND...: the command makes a source and a build folder. Later rounds
# copy the first one's, which Cargo and Ninja know by paths and file times.
once() {
  local kept
  kept=$HOME/kept-$(echo "$PREFIX $PWD $1" | cksum | cut -d ' ' -f 1)
  if [ -d "$kept" ]; then
    cp -Rp "$kept"/* .
    return
  fi
  "${@:4}"
  mkdir -p "$kept.part"
  cp -Rp "$2" "$3" "$kept.part/"
  mv "$kept.part" "$kept"
}
