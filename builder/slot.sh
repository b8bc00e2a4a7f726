#!/usr/bin/env bash
# `slot NAME -- CMD…` and `builder slot NAME -- CMD…` inside a step. It asks builder for a place
# through the pipes that runner/supervisor.sh serves.
if [ "${0##*/}" = builder ]; then
  if [ "${1:-}" = slot ]; then shift; else set --; fi
fi
name=${1:-}
if [ $# -lt 3 ] || [ "$2" != -- ] || [[ $name = *[[:space:]]* || -z $name ]]; then
  echo "usage in a step: builder slot NAME -- COMMAND [ARGUMENT]..." >&2
  exit 2
fi
shift 2

# By its own path, because test runners often clear the environment.
desk=${0%/*}/../../slots
if [[ " ${BUILDER_SLOTS:-} " = *" $name "* || ! -p $desk/requests ]]; then
  exec "$@"
fi
id=$$-$RANDOM
mkfifo "$desk/$id.hold" "$desk/$id.grant" || exit
exec 8<>"$desk/$id.grant"
echo "$id $name" >"$desk/requests"
# The place is free once this closes, however this process ends.
exec 9>"$desk/$id.hold"
read -r _ <&8
rm -f "$desk/$id.hold" "$desk/$id.grant"
BUILDER_SLOTS="${BUILDER_SLOTS:-} $name" "$@" 8<&- 9>&-
exit
