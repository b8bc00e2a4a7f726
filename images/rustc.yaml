# The `rust` image, with what `build.rustc` needs to build a Rust toolchain.
from: rust
packages:
  - libjemalloc-dev
  - llvm-22-dev
  - patchelf
  # Configures the OpenSSL that Cargo brings.
  - perl
  - python3
  # What Cargo links with in a tree that lacks its own copies.
  - libcurl4-openssl-dev
  - libsqlite3-dev
  - libssl-dev
  - zlib1g-dev
