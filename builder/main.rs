//! `builder` turns a short YAML recipe into a faster toolchain that can be trusted.
//! `docs/architecture.md` has the map of the modules.

mod error;
mod fetch;
mod image;
mod progress;
mod recipe;
mod settings;
mod store;
mod yaml;

fn main() {}
