# The `llvm` image, with a Rust that is built on the same LLVM: one profile serves Rust and C.
from: llvm
packages:
  - cargo-web
  - rustc-web
  # Crates find system libraries with it.
  - pkgconf
