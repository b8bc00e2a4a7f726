# LLVM 22, from upstream's tarball as Debian ships it: clang, lld, compiler-rt and the tools that builds need.
schema: 1
name: llvm
version: "22.1.8"
source:
  debian: llvm-toolchain-22
  release: trixie
  paths: [clang, cmake, compiler-rt, libc, libcxx, libcxxabi, libunwind, lld, llvm, offload, openmp, runtimes, third-party]
  exclude: [clang/docs, clang/test, compiler-rt/test, libc/test, libcxx/test, lld/test, llvm/docs, llvm/test]
image: {from: llvm, packages: [libffi-dev, libzstd-dev, llvm-22-dev, llvm-22-tools, python3, zlib1g-dev]}

inputs:
  # The toolchain to beat.
  debian: {recipe: llvm-debian/debian.yaml}
  links: {path: llvm}
  # Real programs' objects, from Debian's static libraries.
  llvm: {deb: llvm-14-dev, subdir: usr/lib/llvm-14/lib, paths: ["libLLVM*.a"]}
  rust: {deb: libstd-rust-dev, paths: ["usr/lib/rustlib/*/lib/*.rlib"]}
  libstdcxx: {deb: libstdc++6-12-dbg, paths: ["usr/lib/*/debug/libstdc++.a"]}
  perl: {deb: libperl-dev, paths: ["usr/lib/*/libperl.a"]}
  zstd: {debian: libzstd}
  googletest: {debian: googletest}
  fmt: {debian: fmtlib}
  # Never trained on.
  clang: {deb: libclang-14-dev, subdir: usr/lib/llvm-14/lib, paths: ["libclang*.a"]}
  python: {deb: libpython3.11-dbg, paths: ["usr/lib/python3.11/config-*/libpython3.11d.a"]}
  cmark: {debian: cmark}
  ninja: {debian: ninja-build}
  lit: {path: llvm-suites}
  suites:
    debian: llvm-toolchain-22
    release: trixie
    paths: ["llvm/utils/{dtlto,lit}", lld/test, clang/test]

build:
  allocator: mimalloc
  cmake:
    dir: llvm
    targets: [install-distribution]
    defines:
      LLVM_ENABLE_PROJECTS: {lld: true}
      LLVM_DISTRIBUTION_COMPONENTS:
        {lld: true, llvm-ar: true, llvm-ranlib: true, llvm-profdata: true, llvm-cov: true, llvm-symbolizer: true}
      LLVM_TARGETS_TO_BUILD: {AArch64: true, ARM: true, WebAssembly: true, X86: true}
      LLVM_ENABLE_LTO: Thin
      LLVM_PARALLEL_LINK_JOBS: 1
      # A compiler starts once for every file, so it loads and relocates as little as it can.
      CMAKE_EXE_LINKER_FLAGS_RELEASE: -no-pie
      LLVM_STATIC_LINK_CXX_STDLIB: true
      LLVM_ENABLE_PLUGINS: false
      LLVM_ENABLE_LIBEDIT: false
      LLVM_ENABLE_LIBXML2: false
      LLVM_ENABLE_Z3_SOLVER: false
      LLVM_ENABLE_ZLIB: FORCE_ON
      LLVM_ENABLE_ZSTD: FORCE_ON
      LLVM_USE_STATIC_ZSTD: true
      LLVM_APPEND_VC_REV: false
      LLVM_INCLUDE_BENCHMARKS: false
      LLVM_INCLUDE_DOCS: false
      LLVM_INCLUDE_EXAMPLES: false
      LLVM_INCLUDE_TESTS: false

train:
  - &library {name: library, inputs: [links, llvm], run: 'bash "$INPUTS/links/train.sh" library'}
  - &debug {name: debug, inputs: [links, rust, libstdcxx], run: 'bash "$INPUTS/links/train.sh" debug'}
  - &program {name: program, inputs: [links, llvm, perl], run: 'bash "$INPUTS/links/train.sh" program'}
  - &thin-lto {name: thin-lto, cmake: {input: zstd, dir: build/cmake, targets: [zstd], modes: [thin-lto]}}
benchmark: &time-links
  - &clang-library {name: clang-library, inputs: [links, clang], run: 'bash "$INPUTS/links/bench.sh" clang-library'}
  - &clang-folded {name: clang-folded, inputs: [links, clang], run: 'bash "$INPUTS/links/bench.sh" clang-folded'}
  - &python-debug {name: python-debug, inputs: [links, python], run: 'bash "$INPUTS/links/bench.sh" python-debug'}
