#!/bin/bash
# grow.sh FOLDER KIB: mounts a tiny file system on FOLDER, and adds KIB after each build that fails.
# Prints each failure with a NUL after it. It needs a mount namespace of its own.
set -euo pipefail
folder=$1 step=$2
mkdir "$folder"
mount -t tmpfs -o size=4k tmpfs "$folder"
for ((size = step; size < 300 * step; size += step)); do
  mount -o "remount,size=${size}k" "$folder"
  status=0
  "$BUILDER" build tool.yaml --runner host >output 2>&1 || status=$?
  if [ $status -eq 0 ]; then
    cp -R dist kept
    umount "$folder"
    rm -r dist
    exec mv kept dist
  fi
  [ $status -eq 1 ] || break
  for tarball in dist/*.tar.xz; do
    [ ! -e "$tarball" ] || xz --test "$tarball"
  done
  cat output
  printf '\0'
done
cat output >&2
exit 1
