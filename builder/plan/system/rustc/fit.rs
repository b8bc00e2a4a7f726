//! Refuses, while planning, parts that bootstrap or the linker would refuse hours later: a stage 0 of
//! another version, an LLVM that the image cannot instrument, and targets that the tree does not know.

use regex::Regex;

use crate::error::{Result, suggest};
use crate::image::llvm_of_image;
use crate::plan::Materials;
use crate::recipe::{Llvm, RustcBuild, Target};
use crate::store::{Store, TreeId};

/// `stage0` is its release, where planning knows it.
pub fn check(
    build: &RustcBuild,
    stage0: Option<&str>,
    target: &Target,
    materials: &Materials,
    store: &Store,
) -> Result<()> {
    if let Some(release) = stage0 {
        RustcBuild::check_stage0(target, release)?;
    }

    if build.llvm == Llvm::Tree && target.spec.optimize.pgo {
        check_own_llvm(target, materials, store)?;
    }
    check_std_targets(build, target, store, materials.source)
}

/// The image's clang instruments the tree's LLVM, which in turn instruments the Rust half, and one
/// tool must read the profiles of both.
fn check_own_llvm(target: &Target, materials: &Materials, store: &Store) -> Result<()> {
    let file = "src/llvm-project/cmake/Modules/LLVMVersion.cmake";
    let text = store.read_text(materials.source, file)?.unwrap_or_default();
    let major = Regex::new(r"set\(LLVM_VERSION_MAJOR ([0-9]+)\)")?.captures(&text);
    let Some((major, image)) = major.zip(materials.rootfs.tree) else {
        return Ok(());
    };
    let major = &major[1];
    match llvm_of_image(store, image)? {
        Some(other) if other.to_string() != major => {
            let message = format!(
                "the tree has LLVM {major}, and PGO of it needs a clang of that version, which the image lacks"
            );
            Err(target.error(&["build", "rustc", "llvm"], message).help(format!(
                "use an image with clang {major} and its llvm-profdata, or name the official release as `llvm`"
            )))
        }
        _ => Ok(()),
    }
}

fn check_std_targets(
    build: &RustcBuild,
    target: &Target,
    store: &Store,
    source: TreeId,
) -> Result<()> {
    let list = store.read_text(source, "compiler/rustc_target/src/spec/mod.rs")?;
    let entry = Regex::new(r#"(?m)^\s*\("([^"]+)", \w+\),"#)?;
    let known: Vec<&str> = (list.iter())
        .flat_map(|list| entry.captures_iter(list))
        .map(|found| found.extract::<1>().1[0])
        .collect();
    // Bootstrap also takes targets that files describe.
    if known.is_empty() || target.spec.build.env.contains_key("RUST_TARGET_PATH") {
        return Ok(());
    }
    let mut names = build.std_targets.iter().enumerate();
    let Some((index, name)) =
        names.find(|(_, name)| !name.ends_with(".json") && !known.contains(&&***name))
    else {
        return Ok(());
    };
    let processor = name.split('-').next().unwrap_or_default();
    let alike = known.into_iter().filter(|it| it.starts_with(processor));
    let place = ["build", "rustc", "std-targets", &index.to_string()];
    Err(target
        .error(&place, format_args!("this Rust has no target `{name}`"))
        .help(suggest(name, alike))
        .help("`rustc --print target-list` lists them"))
}
