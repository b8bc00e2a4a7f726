# shellcheck shell=bash
# The first process of a container. It waits until builder has put the step in place, runs bash with
# its arguments there, and stays for the outputs to be fetched. Whenever builder lets go of standard
# input, it ends, and the engine removes the container.
read -r jobs || exit
cd /builder || exit
exec 3>&2 2>/dev/null
set -m
env -i PATH="$PATH" JOBS="$jobs" "$BASH" "$@" <&0 2>&3 3>&- &
wait $!
status=$?
kill -KILL -1
# Podman would follow an output that has become a link. A file in its place is refused by name.
for name in *; do
  [ ! -L "$name" ] || { rm "./$name" && : >"$name"; }
done
echo "status $status"
while read -r _; do :; done
