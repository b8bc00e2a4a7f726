# shellcheck shell=bash
# Sourced by every step that runs bootstrap: makes $SRC buildable offline and defines `x`.
# Reads SRC, SCRATCH, TARGET, JOBS, CC, CXX, SCRIPTS, CRATES, BOOTSTRAP_TOML and, if set, LLVM.
# Bootstrap is that of $STAGE0 or, until there is one, of $GIVEN.

fail() {
  echo "error: $*" >&2
  exit 1
}

# The stage's flags are for the crates of the compiler or of a tool, and reach them through wrapper.sh.
export RUSTC_STAGE_FLAGS=${RUSTFLAGS:-} RUSTC_LTO=${RUSTC_LTO:-off}
unset RUSTFLAGS CFLAGS CXXFLAGS LDFLAGS
export CARGO_HOME=$SCRATCH/cargo-home CARGO_NET_OFFLINE=true RUSTC_BOOTSTRAP=1
export BUILD=$SCRATCH/build
mkdir -p "$CARGO_HOME" "$BUILD"
cd "$SRC" || exit

# Bootstrap insists on this file, and on every folder that it does not list. Debian removes both.
[ -f .gitmodules ] || printf 'path = src/%s\n' llvm-project tools/{enzyme,miri,remote-test,rustc-perf} >.gitmodules

# A release tarball brings its own crates.
if [ ! -d vendor ]; then
  mkdir -p vendor .cargo
  ln -s "$CRATES"/vendor/*/ vendor/
  find "$CRATES/" -maxdepth 1 -name 'vendor-*' -exec ln -s {} . \;
  cat "$CRATES/.cargo/config.toml" >.cargo/config.toml
  [ ! -d debian/patches ] || python3 "$SCRIPTS/pruned_crates.py" "$SRC"
fi

# Bootstrap takes an LLVM from outside for the system's, which the loader would find by itself.
# A finished toolchain has its own copy.
if [ -n "${LLVM:-}" ] && [ -z "${PRODUCT:-}" ]; then
  mkdir -p "$SCRATCH/llvm"
  find "$LLVM/lib/" -name 'libLLVM*.so*' -exec ln -sf {} "$SCRATCH/llvm/" \;
  export LD_LIBRARY_PATH=$SCRATCH/llvm
fi

# setting KEY TEXT: one line of TOML.
setting() {
  local text=${2//\\/\\\\}
  printf '%s = "%s"\n' "$1" "${text//\"/\\\"}"
}

# The LLVM whose headers and tools the compiler is built with: an earlier step's, or the image's.
llvm_bin() {
  if [ -n "${LLVM:-}" ]; then
    echo "$LLVM/bin"
  else
    llvm-config --bindir || fail "the image has no llvm-config: add LLVM's -dev package to it, or set build.rustc.llvm to tree"
  fi
}

# drop_absent_members SYSROOT: distributions cut tools out of the tree, and leave them in its workspace.
drop_absent_members() {
  local member dropped=
  while IFS= read -r member; do
    [ ! -f "$member/Cargo.toml" ] || continue
    grep -vF "\"$member\"," Cargo.toml >"$TMPDIR/Cargo.toml"
    cat "$TMPDIR/Cargo.toml" >Cargo.toml
    dropped=yes
  done < <(sed -nE '/^members = \[/,/^\]/ s|^ *"(src/tools/[^"*]*)",$|\1|p' Cargo.toml)
  [ -z "$dropped" ] || RUSTC=$1/bin/rustc "$1/bin/cargo" update --quiet --workspace
}

# configure SYSROOT [LLVM-BIN]: writes the settings that hold paths. The recipe's take precedence.
configure() {
  drop_absent_members "$1"
  {
    echo '[build]'
    setting rustc "$1/bin/rustc"
    setting cargo "$1/bin/cargo"
    setting build "$TARGET"
    echo "[target.$TARGET]"
    setting cc "$(command -v "$CC")"
    setting cxx "$(command -v "$CXX")"
    [ -z "${2:-}" ] || setting llvm-config "$2/llvm-config"
    [ -z "${LLVM:-}" ] || echo 'llvm-has-rust-patches = true'
  } >"$SCRATCH/paths.toml"
  printf 'include = ["paths.toml"]\n%s\n' "$BOOTSTRAP_TOML" >"$SCRATCH/bootstrap.toml"
}

# Stage 0 works faster with jemalloc on huge pages, and a distribution's has neither.
RUSTC_STAGE0_ALLOCATOR=$("$CC" -print-file-name=libjemalloc.so)
[ ! -f "$RUSTC_STAGE0_ALLOCATOR" ] || export RUSTC_STAGE0_ALLOCATOR

x() {
  # LLVM releases are built without RTTI, so the driver must not refer to any.
  CXXFLAGS=-fno-rtti RUSTC_WRAPPER=$SCRIPTS/wrapper.sh "${STAGE0:-$GIVEN}/bootstrap/bootstrap" "$@" \
    --src "$SRC" --config "$SCRATCH/bootstrap.toml" --build-dir "$BUILD" --jobs "$JOBS" ${KEEP_COMPILER:+--keep-stage 0}
}
