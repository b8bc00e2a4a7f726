# shellcheck shell=bash disable=SC2154
# Runs the step whose root is the folder $1.
# shellcheck source=/dev/null
. enter/job.sh
[ ${#audited[@]} -eq 0 ] || exit 0
cd "$1" || exit
JOBS=${cores:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN 2>/dev/null || echo 1)}
JOBS=$JOBS "$BASH" step/launch.sh || exit
# The worker must be able to read what it collects.
for name in ${outputs[@]+"${outputs[@]}"}; do
  # Some workers fail on a link. A file in its place is refused by name.
  [ ! -L "$name" ] || { rm "$name" && : >"$name"; }
  chmod -R u+rX "$name" 2>/dev/null
done
exit 0
