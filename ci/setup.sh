#!/usr/bin/env bash
# Installs what the tests need beside Rust, on Debian or a system like it. Repeating it is quick.
set -euo pipefail
cd "$(dirname "$0")"

missing=()
while read -r package; do
  if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
    missing+=("$package")
  fi
done < <(sed 's/#.*//' packages/*.txt | grep -oE '\S+' | sort -u)

if [ ${#missing[@]} -gt 0 ]; then
  root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" -eq 0 ] || root=(sudo "${root[@]}")
  # One broken third-party source must not stop the install; a missing index fails it anyway.
  "${root[@]}" apt-get update -q || true
  "${root[@]}" apt-get install -qy --no-install-recommends "${missing[@]}"
fi

cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy

shopt -s nullglob
for script in packages/*.sh; do
  bash "$script"
done
