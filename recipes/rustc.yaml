# The Rust toolchain, from Debian's copy of its source. docs/rustc.md says how to make it your own.
schema: 1
name: rust
version: "1.96.0"
source:
  debian: rustc-web
  release: trixie
  # Debian has pruned `vendor`. Without it, the crates are those of upstream's lock files.
  exclude: [vendor, src/tools/rustc-perf]
image: rustc

inputs:
  # The release to beat. Its libLLVM is optimised already, and it compiles faster than Debian's Rust.
  official: {rust: "1.96.0", components: [clippy]}
  # Stands for your own workspace, and `workspace-later` for a later revision of it.
  workspace: {crate: ripgrep, version: "14.1.0"}
  workspace-later: {crate: ripgrep, version: "14.1.1"}
  # Kinds of code that it lacks. A compiler trained on one workspace is slower on everything else.
  tokio: {crate: tokio, version: "1.47.1"}
  futures: {crate: futures-util, version: "0.3.32"}
  syn: {crate: syn, version: "2.0.101"}
  serde: {crate: serde_core, version: "1.0.228"}
  diesel: {crate: diesel, version: "2.2.10"}
  petgraph: {crate: petgraph, version: "0.8.3"}
  ndarray: {crate: ndarray, version: "0.16.1"}
  nalgebra: {crate: nalgebra, version: "0.34.1"}
  hashbrown: {crate: hashbrown, version: "0.16.0"}
  clap: {crate: clap_builder, version: "4.5.48"}
  gimli: {crate: gimli, version: "0.32.3"}
  # Never trained on.
  rayon: {crate: rayon, version: "1.11.0"}
  itertools: {crate: itertools, version: "0.14.0"}
  nom: {crate: nom, version: "8.0.0"}
  semver: {crate: semver, version: "1.0.27"}
  checks: {path: rustc}

build:
  rustc:
    llvm: official
    stage0: official

train:
  - {name: workspace, cargo: {input: workspace, modes: [check, debug]}}
  - {name: workspace-rest, cargo: {input: workspace, modes: [release, incremental, fresh, clippy, doc]}, pgo-only: true}
  - {name: tokio, cargo: {input: tokio, modes: [check], features: [full]}}
  - {name: tokio-tools, cargo: {input: tokio, modes: [clippy, doc], features: [full]}, pgo-only: true}
  - {name: futures, cargo: {input: futures, modes: [clippy, debug]}, pgo-only: true}
  - {name: syn, cargo: {input: syn, modes: [check, incremental], features: [full, visit]}}
  - {name: serde, cargo: {input: serde, modes: [check]}}
  - {name: diesel, cargo: {input: diesel, modes: [check]}, pgo-only: true}
  - {name: petgraph, cargo: {input: petgraph, modes: [check]}}
  - {name: ndarray, cargo: {input: ndarray, modes: [check]}}
  - {name: nalgebra, cargo: {input: nalgebra, modes: [check]}, pgo-only: true}
  - {name: hashbrown, cargo: {input: hashbrown, modes: [clippy, debug]}, pgo-only: true}
  - {name: clap, cargo: {input: clap, modes: [check, clippy, debug, doc]}, pgo-only: true}
  - {name: gimli, cargo: {input: gimli, modes: [check, clippy, debug]}, pgo-only: true}

benchmark:
  - {name: workspace, cargo: {input: workspace-later, modes: [check, clippy, debug, release, incremental, doc, fresh]}}
  - {name: rayon, cargo: {input: rayon, modes: [check]}, secondary: true}
  - {name: itertools, cargo: {input: itertools, modes: [check]}, secondary: true}
  - {name: nom, cargo: {input: nom, modes: [check]}, secondary: true}
compare: {against: official, budget: 5m}

test:
  - {name: tools, run: 'bash "$INPUTS/checks/tools.sh"'}
  - {name: files, run: 'bash "$INPUTS/checks/files.sh"'}
  - {name: semver, cargo: {input: semver, modes: [debug, release]}}
  - {name: workspace, cargo: {input: workspace-later, modes: [debug]}}

optimize:
  pgo: true
  bolt: [lib/librustc_driver-*.so]

dist: {format: rustup}

# Both need a git checkout with src/llvm-project. Release tarballs lack these parts of LLVM.
options:
  openmp:
    set:
      build: {rustc: {llvm: tree, config: {llvm: {clang: true, build-config: {LLVM_ENABLE_RUNTIMES: openmp}}}}}
  offload:
    implies: [openmp]
    set:
      build: {rustc: {config: {llvm: {offload: true}}}}
