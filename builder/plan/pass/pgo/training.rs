//! An instrumented build, and the steps that run the training entries on it.

use super::{check, coverage};
use crate::error::{Error, Result};
use crate::exec::{Input, Node, NodeId};
use crate::plan::compilation::{Compilation, Compiled};
use crate::plan::pass::{Job, watch};
use crate::plan::toolchain::Training;
use crate::plan::{Planner, Purpose};
use crate::recipe::{Target, Work, Workload};
use crate::step::Command;
use crate::store::{Store, TreeId};

/// A benchmark's `timeout` is for the optimised build, so here it only has to end a run that hangs.
const SLOWER_WHEN_INSTRUMENTED: u32 = 50;

/// Where an instrumented program writes unless its environment says otherwise.
pub fn fixed_folder(target: &Target) -> String {
    format!("/tmp/builder-profiles/{}", target.spec.name)
}

pub struct Instrumented {
    compilation: Compilation,
    pub compiled: Compiled,
    /// The check that it has counters.
    pub check: NodeId,
}

impl Instrumented {
    /// Carries out a compilation whose flags instrument.
    pub fn build(planner: &mut Planner, job: &Job, mut compilation: Compilation) -> Result<Self> {
        // Builds run what they have just compiled, and that is no training.
        let folder = fixed_folder(planner.target);
        let discard = planner.toolchain.family.collect(&folder, "tmp/unused");
        compilation.variables.extend(discard);
        let compiled = job.system.compile(planner, &compilation)?;
        let task = check::HasCounters(planner.toolchain.family);
        // What a later pass will refuse shows in this build already, and hours sooner.
        let screens = job.screens.clone();
        let check = planner
            .task(format!("{}-check", compilation.name), task)
            .input("installed", compiled.installed.clone())
            .guard(move |store, inputs, _| {
                let mut screens = screens.iter();
                screens.try_for_each(|screen| screen(store, inputs["installed"]))
            });
        Ok(Self {
            check: planner.add(check),
            compilation,
            compiled,
        })
    }

    /// The raw profiles of `train`. Its entries run as the steps `KIND:NAME`.
    pub fn train(
        &self,
        planner: &mut Planner,
        kind: &'static str,
        entries: &[&Workload],
    ) -> Result<Vec<(Input, Option<f64>)>> {
        let mut raw = Vec::new();
        for &entry in entries {
            let folder = match entry.work() {
                Ok(Work::Profiles(input)) => {
                    let tree = planner.materials.inputs.get(input);
                    tree.copied().map(Input::Tree)
                }
                _ => {
                    let node = self.step(planner, kind, entry, |command| {
                        watch::equip(command, planner.target, entry)
                    })?;
                    let name = node.label();
                    let node = watch::with_hint(node).guard(move |store, _, output| {
                        watch::check(store, output, &name)?;
                        wrote_a_profile(store, output)
                    });
                    Some(planner.add(node).output("profiles"))
                }
            };
            raw.extend(folder.map(|folder| (folder, entry.weight.map(f64::from))));
        }
        Ok(raw)
    }

    /// Adds the step `name`, which merges what `train` gave.
    pub fn merge(
        &self,
        planner: &mut Planner,
        name: &str,
        raw: Vec<(Input, Option<f64>)>,
    ) -> Input {
        let family = planner.toolchain.family;
        family.merge(planner, name, self.training(raw))
    }

    /// Adds the nodes that find how much of the benchmarks' work the merged profile `trained` covers.
    pub fn coverage(&self, planner: &mut Planner, trained: &Input) -> Result<NodeId> {
        let (mut raw, mut runs) = (Vec::new(), Vec::new());
        for entry in planner
            .target
            .spec
            .benchmark
            .iter()
            .filter(|it| !it.secondary)
        {
            let node = self.step(planner, "coverage", entry, |command| {
                watch::equip(command, planner.target, entry)
                    .file("coverage.sh", include_str!("coverage.sh"))
            })?;
            let node = Node {
                timeout: node
                    .timeout
                    .map(|time| time.saturating_mul(SLOWER_WHEN_INSTRUMENTED)),
                ..node
            };
            // Each benchmark counts alike, as it does in the speed-up.
            let node = planner.add(node);
            raw.push((node.output("profiles"), Some(1.0)));
            runs.push(node.output(""));
        }
        let training = Training {
            may_be_empty: true,
            ..self.training(raw)
        };
        let benchmarks = planner
            .toolchain
            .family
            .merge(planner, "coverage-merge", training);
        let mut node = planner
            .task("coverage", coverage::Compare)
            .input("trained", trained.clone())
            .input("benchmarks", benchmarks);
        for (index, run) in runs.into_iter().enumerate() {
            node = node.input(&format!("{}{index}", coverage::RUNS), run);
        }
        Ok(planner.add(node))
    }

    fn training(&self, raw: Vec<(Input, Option<f64>)>) -> Training {
        Training {
            raw,
            records: self.compiled.records.clone(),
            programs: self.compiled.programs.clone(),
            may_be_empty: false,
            after: self.check,
        }
    }

    /// The step `KIND:NAME`, whose output `profiles` has what the entry counted.
    fn step(
        &self,
        planner: &Planner,
        kind: &'static str,
        entry: &Workload,
        adapt: impl FnOnce(Command) -> Command,
    ) -> Result<Node> {
        let folder = fixed_folder(planner.target);
        let installed = self.compiled.installed.clone();
        let mut node =
            planner.workload(Purpose::Profile(kind), entry, installed, |mut command| {
                for (name, value) in planner.toolchain.family.collect(&folder, "profiles") {
                    command = command.var(name, value);
                }
                // For entries that link a program against an instrumented library.
                let link = planner.flags(&self.compilation).link.join(" ");
                adapt(command)
                    .file("main.sh", include_str!("train.sh"))
                    .output("PROFILES", "profiles")
                    .var("FIXED_PROFILES", &folder)
                    .var("PROFILE_LDFLAGS", link)
            })?;
        node.inputs.extend(self.compilation.mounts.clone());
        Ok(node.input("selection", self.check.output("")))
    }
}

fn wrote_a_profile(store: &Store, output: TreeId) -> Result<()> {
    let files = store.files(output)?;
    if files
        .iter()
        .any(|(path, digest)| path.starts_with("profiles/") && digest.size > 0)
    {
        return Ok(());
    }
    Err(Error::failed("training wrote no profile: it never ran the instrumented binary")
        .help("the entry must run the product, as in `\"$PREFIX/bin/NAME\" …`")
        .help("if it does: a process that ends by `_exit` or a signal writes none, nor one linked without `$LDFLAGS`"))
}
