#!/usr/bin/env bash
# Fetches other people's binaries of each format, and an old glibc, from conda-forge into target/tools/foreign.
set -euo pipefail
folder=$(cd "$(dirname "$0")/../.." && pwd)/target/tools/foreign

fetch() {
  local platform=$1
  [ "$(cat "$folder/$platform/.fetched" 2>/dev/null)" != "$*" ] || return 0
  command -v micromamba >/dev/null || {
    echo "the tests of platform rules need micromamba, to fetch conda-forge's packages; please install it" >&2
    exit 1
  }
  rm -rf "${folder:?}/$platform"
  micromamba create -qy --no-deps --override-channels -c conda-forge --platform "$platform" -p "$folder/$platform" "${@:2}"
  echo "$*" >"$folder/$platform/.fetched"
}
fetch linux-64 sysroot_linux-64=2.17 kernel-headers_linux-64=3.10.0 libzlib zlib zstd
fetch osx-64 libzlib zlib
fetch osx-arm64 libzlib zlib zstd
fetch win-64 libzlib zlib zstd ucrt vc14_runtime
