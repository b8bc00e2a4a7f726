# shellcheck shell=bash disable=SC2154
# Holds a laid-out step for a second connection, which has the terminal and runs the file written here.
{
  printf 'cd %q && exec ' "$root"
  printf '%q ' "${clean[@]}"
  # shellcheck disable=SC2016
  printf 'TERM="$TERM" %q %s\n' "$BASH" "$shell"
} >shell.sh
echo end
read -r _
exit 0