test:
  - &tools {name: tools, inputs: [links], run: 'bash "$INPUTS/links/test.sh"'}
  - &lld-suite {name: lld-suite, inputs: [lit, suites], run: 'bash "$INPUTS/lit/lit.sh" "$INPUTS/suites" lld ELF'}
compare: {against: debian, budget: 5m}

optimize:
  pgo: true
  # Those of them that the options install.
  bolt: ["{bin/lld,bin/clang-22,lib/libLLVM.so.22.1}"]

require: {speedup: 1.10}

options:
  # `--set clang=false` leaves lld and the tools.
  clang:
    default: true
    set:
      build:
        cmake:
          defines:
            LLVM_ENABLE_PROJECTS: {clang: true}
            # LLVM compiles runtimes with the clang that it has just built.
            LLVM_ENABLE_RUNTIMES: {compiler-rt: true}
            LLVM_DISTRIBUTION_COMPONENTS: {clang: true, clang-resource-headers: true, builtins: true, runtimes: true}
            CLANG_PLUGIN_SUPPORT: false
      train:
        - *library
        - *debug
        - *program
        - *thin-lto
        - {name: zstd, cmake: {input: zstd, dir: build/cmake, targets: [zstd]}, pgo-only: true}
        - {name: googletest, cmake: {input: googletest}}
        - {name: fmt, cmake: {input: fmt, defines: {CMAKE_CXX_STANDARD: 20, FMT_TEST: false}}}
        - {name: compile, inputs: [links], run: 'bash "$INPUTS/links/compile.sh" "$SRC"'}
      benchmark:
        - *clang-library
        - *clang-folded
        - *python-debug
        - {name: cmark, cmake: {input: cmark, modes: [debug, release, thin-lto]}}
        - {name: ninja, cmake: {input: ninja, targets: [ninja]}}
      test:
        - *tools
        - *lld-suite
        - &clang-suite {name: clang-suite, inputs: [lit, suites], run: 'bash "$INPUTS/lit/lit.sh" "$INPUTS/suites" clang Lexer Parser Sema SemaCXX SemaTemplate CodeGenCXX'}
        - &ninja {name: ninja, cmake: {input: ninja, modes: [release]}}
  # Minutes in place of hours: only lld's ELF linker is compiled, and it needs Debian's libllvm22.
  standalone:
    # Only so that it wins over that option's keys.
    implies: [clang]
    set:
      source: {patches: [llvm-patches/elf-only.patch]}
      build:
        cmake:
          dir: lld
          targets: [install-lld]
          defines: {LLVM_DIR: /usr/lib/llvm-22/lib/cmake/llvm, LLVM_STATIC_LINK_CXX_STDLIB: false}
      train: [*library, *debug, *program]
      benchmark: *time-links
      test: [*tools]
      # Outside LLVM's own build it is installed as a copy of bin/lld, and not as a link.
      optimize: {bolt: [bin/ld.lld]}
      # The time in that library gains nothing.
      require: {speedup: 1.03}
  # The tools link against it, so their training is its own.
  libllvm:
    set:
      build:
        cmake:
          dir: llvm
          defines:
            LLVM_LINK_LLVM_DYLIB: true
            CLANG_LINK_CLANG_DYLIB: false
            LLVM_STATIC_LINK_CXX_STDLIB: false
            LLVM_DISTRIBUTION_COMPONENTS: {LLVM: true}
  runtimes:
    implies: [clang]
    set:
      build: {cmake: {dir: llvm, defines: {LLVM_ENABLE_RUNTIMES: {libcxx: true, libcxxabi: true, libunwind: true}}}}
  openmp:
    implies: [clang]
    set:
      build: {cmake: {dir: llvm, defines: {LLVM_ENABLE_RUNTIMES: {openmp: true}}}}
      test:
        - *tools
        - *lld-suite
        - *clang-suite
        - *ninja
        - &openmp {name: openmp, inputs: [links], run: 'bash "$INPUTS/links/openmp.sh" threads'}
  offload:
    implies: [openmp]
    set:
      build:
        cmake:
          defines:
            LLVM_ENABLE_RUNTIMES: {offload: true}
            LLVM_TARGETS_TO_BUILD: {AMDGPU: true, NVPTX: true}
            LLVM_DISTRIBUTION_COMPONENTS: {clang-linker-wrapper: true, clang-nvlink-wrapper: true, llvm-offload-binary: true}
      test:
        - *tools
        - *lld-suite
        - *clang-suite
        - *ninja
        - *openmp
        - {name: offload, inputs: [links], run: 'bash "$INPUTS/links/openmp.sh" offload'}
