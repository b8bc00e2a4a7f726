#!/usr/bin/env bash
# serve.sh FOLDER PORT WORKERS [OPTION...]: a Remote Execution server on a loopback port.
# It gets namespaces of its own, so that its steps and mounts end with this process.
set -euo pipefail
tools=$(cd "$(dirname "$0")/../.." && pwd)/target/tools/remote
if [ ! -x "$tools/buildbox-casd" ]; then
  echo "buildbox-casd is missing; ci/setup.sh installs it" >&2
  exit 1
fi
folder=$1 port=$2 workers=$3
shift 3
user=()
[ "$(id -u)" -eq 0 ] || user=(--map-root-user)
mkdir -p "$folder/tmp"
PATH=$tools:$PATH TMPDIR=$folder/tmp exec unshare "${user[@]}" --mount-proc --pid --kill-child \
  buildbox-casd --bind="127.0.0.1:$port" --buildbox-run="$tools/buildbox-run" --jobs="$workers" \
  --reserved=100M "$@" "$folder/data"
