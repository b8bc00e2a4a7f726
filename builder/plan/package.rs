//! Packs the product: the tarball, a zip for Windows, rustup's components and the profiles.

use serde_json::{Value, json};

use super::{Goal, Planner, Product, Variant};
use crate::dist::{self, Pack};
use crate::error::{Error, Result};
use crate::exec::{Context, Input, Load, NodeId, Role, Task};
use crate::recipe::Format;
use crate::step;
use crate::store::{Entry, TreeBuilder, TreeId};

/// The fields are those of `Layout`.
pub struct Package {
    pub stem: String,
    pub unpacked: Input,
    pub artifacts: Vec<Input>,
    pub rustup: Option<Input>,
    pub attachments: Vec<Input>,
}

pub fn pack(
    planner: &mut Planner,
    shipped: &Product,
    passes: &[Product],
    goal: Goal,
) -> Result<Package> {
    let (spec, triple) = (&planner.target.spec, planner.target.triple);
    let ending = match goal.variant {
        Variant::Instrumented => "-instrumented",
        _ => "",
    };
    let stem = format!("{}-{}-{triple}{ending}", spec.name, spec.version);
    let checks: Vec<NodeId> = passes
        .iter()
        .chain([shipped])
        .filter_map(|it| it.check)
        .collect();
    let installed = with_extra_files(planner, shipped.installed.clone(), &checks, goal)?;
    let node = match goal.variant.has_tarball() {
        false => planner.task("pack", AsInstalled),
        true => planner.task("pack", Pack { stem: stem.clone() }),
    };
    let node = node.input("installed", installed).after(checks);
    let tarball = planner.add(node.role(Role::Pack).load(Load::Heavy));
    let mut package = Package {
        stem: stem.clone(),
        unpacked: tarball.output(Pack::UNPACKED),
        artifacts: Vec::new(),
        rustup: None,
        attachments: Vec::new(),
    };
    if !goal.variant.has_tarball() {
        return Ok(package);
    }
    package.artifacts.push(tarball.output(Pack::FILES));

    // An instrumented toolchain must not take the real one's name in a channel.
    if spec.dist.format == Format::Rustup && goal.variant != Variant::Instrumented {
        let task = dist::PackRustup {
            version: spec.version.to_string(),
            host: triple,
        };
        let node = planner.task("pack-rustup", task).role(Role::Repack);
        let node = node.input("installed", package.unpacked.clone());
        package.rustup = Some(planner.add(node.load(Load::Heavy)).output(""));
    }
    if !passes.is_empty() {
        // Pinned profiles keep their origin, so that the archive comes out as it went in.
        let origin = match goal.profiles {
            Some(pinned) => pinned.origin,
            None => planner.origin()?,
        };
        let task = dist::PackProfiles {
            stem: stem.clone(),
            target: triple,
            origin,
        };
        let mut node = planner.task("pack-profiles", task).role(Role::Repack);
        for profile in passes.iter().flat_map(|product| &product.profile) {
            node = node.input(profile.name, profile.folder.clone());
        }
        package.attachments.push(planner.add(node).output(""));
    }
    if triple.is_windows() {
        let node = planner.task("pack-zip", dist::PackZip { stem });
        let node = node.input("installed", package.unpacked.clone());
        let zip = planner.add(node.role(Role::Repack));
        package.attachments.push(zip.output(""));
    }
    Ok(package)
}

/// The installed tree with what `dist.files` and `dist.script` add, and the allocator's licence.
/// None is part of a compilation, so changing them compiles nothing.
fn with_extra_files(
    planner: &mut Planner,
    installed: Input,
    checks: &[NodeId],
    goal: Goal,
) -> Result<Input> {
    let (keys, source) = (&planner.target.spec.dist, planner.materials.source);
    if matches!(goal.variant, Variant::Prebuilt(_)) {
        return Ok(installed);
    }
    let licence = super::allocator::licence(planner)?;
    if keys.files.is_empty() && keys.script.is_none() && licence.is_none() {
        return Ok(installed);
    }
    let mut merge = planner
        .task("dist-merge", dist::AddFiles)
        .input("installed", installed.clone());
    if let Some(licence) = licence {
        merge = merge.input("licence", licence);
    }
    if !keys.files.is_empty() {
        let task = dist::PickFiles {
            files: keys.files.clone(),
            skip_missing: goal.variant == Variant::Plain,
        };
        let node = planner
            .task("dist-files", task)
            .input("source", Input::Tree(source));
        merge = merge.input("files", planner.add(node).output(""));
    }
    if let Some(script) = &keys.script {
        let mut command = planner
            .command(r#"exec "$BASH" -e -o pipefail "$BUILDER_ROOT/step/run.sh""#)
            .file("run.sh", script)
            .var("PREFIX", step::path("prefix"))
            .var("SRC", step::path("src"))
            .output("OUT", "out");
        command.runs_product = true;
        let node = (planner
            .step("dist-script", command)
            .input("prefix", installed))
        .input("src", Input::Tree(source))
        .after(checks.iter().copied())
        .guard(|store, _, output| match store.files(output)?.is_empty() {
            true => Err(Error::failed("`dist.script` wrote no file")
                .help("it must put its files into `$OUT`")),
            false => Ok(()),
        });
        merge = merge.input("script", planner.add(node).output("out"));
    }
    Ok(planner.add(merge).output(""))
}

/// Stands in for `Pack`: compressing a toolchain takes longer than most incremental builds.
struct AsInstalled;

impl Task for AsInstalled {
    fn identity(&self) -> Value {
        json!({"as-installed": 1})
    }

    fn run(&self, context: &Context) -> Result<TreeId> {
        let mut output = TreeBuilder::new(context.store);
        output.insert(Pack::UNPACKED, Entry::Dir(context.input("installed")?))?;
        output.finish()
    }
}
