# Clang, lld and BOLT 22, with the tools that build scripts expect.
release: bookworm
packages:
  # The shell and its tools. Debian's packages take these for granted and do not depend on them.
  - base-files
  - bash
  - coreutils
  - dash
  - debianutils
  - diffutils
  - findutils
  - grep
  - gzip
  - libc-bin
  - mawk
  - patch
  - sed
  - tar
  - xz-utils
  # The sandbox, for machines that have none installed.
  - bubblewrap
  - cmake
  - make
  - ninja-build
  - bolt-22
  - clang-22
  - libclang-rt-22-dev
  - lld-22
  - llvm-22
# Needed only to install packages, or to build 32-bit and Objective-C programs.
without: [debconf, dpkg, init-system-helpers, lib32stdc++6, libc6-i386, libobjc-12-dev]
remove: [/usr/share/doc, /usr/share/info, /usr/share/locale, /usr/share/man]
path: [/usr/lib/llvm-22/bin]
links:
  /usr/bin/awk: /usr/bin/mawk
  /usr/bin/c++: /usr/lib/llvm-22/bin/clang++
  /usr/bin/cc: /usr/lib/llvm-22/bin/clang
  /usr/bin/sh: /usr/bin/dash
