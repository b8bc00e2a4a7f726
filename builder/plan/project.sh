# shellcheck shell=bash
# Compiles and links the CMake project $PROJECT with the clang and lld under $PREFIX.

# shellcheck source=builder/plan/compiling.sh
. "$BUILDER_ROOT/step/compiling.sh"

# clang looks here for its linker and archiver before it looks beside itself.
export COMPILER_PATH=$PREFIX/bin CMAKE_BUILD_PARALLEL_LEVEL=$JOBS
[ ! -x "$PREFIX/bin/ld.lld" ] || export LDFLAGS="${LDFLAGS:-} -fuse-ld=lld"

# CMake's and Ninja's lines of progress come in any order, and are no results.
quietly() {
  "$@" >log 2>&1 || { cat log >&2 && return 1; }
  rm log
}

configure() {
  local type=Release lto=''
  case $1 in
    debug | link) type=Debug ;;
    thin-lto) lto=-flto=thin ;;
  esac
  copy_input "$PROJECT" source
  SRC=$PWD/source BUILD=$PWD/build OUT=/usr/local STAGE_CFLAGS=$lto STAGE_LDFLAGS=$lto \
    BUILDER_DEFINES=-DCMAKE_BUILD_TYPE=$type$'\n'$BUILDER_DEFINES quietly bash -e -o pipefail "$BUILDER_ROOT/step/configure.sh"
  # Then Ninja's hidden notes, which hold times, count as no results.
  echo 'Signature: 8a477f597d28d172789f06886806bc55' >build/CACHEDIR.TAG
}

build() {
  local target targets=()
  while IFS= read -r target; do targets+=(${target:+--target "$target"}); done <<<"$BUILDER_TARGETS"
  quietly cmake --build build ${targets[@]+"${targets[@]}"} -- "$@"
}

# Asked to link again, Ninja would also redo whatever the linked programs generate.
list_links() {
  local line
  ninja -C build -t targets all | while IFS= read -r line; do
    case ${line##*: } in
      *_EXECUTABLE_LINKER* | *_SHARED_LIBRARY_LINKER* | *_MODULE_LIBRARY_LINKER*)
        [ ! -f "build/${line%: *}" ] || printf '(%s) || exit\n' "$(ninja -C build -t commands -s "${line%: *}")"
        ;;
    esac
  done >build/links.sh
  [ -s build/links.sh ] && return
  echo "error: the mode \`$1\` needs a program or a shared library to link, and this \`cmake\` entry builds none" >&2
  return 1
}

only_links() { [[ " $LINKING_MODES " == *" $1 "* ]]; }

set_up() {
  configure "$1"
  only_links "$1" || return 0
  build -d keeprsp
  list_links "$1"
}

prepare() {
  if only_links "$1"; then needs ld.lld; else needs "${CC%% *}"; fi
  rm -rf source build
  once "$*" source build set_up "$1"
}

compile() {
  if only_links "$1"; then quietly bash -c 'cd build && sh links.sh'; else build; fi
}

run_tests() {
  build
  (cd build && ctest --output-on-failure --parallel "$JOBS")
}
