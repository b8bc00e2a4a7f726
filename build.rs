//! `include_dir!` cannot tell Cargo that a file was added to the folders it embeds.

fn main() {
    println!("cargo::rerun-if-changed=recipes");
    println!("cargo::rerun-if-changed=images");
}
