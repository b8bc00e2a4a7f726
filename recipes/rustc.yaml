# The Rust toolchain, from Debian's copy of its source. docs/rustc.md says how to make it your own.
schema: 1
name: rust
version: "1.96.0"
source: {deb: rust-web-src, subdir: usr/src/rustc-1.96.0}
image:
  from: rust
  packages:
    - llvm-22-dev
    - libjemalloc-dev
    - patchelf
    - python3
    # What Cargo links with.
    - libcurl4-openssl-dev
    - libsqlite3-dev
    - libssl-dev
    - zlib1g-dev

inputs:
  # Stands for your own workspace, and `workspace-later` for a later revision of it.
  workspace: {crate: ripgrep, version: "14.1.0"}
  workspace-later: {crate: ripgrep, version: "14.1.1"}
  # Kinds of code that it lacks: async, macros, heavy use of traits.
  tokio: {crate: tokio, version: "1.47.1"}
  syn: {crate: syn, version: "2.0.101"}
  diesel: {crate: diesel, version: "2.2.10"}
  # Never trained on.
  rayon: {crate: rayon, version: "1.11.0"}
  itertools: {crate: itertools, version: "0.14.0"}
  nom: {crate: nom, version: "8.0.0"}
  semver: {crate: semver, version: "1.0.27"}
  checks: {path: rustc}

build:
  rustc: {}

train:
  - {name: workspace, cargo: {input: workspace, modes: [check, debug]}}
  - {name: workspace-rest, cargo: {input: workspace, modes: [release, incremental]}, pgo-only: true}
  - {name: tokio, cargo: {input: tokio, modes: [check, debug], features: [full]}}
  - {name: syn, cargo: {input: syn, modes: [check, incremental], features: [full, visit]}}
  - {name: diesel, cargo: {input: diesel, modes: [check]}, pgo-only: true}

benchmark:
  - {name: workspace, cargo: {input: workspace-later, modes: [check, debug]}}
  - {name: rayon, cargo: {input: rayon, modes: [check, debug]}}
  - {name: itertools, cargo: {input: itertools, modes: [check, debug]}}
  - {name: nom, cargo: {input: nom, modes: [check, debug]}}
compare: {budget: 20m}

test:
  - {name: tools, run: 'bash "$INPUTS/checks/tools.sh"'}
  - {name: semver, cargo: {input: semver, modes: [debug, release]}}
  - {name: workspace, cargo: {input: workspace-later, modes: [debug]}}

optimize:
  pgo: true
  bolt: [lib/librustc_driver-*.so]
  # As in the official release: rustc compares no functions' addresses.
  bolt-flags: [--icf=all]

dist: {format: rustup}

# Both need a source with LLVM in it: a git checkout or a release tarball.
options:
  openmp:
    set:
      build: {rustc: {llvm: tree, config: {llvm: {clang: true, build-config: {LLVM_ENABLE_RUNTIMES: openmp}}}}}
  offload:
    implies: [openmp]
    set:
      build: {rustc: {config: {llvm: {offload: true}}}}
