# shellcheck shell=bash
# Compiles a Cargo workspace with the toolchain under $PREFIX. Defines `prepare MODE`, which is
# never timed, `compile MODE` and `run_tests MODE`. Each takes Cargo's arguments after the mode.

# shellcheck source=builder/plan/compiling.sh
. "$BUILDER_ROOT/step/compiling.sh"

needs rustc
# No proxy of rustup's is involved, so rust-toolchain.toml has no say.
export RUSTC=$PREFIX/bin/rustc$EXE CARGO_HOME=$PWD/cargo-home CARGO_TARGET_DIR=$PWD/target
# A compiler cache would leave nothing to train on or to time.
export RUSTC_WRAPPER='' RUSTC_WORKSPACE_WRAPPER=''
# Even an empty RUSTFLAGS would hide the flags in the workspace's own configuration.
[ -n "${RUSTFLAGS:-}" ] || unset RUSTFLAGS
export CARGO_BUILD_JOBS=$JOBS

# Cargo passes no option that stands before `clippy` on to it.
in_workspace() {
  (cd workspace && cargo "$1" --config "$CRATES/.cargo/config.toml" --offline "${@:2}")
}

compile() {
  case $1 in
    check | doc) in_workspace "$@" ;;
    # A lint that the workspace denies must not end the work early.
    clippy) in_workspace "$@" -- --cap-lints warn ;;
    debug | fresh) in_workspace build "${@:2}" ;;
    release) in_workspace build --release "${@:2}" ;;
    incremental) CARGO_INCREMENTAL=1 in_workspace build "${@:2}" ;;
    analyze) analyze ;;
  esac
}

# rust-analyzer starts Cargo itself, and passes it no option of ours.
analyze() {
  mkdir -p "$CARGO_HOME"
  sed "s|^directory = \"|&$CRATES/|" "$CRATES/.cargo/config.toml" >"$CARGO_HOME/config.toml"
  CARGO_NET_OFFLINE=true rust-analyzer analysis-stats workspace >analysis.log 2>&1 || { cat analysis.log >&2 && return 1; }
  # It holds times and sizes, which are no results.
  rm analysis.log
}

first_build() {
  copy_input "$WORKSPACE" workspace
  compile "$@"
}

prepare() {
  rm -rf workspace target
  case $1 in
    clippy) needs cargo-clippy ;;
    doc) needs rustdoc ;;
    analyze) needs rust-analyzer ;;
  esac
  case $1 in
    fresh | incremental)
      once "$WORKSPACE ${*:2}" workspace target first_build "$@"
      # The copy may be another mode's.
      compile "$@"
      ;;
    *) copy_input "$WORKSPACE" workspace ;;
  esac
  [ "$1" = incremental ] || return 0
  # The smallest real edit: one more item in each of the workspace's libraries and programs.
  in_workspace metadata --no-deps --format-version 1 |
    grep -oE '"kind":\["(r?lib|c?dylib|staticlib|proc-macro|bin)"[^}]*"src_path":"[^"]*"' | sed 's/.*":"//; s/"$//' |
    while IFS= read -r root; do printf '\nconst _: () = ();\n' >>"$root"; done
}

run_tests() {
  case $1 in
    check | clippy) in_workspace "$1" --all-targets "${@:2}" ;;
    analyze) analyze ;;
    doc) in_workspace test --doc "${@:2}" ;;
    release) in_workspace test --release "${@:2}" ;;
    *) in_workspace test "${@:2}" ;;
  esac
}
