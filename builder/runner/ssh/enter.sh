# shellcheck shell=bash disable=SC2154,SC2034
# The start of every script that runs on another host. Like the others, it must work in macOS's bash 3.2.
# Builder sets `folder` and `path`.
umask 022
# A write to a lost connection must not end this shell, or its exit trap would be cut short.
# Unlike ignoring the signal, catching it is not inherited by the step.
trap : PIPE
[ -z "$path" ] || PATH=$path:$PATH
if [ -z "$folder" ]; then
  own=/var/tmp/builder-$UID
  (umask 077 && mkdir -p "$own") || exit
  if [ -L "$own" ] || [ ! -O "$own" ]; then
    echo "$own is not a folder of this user" >&2
    exit 1
  fi
  folder=$own/ssh
fi
mkdir -p -- "$folder" && cd -P -- "$folder" && mkdir -p v1/{blobs,trees,tmp,lanes,scratch} && cd v1 || exit
base=$PWD

remove() {
  rm -rf -- "$@" 2>/dev/null || { chmod -R u+rwx "$@" && rm -rf -- "$@"; }
}

# What the login shell printed is skipped up to here.
printf '\nbuilder begins\n'
