# shellcheck shell=bash disable=SC2154
# Starts a step on a worker. The image is the input root, and this starts in its folder `builder`.
# The image's own bubblewrap gives the step the sandbox that it has locally. Where that cannot
# start, the worker itself must have made the input root the root.
exec 2>&1 </dev/null
# shellcheck source=/dev/null
. enter/job.sh

box=(${loader[@]+"${loader[@]}"} ../usr/bin/bwrap --unshare-user --unshare-net --unshare-ipc
  --unshare-uts --die-with-parent --new-session --cap-drop ALL --uid 1000 --gid 1000
  --hostname builder --ro-bind .. / --bind . /builder --bind tmp /tmp --dev /dev --chdir /builder)
guards=()
clean=(env -i "PATH=$PATH")
if "${box[@]}" --unshare-pid --proc /proc bash -c '' 2>/dev/null; then
  box+=(--unshare-pid --proc /proc)
elif complaint=$("${box[@]}" --bind /proc /proc bash -c '' 2>&1); then
  # Inside a container, the kernel allows no second /proc.
  box+=(--bind /proc /proc)
elif [ /builder/enter -ef enter ]; then
  box=()
  # This root user may change no file's owner.
  [ "$UID" != 0 ] || clean+=(TAR_OPTIONS=--no-same-owner)
else
  printf 'builder: unfit\n%s\n' "$complaint"
  exit 1
fi
if [ ${#box[@]} -gt 0 ]; then
  for name in ${read_only[@]+"${read_only[@]}"}; do
    guards+=(--ro-bind "$name" "/builder/$name")
  done
fi

${box[@]+"${box[@]}"} bash enter/stage.sh . || exit
${box[@]+"${box[@]}"} ${guards[@]+"${guards[@]}"} "${clean[@]}" bash enter/start.sh .
