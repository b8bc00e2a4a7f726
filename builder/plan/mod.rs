//! From a target's recipe and its fetched trees to a graph: passes, then packing, then gates.
//! Nothing here runs or downloads, apart from `build_system`, which is called while fetching.

mod allocator;
mod compare;
mod compilation;
mod compile_keys;
mod compiling;
mod cross;
mod package;
mod pass;
mod planner;
mod preflight;
mod project;
mod rules;
mod system;
mod toolchain;
mod workload;
mod workspace;

pub use allocator::source as allocator_source;
pub use compare::{COMPARE, check_trees, compare_trees, limits, no_benchmarks, not_timed};
pub use cross::{Emulator, Reach};
pub use pass::{Coverage, Product, ProfileUse, pass_names, runtime_source};
pub use planner::{Materials, Planner};
pub use preflight::{Preflight, Tools};
pub use project::check as check_projects;
pub use system::{BuildSystem, build_system};
pub use toolchain::Toolchain;
pub use toolchain::symbol::demangled;
pub use workspace::fetch_crates;

use compilation::Compilation;
use workload::Purpose;

use crate::dist::Profiles;
use crate::error::Result;
use crate::exec::{Graph, Input, NodeId};
use crate::recipe::Target;
use crate::store::TreeId;

/// Which build is packed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Variant {
    /// With all that `optimize` asks for.
    #[default]
    Optimized,
    /// For bisecting: no pass and no tarball.
    Plain,
    /// For training elsewhere.
    Instrumented,
    /// For bisecting: nothing is compiled, and the gates judge this installed tree.
    Prebuilt(TreeId),
    /// For bisecting: the optimised build as far as its first so many passes, and no tarball.
    FirstPasses(usize),
}

impl Variant {
    /// How many of the recipe's passes are applied.
    fn passes(self) -> usize {
        match self {
            Self::Optimized => usize::MAX,
            Self::FirstPasses(count) => count,
            Self::Plain | Self::Instrumented | Self::Prebuilt(_) => 0,
        }
    }

    fn has_tarball(self) -> bool {
        matches!(self, Self::Optimized | Self::Instrumented)
    }
}

#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub variant: Variant,
    /// In place of training.
    pub profiles: Option<&'a Profiles>,
    pub tests: bool,
    pub benchmarks: bool,
}

/// The nodes of one target that others look at.
pub struct Layout {
    /// `NAME-VERSION-TARGET`.
    pub stem: String,
    /// Its output `out/versions` has a tool and its version on each line.
    pub tools: NodeId,
    /// What each pass made, in order. Empty for a build that is not optimised.
    pub passes: Vec<Product>,
    /// The last of those, or the only build.
    pub shipped: Product,
    /// The tarball, unpacked again.
    pub product: Input,
    /// Folders whose files users install.
    pub artifacts: Vec<Input>,
    /// The output of `dist::PackRustup`, for that format.
    pub rustup: Option<Input>,
    /// Further folders whose files go to the output folder.
    pub attachments: Vec<Input>,
    /// The nodes that judge the product.
    pub gates: Vec<NodeId>,
    pub measurement: Option<compare::Measurement>,
}

/// Adds the pipeline of one target to `graph`.
pub fn plan(
    graph: &mut Graph,
    target: &Target,
    materials: &Materials,
    system: &dyn BuildSystem,
    goal: Goal,
) -> Result<Layout> {
    let planner = &mut Planner::new(graph, target, materials);
    let passes = pass::list(target, goal.variant);
    let tools = toolchain::check(planner, passes.iter().map(|pass| pass.tools()));
    planner.prerequisites.push(tools);
    planner.allocator = allocator::library(planner);

    let passes = pass::apply(planner, system, &passes, goal)?;
    let shipped = match (passes.last(), goal.variant) {
        (Some(last), _) => last.clone(),
        (None, Variant::Instrumented) => pass::instrumented(planner, system)?,
        (None, Variant::Prebuilt(tree)) => Product::given("prebuilt", Input::Tree(tree)),
        (None, _) => {
            let compiled = system.compile(planner, &Compilation::plain())?;
            Product::compiled("plain", planner, &compiled)
        }
    };

    let package = package::pack(planner, &shipped, &passes, goal)?;
    let mut layout = Layout {
        stem: package.stem,
        tools,
        passes,
        shipped,
        product: package.unpacked,
        artifacts: package.artifacts,
        rustup: package.rustup,
        attachments: package.attachments,
        gates: Vec::new(),
        measurement: None,
    };

    // The profile runtime has needs of its own, and an instrumented build is no release.
    if goal.variant != Variant::Instrumented {
        let rules = rules::gate(planner, layout.product.clone());
        layout.gates.push(rules);
        let allocator = allocator::gate(planner, layout.product.clone());
        layout.gates.extend(allocator);
    }
    if goal.tests {
        for entry in &target.spec.test {
            let product = layout.product.clone();
            let node = planner.workload(Purpose::Test, entry, product, |command| command)?;
            layout.gates.push(planner.add(node));
        }
        let suites = system.own_tests(planner, &layout.product, layout.shipped.for_tests.clone());
        layout.gates.extend(suites);
    }
    if goal.benchmarks && goal.variant.passes() > 0 {
        layout.measurement = compare::gain(planner, system, &layout)?;
    }
    Ok(layout)
}
