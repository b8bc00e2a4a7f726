#!/usr/bin/env bash
# servers.sh NAME ADDRESS MORE: runs one server with its data in the current folder, until standard
# input closes. It first enters namespaces of its own, where no service of the system can be seen.
set -euo pipefail
name=$1 address=$2 more=$3
programs=$(dirname "$0")/../target/tools/servers/usr
PATH=$programs/sbin:$programs/bin:/usr/sbin:/usr/bin:/sbin:/bin

if [ $$ -ne 1 ]; then
  case $name in
  docker | podman)
    root=()
    [ "$UID" -eq 0 ] || root=(sudo -n)
    exec "${root[@]}" unshare --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"
    ;;
  sshd)
    # As an ordinary user, sshd needs no account of its own. That host has no LLVM.
    mkdir home var-tmp
    echo "tester:x:1000:1000::$PWD/home:/bin/bash" >passwd
    hidden=()
    for llvm in /usr/lib/llvm-*; do hidden+=(--tmpfs "$llvm"); done
    exec bwrap --dev-bind / / --unshare-user --uid 1000 --gid 1000 --unshare-pid --as-pid-1 --proc /proc \
      --die-with-parent --ro-bind passwd /etc/passwd --bind var-tmp /var/tmp "${hidden[@]}" bash "$0" "$@"
    ;;
  *) exec bwrap --dev-bind / / --unshare-pid --as-pid-1 --proc /proc --die-with-parent bash "$0" "$@" ;;
  esac
fi

case $name in
docker)
  mount -t tmpfs tmpfs /run
  echo "{\"deprecated-key-path\": \"$PWD/key.json\"}" >daemon.json
  dockerd --config-file daemon.json --host "$address" --group "${SUDO_GID:-0}" --pidfile "$PWD/pid" \
    --data-root "$PWD/data" --exec-root /run/docker --iptables=false --ip-forward=false --ip-masq=false --bridge=none &
  ;;
podman)
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /dev/shm
  podman --root "$PWD/data" --runroot /run/podman --network-config-dir "$PWD/networks" --runtime "$(command -v runc)" \
    --cgroup-manager cgroupfs --events-backend file system service --time 0 "$address" &
  until chown "${SUDO_UID:-0}" socket 2>/dev/null || ! kill -0 $!; do sleep 0.05; done
  ;;
sshd)
  ssh-keygen -qt ed25519 -N '' -f host-key
  ssh-keygen -qt ed25519 -N '' -f user-key
  echo "box $(cat host-key.pub)" >known_hosts
  echo 'printf "Welcome, with no line end"' >home/.bashrc
  printf '%s\n' 'Host box' 'HostName 127.0.0.1' "Port ${address##*:}" 'User tester' 'HostKeyAlias box' \
    "IdentityFile $PWD/user-key" 'IdentitiesOnly yes' 'IdentityAgent none' "UserKnownHostsFile $PWD/known_hosts" \
    'GlobalKnownHostsFile /dev/null' 'KexAlgorithms curve25519-sha256' >ssh_config
  "$(command -v sshd)" -D -e -f /dev/null -h "$PWD/host-key" -o "ListenAddress $address" -o 'PidFile none' \
    -o "AuthorizedKeysFile $PWD/user-key.pub" -o 'StrictModes no' -o 'PasswordAuthentication no' &
  ;;
registry)
  printf '%s\n' 'version: 0.1' "http: {addr: '$address'}" "storage: {filesystem: {rootdirectory: '$PWD/data'}}" "$more" >config.yml
  docker-registry serve config.yml &
  ;;
esac

cat <&0 >/dev/null &
wait -n
exec 2>/dev/null
# Only the processes of this namespace.
kill -KILL -1 || true
# An engine's files belong to root, and may lie under its mounts.
umount --recursive --lazy data data/* || true
rm -rf data
