#!/usr/bin/env bash
# Builds the compiler with this stage's flags. With $RUSTC_COMPONENTS, also builds everything
# else that a toolchain holds; other stages reuse that, since they export the same symbols.
set -euo pipefail
# shellcheck source=builder/plan/rustc/steps/tree.sh
. "$SCRIPTS/tree.sh"

llvm=$(llvm_bin)
configure "$STAGE0" "$llvm"
built=$BUILD/$TARGET/stage1
tools=$OUT/lib/rustlib/$TARGET/bin

if [[ $RUSTC_STAGE_FLAGS == *profile-generate* ]]; then
  major=$("$STAGE0/bin/rustc" -vV | sed -nE 's/^LLVM version: ([0-9]+).*/\1/p')
  [[ $(llvm-profdata --version) == *"version $major."* ]] ||
    fail "this compiler will write the profiles of LLVM $major, which the image's llvm-profdata cannot read"
fi

# Distributions cut jemalloc out of the tree, so on Linux the allocator is the image's.
if [ "$RUSTC_ALLOCATOR" != system ]; then
  case $RUSTC_ALLOCATOR in
    jemalloc) archive=$("$CC" -print-file-name=libjemalloc_pic.a) ;;
    *) archive=$("$CC" "-print-file-name=lib$RUSTC_ALLOCATOR.a") ;;
  esac
  [ -f "$archive" ] || fail "the image has no $archive: add lib$RUSTC_ALLOCATOR-dev to image.packages, or set build.rustc.allocator to system"
  export RUSTC_ALLOCATOR_LINK="-Wl,--whole-archive $archive -Wl,--no-whole-archive -lstdc++ -lm"
  if [ -n "$RUSTC_MALLOC_CONF" ]; then
    echo "const char *malloc_conf = \"$RUSTC_MALLOC_CONF\";" | "$CC" -fPIC -c -x c - -o "$SCRATCH/malloc_conf.o"
    RUSTC_ALLOCATOR_LINK+=" $SCRATCH/malloc_conf.o"
  fi
fi
# Bootstrap offers this only with an lld that it built itself.
[ "$RUSTC_LINKER" != lld ] || export CFG_DEFAULT_LINKER_SELF_CONTAINED_LLD_CC=1

wants() { [[ " $RUSTC_COMPONENTS " == *" $1 "* ]]; }
install_compiler() {
  mkdir -p "$OUT/bin" "$OUT/lib"
  cp "$built/bin/rustc" "$OUT/bin/"
  cp "$built"/lib/librustc_driver-* "$OUT/lib/"
}

if [ -z "${RUSTC_COMPONENTS:-}" ]; then
  x build --stage 1 compiler/rustc
  install_compiler
  exit
fi

# Bootstrap empties its sysroot whenever it starts, so each part is installed before the next.
x build --stage 1 library --target "$TARGET${RUSTC_STD_TARGETS:+,$RUSTC_STD_TARGETS}"
install_compiler
for target in "$TARGET" ${RUSTC_STD_TARGETS//,/ }; do
  mkdir -p "$OUT/lib/rustlib/$target"
  cp -RL "$built/lib/rustlib/$target/lib" "$OUT/lib/rustlib/$target/"
done

x build --stage 1 src/tools/rustdoc src/tools/rust-analyzer/crates/proc-macro-srv-cli
cp "$built/bin/rustdoc" "$OUT/bin/"
cp -R "$built/libexec" "$OUT/"

# tool COMPONENT PROGRAM...
tool() {
  wants "$1" || return 0
  x build --stage 1 "src/tools/$1"
  shift
  for program; do cp "$BUILD/$TARGET/stage1-tools-bin/$program" "$OUT/bin/"; done
}
tool rustfmt rustfmt cargo-fmt
tool clippy clippy-driver cargo-clippy
tool cargo cargo
tool rust-analyzer rust-analyzer

mkdir -p "$tools/gcc-ld" "$OUT/lib/rustlib/etc" "$OUT/share/doc/rust"
"$STAGE0/bin/rustc" --edition 2021 -O -C strip=symbols -C panic=abort -C "linker=$CC" \
  src/tools/lld-wrapper/src/main.rs -o "$tools/gcc-ld/ld.lld"
for name in ld64.lld lld-link wasm-ld; do cp "$tools/gcc-ld/ld.lld" "$tools/gcc-ld/$name"; done

cp src/etc/rust-{gdb,gdbgui,lldb} "$OUT/bin/"
cp src/etc/{gdb_*.py,lldb_lookup.py,lldb_providers.py,rust_types.py} "$OUT/lib/rustlib/etc/"
[ ! -f src/etc/lldb_commands ] || cp src/etc/lldb_commands "$OUT/lib/rustlib/etc/"
for notice in COPYRIGHT LICENSE-APACHE LICENSE-MIT; do
  [ ! -f "$notice" ] || cp "$notice" "$OUT/share/doc/rust/"
done

if wants rust-src; then
  mkdir -p "$OUT/lib/rustlib/src/rust"
  # rustup installs no links: those that lead nowhere are dropped, and the rest are followed.
  find -L library -type l -exec rm {} +
  cp -RL library "$OUT/lib/rustlib/src/rust/"
fi

if [ -f "$SCRIPTS/check.sh" ]; then
  export -f x
  bash -e -o pipefail "$SCRIPTS/check.sh"
fi
