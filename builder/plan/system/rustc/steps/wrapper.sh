#!/usr/bin/env bash
# Stands between bootstrap and rustc, adding to the crates under $RUSTC_STAGED what bootstrap
# only gives stage 2. Cargo never sees these flags, so file and symbol names are the same in every stage.
set -eu

crate='' kind=bin out='' target='' previous=''
for argument in "$@"; do
  case $previous in
    --crate-name) crate=$argument ;;
    --crate-type) kind=$argument ;;
    --out-dir) out=$argument ;;
    --target) target=$argument ;;
  esac
  previous=$argument
done
# Build scripts and procedural macros have no --target, and are not shipped.
[ -n "$target" ] || exec "$@"

if [ -n "${RUSTC_STAGE0_ALLOCATOR:-}" ]; then
  export LD_PRELOAD=$RUSTC_STAGE0_ALLOCATOR MALLOC_CONF=thp:always
fi

flags=()
if [[ $out == "$BUILD"/*/"${RUSTC_STAGED:-none}"/* ]]; then
  # Programs get their allocator from patchelf, after which BOLT could not read them.
  [ "$kind" != bin ] || RUSTC_STAGE_FLAGS=${RUSTC_STAGE_FLAGS//-Clink-arg=-Wl,--emit-relocs/}
  read -r -a flags <<<"$RUSTC_STAGE_FLAGS"
  case $RUSTC_LTO,$kind,$crate in
    # These stay outside the driver, and tools link them without LTO.
    *,tikv_jemalloc_sys | *,rustc_public | *,rustc_public_bridge) flags+=(-Cembed-bitcode=yes) ;;
    # Machine code in an rlib would be thrown away by LTO, so only bitcode is written.
    thin,lib,* | thin,rlib,* | fat,lib,* | fat,rlib,*) flags+=(-Cembed-bitcode=yes -Clinker-plugin-lto) ;;
    thin,* | fat,*) flags+=(-Cembed-bitcode=yes -Zdylib-lto "-Clto=$RUSTC_LTO") ;;
  esac
fi

if [[ $target,$crate,$kind == *-linux-*,rustc_driver,dylib ]]; then
  flags+=("-Clink-arg=-Wl,-rpath,\$ORIGIN/private")
fi
exec "$@" ${flags[@]+"${flags[@]}"}
