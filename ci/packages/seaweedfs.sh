#!/usr/bin/env bash
# Installs SeaweedFS from conda-forge: the S3 server of the tests.
set -euo pipefail
folder=$(cd "$(dirname "$0")/../.." && pwd)/target/tools/seaweedfs

[ -x "$folder/bin/weed" ] && exit
if ! command -v micromamba >/dev/null; then
  echo "error: the tests need SeaweedFS. Install micromamba, or put the program at $folder/bin/weed" >&2
  exit 1
fi
micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge seaweedfs
