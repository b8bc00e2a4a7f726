#!/usr/bin/env bash
# Prints what PGO and BOLT add to the plain Lua, and our Lua's speed and size beside a stock build's.
# Arguments go to `builder compare`. BUILDER names the binary; without it, the release build is used.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
if [ -z "${BUILDER:-}" ]; then
  cargo build --release --locked --manifest-path "$root/Cargo.toml"
  BUILDER=$root/target/release/builder
fi
[ $# -gt 0 ] || set -- --budget 2m
# GNU strip damages what BOLT wrote.
strip=$(command -v llvm-strip-22 || command -v llvm-strip) || {
  echo "llvm-strip is missing; ci/setup.sh installs it" >&2
  exit 1
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$root/ci/lua/stock.yaml" .
"$BUILDER" build stock.yaml >/dev/null
"$BUILDER" build lua --target host --set 'benchmark=[]' >/dev/null
for name in stock lua; do
  mkdir "$name.d"
  tar -xf dist/"$name"-*-gnu.tar.xz -C "$name.d" --strip-components 1
  "$strip" "$name.d/bin/lua" -o "$name.stripped"
done
mv stock.d stock

"$BUILDER" compare lua --target host "$@"
"$BUILDER" compare lua --target host --against stock "$@"

echo "Outside the sandbox, stripped:"
for program in "$root"/recipes/lua/bench/*.lua; do
  cmp <(./stock.stripped "$program") <(./lua.stripped "$program")
done
echo "  every benchmark prints what the stock build prints"
stat -c %s stock.stripped lua.stripped | paste -s |
  awk '{ printf "  stock %d bytes, ours %d bytes: %.2f times the size\n", $1, $2, $2 / $1 }'
