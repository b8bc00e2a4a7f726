#!/usr/bin/env bash
# Uses each installed tool once, on a workspace with a procedural macro, and expects it to notice
# the fault that it exists to notice.
set -euxo pipefail

mkdir -p src twice/src
printf '[package]\nname = "demo"\nedition = "2021"\n[dependencies]\ntwice.path = "twice"\n[workspace]\n' >Cargo.toml
printf '[package]\nname = "twice"\nedition = "2021"\n[lib]\nproc-macro = true\n' >twice/Cargo.toml
cat >twice/src/lib.rs <<'RUST'
#[proc_macro]
pub fn twice(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    format!("2 * ({input})").parse().unwrap()
}
RUST
cat >src/lib.rs <<'RUST'
/// ```
/// assert_eq!(demo::answer(), 42);
/// assert!(std::panic::catch_unwind(|| panic!()).is_err());
/// ```
pub fn answer() -> u32 { return twice::twice!(20 + 1); }
RUST

cargo test --offline --doc | tee log
grep -q '1 passed' log
cargo doc --offline --no-deps
test -f target/doc/demo/fn.answer.html

if [ -x "$PREFIX/bin/cargo-clippy" ]; then
  cargo clippy --offline 2>&1 | tee log
  grep -q needless_return log
fi
if [ -x "$PREFIX/bin/cargo-fmt" ]; then
  cargo fmt
  grep -qx 'pub fn answer() -> u32 {' src/lib.rs
fi
