#!/usr/bin/env bash
# Makes a toolchain that runs anywhere from one stage's parts and an LLVM ($LLVM, or the image's).
# Then proves that they fit together.
set -euo pipefail

fail() {
  echo "error: $*" >&2
  exit 1
}

tools=$OUT/lib/rustlib/$TARGET/bin
for part in "$BUILDER_ROOT"/parts/*/; do
  cp -R "$part." "$OUT/"
  chmod -R u+w "$OUT"
done
driver=$(cd "$OUT" && echo lib/librustc_driver-*)
for file in "$OUT"/bin/{rustdoc,clippy-driver,rustfmt}; do
  [ ! -f "$file" ] || grep -qaF "${driver#lib/}" "$file" || fail "this stage built $driver, which ${file#"$OUT"/} was not linked against"
done

# llvm_tool NAME [INSTALLED-NAME]: from an LLVM installation, a Rust toolchain, or the image.
llvm_tool() {
  local from name=${2:-$1}
  for from in ${LLVM:+"$LLVM/bin/$1" "$LLVM/lib/rustlib/$TARGET/bin/$name"} "$(command -v "$1")"; do
    [ -f "$from" ] || continue
    cp "$from" "$tools/$name"
    chmod u+w "$tools/$name"
    return
  done
  fail "neither the image nor build.rustc.llvm has $1"
}
llvm_tool lld rust-lld
llvm_tool llvm-objcopy rust-objcopy
if [[ " $RUSTC_COMPONENTS " == *" llvm-tools "* ]]; then
  for name in llc opt llvm-{ar,as,cov,dis,link,nm,objcopy,objdump,profdata,readobj,size,strip}; do llvm_tool "$name"; done
fi

if [[ $TARGET == *-linux-* ]]; then
  # rustup puts lib/ on LD_LIBRARY_PATH, where these would shadow the machine's own libraries
  # for every program that Cargo starts.
  private=$OUT/lib/private
  mkdir -p "$private"
  soname=$(patchelf --print-needed "$OUT/$driver" | grep '^libLLVM' || true)
  if [ -n "${LLVM:-}" ] && [ -n "$soname" ]; then
    # The large one: its neighbours are links and linker scripts.
    library=$(find "$LLVM/" -maxdepth 3 -type f -name 'libLLVM*.so*' -size +1024k | sort | sed -n 1p)
    [ -n "$library" ] || fail "build.rustc.llvm names an input that holds no libLLVM shared library"
    cp "$library" "$private/$soname"
    chmod u+w "$private/$soname"
  fi

  # bundle FILE PATH-TO-PRIVATE: copies what FILE loads, beyond what every Linux system has.
  bundle() {
    local name from needs=
    for name in $(patchelf --print-needed "$1"); do
      case $name in
        ld-linux* | libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so* | libresolv.so* | libutil.so*) continue ;;
        libgcc_s.so* | libstdc++.so* | libz.so* | librustc_driver-*) continue ;;
        libLLVM*)
          [ "$name" = "${soname:-$name}" ] || patchelf --replace-needed "$name" "$soname" "$1"
          name=${soname:-$name}
          ;;
      esac
      needs=yes
      [ ! -f "$private/$name" ] || continue
      from=$(ldd "$1" | awk -v name="$name" '$1 == name && $3 ~ /^\// { print $3 }')
      [ -n "$from" ] || fail "${1#"$OUT"/} needs $name, which the image lacks"
      cp "$from" "$private/$name"
      chmod u+w "$private/$name"
      bundle "$private/$name" .
    done
    # The driver was linked with its path: patchelf would spoil the relocations that BOLT reads.
    if [ -n "$needs" ] && [ "$1" != "$OUT/$driver" ]; then
      patchelf --set-rpath "\$ORIGIN/$2:\$ORIGIN/$2/.." "$1"
    fi
  }
  [ ! -f "$private/$soname" ] || bundle "$private/$soname" .
  bundle "$OUT/$driver" private
  is_elf() { [ -f "$1" ] && [ "$(head -c 4 "$1")" = $'\x7fELF' ]; }
  # The first library that a program loads replaces malloc in all the others.
  if [ -f "$private/libjemalloc-rustc.so" ]; then
    for file in "$OUT"/bin/{rustc,rustdoc,clippy-driver,cargo,rustfmt,rust-analyzer} "$tools/rust-lld"; do
      [ ! -f "$file" ] || patchelf --add-needed libjemalloc-rustc.so "$file"
    done
  fi
  for file in "$OUT"/bin/* "$OUT"/libexec/* "$tools"/*; do
    is_elf "$file" || continue
    case $file in
      "$tools"/*) bundle "$file" ../../../private ;;
      *) bundle "$file" ../lib/private ;;
    esac
  done
  for file in "$OUT"/bin/* "$OUT"/libexec/* "$tools"/*; do
    is_elf "$file" || continue
    missing=$(ldd -r "$file" 2>&1 | grep -E 'undefined symbol|not found' | sed -n 1,5p || true)
    [ -z "$missing" ] || fail "${file#"$OUT"/} does not fit this compiler and LLVM (an LLVM input must have the image's major version):"$'\n'"$missing"
    outside=$(ldd "$file" | grep libLLVM | grep -vF "$OUT/" || true)
    [ -z "$outside" ] || fail "${file#"$OUT"/} would need an LLVM on the user's machine:$outside"
  done
fi

work=$(mktemp -d)
echo 'fn main() { println!("{}", 6 * 7); }' >"$work/main.rs"
LLVM_PROFILE_FILE=$work/%m.profraw "$OUT/bin/rustc" -O -C "linker=$CC" "$work/main.rs" -o "$work/main"
[ "$("$work/main")" = 42 ] || fail "the new compiler miscompiles a trivial program"
rm -rf "$work"
