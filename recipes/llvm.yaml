# LLVM 19, from upstream's tarball as Debian ships it: lld, and with options clang, libLLVM and the runtimes.
schema: 1
name: llvm
version: "19.1.7"
source:
  debian: llvm-toolchain-19
  paths: [clang, cmake, compiler-rt, libcxx, libcxxabi, libunwind, lld, llvm, offload, openmp, runtimes, third-party]
  exclude: [clang/docs, clang/test, clang/www, compiler-rt/test, libcxx/test, lld/test, llvm/docs, llvm/test]
image: {from: llvm, packages: [python3, zlib1g-dev]}

inputs:
  links: {path: llvm}
  # Real programs' objects, from Debian's static libraries.
  llvm: {deb: llvm-14-dev, subdir: usr/lib/llvm-14/lib, paths: ["libLLVM*.a"]}
  rust: {deb: libstd-rust-dev, paths: ["usr/lib/rustlib/*/lib/*.rlib"]}
  libstdcxx: {deb: libstdc++6-12-dbg, paths: ["usr/lib/*/debug/libstdc++.a"]}
  perl: {deb: libperl-dev, paths: ["usr/lib/*/libperl.a"]}
  # Never trained on.
  clang: {deb: libclang-14-dev, subdir: usr/lib/llvm-14/lib, paths: ["libclang*.a"]}
  python: {deb: libpython3.11-dbg, paths: ["usr/lib/python3.11/config-*/libpython3.11d.a"]}

build:
  cmake:
    dir: llvm
    targets: [install-distribution]
    defines:
      LLVM_ENABLE_PROJECTS: {lld: true}
      LLVM_DISTRIBUTION_COMPONENTS: {lld: true}
      LLVM_TARGETS_TO_BUILD: {AArch64: true, X86: true}
      LLVM_ENABLE_LTO: Thin
      LLVM_PARALLEL_LINK_JOBS: 1
      LLVM_ENABLE_ZLIB: FORCE_ON
      LLVM_APPEND_VC_REV: false
      LLVM_INCLUDE_BENCHMARKS: false
      LLVM_INCLUDE_DOCS: false
      LLVM_INCLUDE_EXAMPLES: false
      LLVM_INCLUDE_TESTS: false

train:
  - &library {name: library, inputs: [links, llvm], run: 'bash "$INPUTS/links/train.sh" library'}
  - &debug {name: debug, inputs: [links, rust, libstdcxx], run: 'bash "$INPUTS/links/train.sh" debug'}
  - &program {name: program, inputs: [links, llvm, perl], run: 'bash "$INPUTS/links/train.sh" program'}

benchmark:
  - {name: clang-library, inputs: [links, clang], run: 'bash "$INPUTS/links/bench.sh" clang-library'}
  - {name: clang-folded, inputs: [links, clang], run: 'bash "$INPUTS/links/bench.sh" clang-folded'}
  - {name: python-debug, inputs: [links, python], run: 'bash "$INPUTS/links/bench.sh" python-debug'}
compare: {budget: 5m}

test:
  - {name: tools, inputs: [links], run: 'bash "$INPUTS/links/test.sh"'}

optimize:
  pgo: true
  # Those of them that the options install.
  bolt: ["{bin/lld,bin/clang-19,lib/libLLVM.so.19.1}"]

require: {speedup: 1.10}

options:
  # Minutes in place of hours: only lld's ELF linker is compiled, and it needs Debian's libllvm19.
  standalone:
    set:
      source: {patches: [llvm-patches/elf-only.patch]}
      image: {from: llvm, packages: [llvm-19-dev, python3, zlib1g-dev, libzstd-dev]}
      build:
        cmake:
          dir: lld
          targets: [install-lld]
          defines: {LLVM_DIR: /usr/lib/llvm-19/lib/cmake/llvm}
      # Outside LLVM's own build it is installed as a copy of bin/lld, and not as a link.
      optimize: {bolt: [bin/ld.lld]}
      # The time in that library gains nothing.
      require: {speedup: 1.03}
  clang:
    set:
      build:
        cmake:
          dir: llvm
          defines:
            LLVM_ENABLE_PROJECTS: {clang: true}
            LLVM_DISTRIBUTION_COMPONENTS: {clang: true, clang-resource-headers: true}
      train:
        - *library
        - *debug
        - *program
        - {name: compile, inputs: [links], run: 'bash "$INPUTS/links/compile.sh" "$SRC"'}
  # The tools link against it, so their training is its own.
  libllvm:
    set:
      build:
        cmake:
          dir: llvm
          defines:
            LLVM_LINK_LLVM_DYLIB: true
            LLVM_DISTRIBUTION_COMPONENTS: {LLVM: true}
  # LLVM compiles each of the rest with the clang that it has just built.
  runtimes:
    implies: [clang]
    set:
      build:
        cmake:
          defines:
            LLVM_ENABLE_RUNTIMES: {compiler-rt: true, libcxx: true, libcxxabi: true, libunwind: true}
            LLVM_DISTRIBUTION_COMPONENTS: {builtins: true, runtimes: true}
  openmp:
    implies: [clang]
    set:
      build:
        cmake:
          defines:
            LLVM_ENABLE_RUNTIMES: {openmp: true}
            LLVM_DISTRIBUTION_COMPONENTS: {runtimes: true}
  offload:
    implies: [openmp]
    set:
      build:
        cmake:
          defines:
            LLVM_ENABLE_RUNTIMES: {offload: true}
            LLVM_TARGETS_TO_BUILD: {AMDGPU: true, NVPTX: true}
