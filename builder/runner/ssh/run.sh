# shellcheck shell=bash disable=SC2154
# Runs the step that is laid out, and sends its outputs after the status.
# Builder sets `supervisor`, `outputs`, `scratch` and `keep`.
if [ -n "$scratch" ]; then
  scratch=$base/scratch/$scratch
  mkdir -p "$scratch" && touch "$scratch" && ln -s "$scratch" scratch || exit
fi

# A process group of its own, for the supervisor to kill.
set -m
"${clean[@]}" "$BASH" "${supervisor[@]}" <&0 2>&3 3>&- &
set +m
wait $! 2>/dev/null
status=$?
kill -KILL -- -$! 2>/dev/null
exec 2>&3
echo "status $status"
[ $status -eq 0 ] || exit 0

if [ ${#outputs[@]} -gt 0 ]; then
  for output in "${outputs[@]}"; do
    [ -L "$output" ] || chmod -R u+rwX "./$output"
  done
  # The variable keeps macOS from adding files for extended attributes.
  COPYFILE_DISABLE=1 tar -cf - -- "${outputs[@]}" || exit
  [ -z "$keep" ] || { mkdir "$base/tmp/$transfer/made" && mv -- "${outputs[@]}" "$base/tmp/$transfer/made"; }
fi
[ -z "$scratch" ] || remove "$scratch"
exit 0
