#!/usr/bin/env bash
# The servers that the runners' tests start, and static shells for a Nix image. Installing their packages would enable system services
# and could displace another Docker, so they are only unpacked.
set -euo pipefail
tools=$(cd "$(dirname "$0")/../.." && pwd)/target/tools
mkdir -p "$tools"

if [ ! -d "$tools/servers" ]; then
  fresh=$(mktemp -d "$tools/servers.XXXXXX")
  trap 'rm -rf "$fresh"' EXIT
  (cd "$fresh" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" \
    bash-static busybox-static containerd docker.io docker-registry openssh-server podman runc)
  for package in "$fresh"/*.deb; do
    dpkg-deb -x "$package" "$fresh/root"
  done
  mv "$fresh/root" "$tools/servers"
fi

if [ ! -x "$tools/actionlint/bin/actionlint" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "error: the tests take actionlint from conda-forge, and micromamba is not on the PATH" >&2
    exit 1
  fi
  micromamba create -qy -p "$tools/actionlint" -c conda-forge actionlint
fi
