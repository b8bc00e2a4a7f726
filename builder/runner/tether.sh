# shellcheck shell=bash
# Runs a command that cannot outlive builder. Builder holds the other end of standard input,
# and the system closes it however builder ends; the whole process group is killed then.
exec 3<&0 </dev/null
( (
  read -r _ <&3
  kill -KILL 0
) >/dev/null 2>&1 &)
exec "$BASH" "$@" 3<&-
