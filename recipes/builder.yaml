# Our own release, from the last commit of the checkout that this file lies in:
#   builder build recipes/builder.yaml
# It has no PGO, because builder's time goes to the kernel, to SHA-256 and to xz.
schema: 1
name: builder
version: "0.1.0"
source: {git: .., rev: HEAD, paths: [Cargo.toml, Cargo.lock, builder, images, recipes, tests/main.rs]}
image: rust

build:
  cargo: {bins: [builder]}

test:
  - {name: version, run: '[ "$(builder --version)" = "builder 0.1.0" ]'}
  # It builds nothing, because a step can start no runner of its own.
  - name: commands
    run: |
      builder inspect "$PREFIX/bin/builder" | grep libc.so.6
      builder check lua

require:
  glibc: "2.36"
  libraries: [libc.so.6, libm.so.6, libgcc_s.so.1, "ld-linux-*"]
