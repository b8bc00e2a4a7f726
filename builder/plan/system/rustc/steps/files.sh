#!/usr/bin/env bash
# Installs what no stage compiles: scripts, manuals, licences and the library's source. What the tree
# cannot build comes from $RELEASE, if that is an official release of the tree's version.
set -euo pipefail
# shellcheck source=builder/plan/system/rustc/steps/tree.sh
. "$SCRIPTS/tree.sh"

wants() { [[ " $RUSTC_COMPONENTS " == *" $1 "* ]]; }
# put FOLDER FILE...
put() {
  mkdir -p "$OUT/$1"
  cp -RLf "${@:2}" "$OUT/$1/"
}
# The same for files that distributions cut out, or that only some versions have.
put_present() {
  local file
  for file in "${@:2}"; do [ ! -e "$file" ] || put "$1" "$file"; done
}

tools=lib/rustlib/$TARGET/bin
mkdir -p "$OUT/$tools/gcc-ld"
"$STAGE0/bin/rustc" --edition 2021 -O -C strip=symbols -C panic=abort -C "linker=$CC" \
  src/tools/lld-wrapper/src/main.rs -o "$OUT/$tools/gcc-ld/ld.lld"
for name in ld64.lld lld-link wasm-ld; do cp "$OUT/$tools/gcc-ld/ld.lld" "$OUT/$tools/gcc-ld/$name"; done

put bin src/etc/rust-{gdb,gdbgui,lldb}
put lib/rustlib/etc src/etc/{gdb_*.py,lldb_lookup.py,lldb_providers.py,rust_types.py}
put_present lib/rustlib/etc src/etc/lldb_commands
put_present share/man/man1 src/doc/man/*.1
# Debian's binary package lacks the licence texts, which this crate of the Rust project's has too.
for name in LICENSE-{APACHE,MIT}; do
  [ -f "$name" ] || cp vendor/rustc-stable-hash-*/"$name" .
done
put share/doc/rust COPYRIGHT LICENSE-{APACHE,MIT}
put_present share/doc/rust README.md
put_present share/doc/rust/licenses LICENSES/*
for tool in cargo clippy rustfmt rust-analyzer; do
  ! wants $tool || put_present share/doc/$tool src/tools/$tool/{LICENSE-*,README.md}
done
if wants cargo; then
  etc=src/tools/cargo/src/etc
  put_present share/man/man1 "$etc"/man/*.1
  put_present share/zsh/site-functions "$etc/_cargo"
  if [ -f "$etc/cargo.bashcomp.sh" ]; then
    mkdir -p "$OUT/etc/bash_completion.d"
    cp "$etc/cargo.bashcomp.sh" "$OUT/etc/bash_completion.d/cargo"
  fi
fi

if wants rust-src; then
  source=lib/rustlib/src/rust
  # rustup installs no links: those that lead nowhere are dropped, and the rest are followed.
  find -L library -type l -exec rm {} +
  put $source library
  put_present $source/src/llvm-project src/llvm-project/libunwind
  # So that `-Zbuild-std` and rust-analyzer need no network.
  mkdir -p "$OUT/$source/library/.cargo"
  awk -F '"' '/^name = / { name = $2 } /^version = "/ { version = $2 } /^source = / { print name "-" version }' library/Cargo.lock |
    while IFS= read -r crate; do put_present $source/library/vendor "vendor/$crate"; done
  printf '[source.crates-io]\nreplace-with = "vendored-sources"\n\n[source.vendored-sources]\ndirectory = "vendor"\n' \
    >"$OUT/$source/library/.cargo/config.toml"
fi

if [ -x "${RELEASE:-}/bin/rustc" ] && [[ $("$RELEASE/bin/rustc" -V) == "rustc $(cat src/version) "* ]]; then
  put_present "$tools" "$RELEASE/$tools/wasm-component-ld"
  put_present "lib/rustlib/$TARGET/lib" "$RELEASE/lib/rustlib/$TARGET/lib"/librustc-*_rt.*
  put_present etc "$RELEASE/etc/target-spec-json-schema.json"
  put_present share/doc/rust "$RELEASE"/share/doc/rust/COPYRIGHT*.html
fi
