# shellcheck shell=bash
# Runs bash with the arguments after the first, so that it cannot outlive builder. Builder holds the
# other end of standard input, and the whole process group is killed when that closes, or after
# a silence of $1 seconds. Standard output takes messages to builder, and standard error is the log.
silence=$1
shift
exec 3<&0 4>&1 </dev/null >&2

if mkdir slots && mkfifo slots/requests; then
  (while read -r id name; do
    {
      echo "take $id $name"
      read -r _
      echo "free $id"
    } <"slots/$id.hold" &
  done <>slots/requests >&4 2>/dev/null &)
fi
( (
  while read -r ${silence:+-t "$silence"} id <&3; do
    [ -z "$id" ] || echo 1<>"slots/$id.grant"
  done
  kill -KILL 0
) >/dev/null 2>&1 4>&- &)

echo started >&4
exec "$BASH" "$@" 3<&- 4>&-
