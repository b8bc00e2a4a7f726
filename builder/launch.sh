# shellcheck shell=bash disable=SC2154
# The end of every step's launcher. The lines before it set the variables, `outputs` and `start`.
umask 022
export BUILDER_ROOT
export HOME=$BUILDER_ROOT/home TMPDIR=$BUILDER_ROOT/tmp SCRATCH=$BUILDER_ROOT/scratch
export INPUTS=$BUILDER_ROOT/inputs TZ=UTC JOBS=${JOBS:-1}
# Where the locale is missing, every bash would warn of it. Two bytes are one letter if it is there.
{ export LC_ALL=C.UTF-8; } 2>/dev/null
letter=$'\303\251'
[ ${#letter} -eq 1 ] || LC_ALL=C
mkdir -p "$HOME" "$TMPDIR" "$SCRATCH" "$INPUTS" "$start" ${outputs[@]+"${outputs[@]}"} || exit
cd "$start" || exit
if [ -f "$BUILDER_ROOT/step/prelude.sh" ]; then
  # shellcheck source=/dev/null
  . "$BUILDER_ROOT/step/prelude.sh"
fi
if [ $# -eq 0 ]; then
  set -- "$BASH" -e -o pipefail "$BUILDER_ROOT/step/main.sh"
fi
exec "$@"
