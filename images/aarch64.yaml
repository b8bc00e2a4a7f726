# The `llvm` image, with Debian's arm64 C and C++ libraries, and qemu to run what they make.
from: llvm
packages:
  - libc6-dev:arm64
  - libstdc++-12-dev:arm64
  - qemu-user
bare-packages:
  - libclang-rt-22-dev:arm64
