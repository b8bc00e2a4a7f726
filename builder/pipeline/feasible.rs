//! Refuses, before anything is fetched or built, a stage that cannot work for its target.

use std::path::Path;

use super::{Pipeline, Request};
use crate::error::{Error, Result};
use crate::plan::{Emulator, Reach, Variant};
use crate::recipe::{Arch, BuildSystem, Package, Recipe, System, Target, Triple};

impl Pipeline<'_> {
    pub fn reach(&self, triple: Triple) -> Reach {
        match self.executor.runners.runs_elsewhere(triple) {
            true => Reach::Native,
            false => Reach::of(triple),
        }
    }

    /// Looks only at the stages that `request` needs, and reports all that cannot work.
    pub fn check_stages(&self, recipe: &Recipe, target: &Target, request: &Request) -> Result<()> {
        let spec = &target.spec;
        let tools = match self.executor.runners.use_images(target.triple) && !spec.image.is_host() {
            true => crate::image::packages(&spec.image, &recipe.folder)?
                .map_or(Tools::Unknown, Tools::Packages),
            false => Tools::Host,
        };
        let reach = self.reach(target.triple);
        let optimizes = request.variant == Variant::Optimized && spec.optimize.is_on();
        let trains = optimizes && request.profiles.is_none();
        let instruments = spec.optimize.pgo && (trains || request.variant == Variant::Instrumented);

        let mut errors = Vec::new();
        let trainers = spec
            .train
            .iter()
            .position(|entry| trains && entry.profiles.is_none());
        // A test may only look at the files, or link against them.
        let launches = regex::Regex::new(r"\$\{?RUN\b")?;
        let testers = spec.test.iter().position(|entry| {
            !request.skip_tests && entry.run.as_ref().is_some_and(|run| launches.is_match(run))
        });
        if let Some((list, index)) = trainers
            .map(|index| ("train", index))
            .or(testers.map(|index| ("test", index)))
        {
            errors.extend(no_launcher(target.triple, reach, &tools).map(|advice| {
                let message = format!(
                    "there is no way to run programs for {} here, and `{list}` must",
                    target.triple
                );
                target
                    .error(&[list, &index.to_string()], message)
                    .help(advice)
            }));
        }
        if instruments {
            // A host that only runs the programs lends no libraries to their build.
            let reach = if matches!(tools, Tools::Host) {
                reach
            } else {
                Reach::of(target.triple)
            };
            errors.extend(no_profiler(target, reach, &tools).map(|(cause, advice)| {
                let message = format!(
                    "PGO needs a profiler runtime for {}, and {cause}",
                    target.triple
                );
                target.error(&["optimize", "pgo"], message).help(advice)
            }));
        }
        if spec.require.speedup.is_some() && optimizes && !request.skip_benchmarks {
            errors.extend(reach.untimed(target.triple).map(|cause| {
                target
                    .error(&["require", "speedup"], format_args!("a speed-up cannot be required: {cause}"))
                    .help("set `require: {speedup: null}` under this target, or name a host that runs it in the settings")
            }));
        }
        let joined = errors
            .into_iter()
            .reduce(|first, next| Error::usage(format!("{first}\n{next}")));
        joined.map_or(Ok(()), Err)
    }
}

/// What is known, without a download, of the tools that steps will have.
enum Tools {
    Packages(Vec<Package>),
    Host,
    Unknown,
}

impl Tools {
    fn lack(&self, is_wanted: impl Fn(&Package) -> bool) -> bool {
        matches!(self, Self::Packages(packages) if !packages.iter().any(is_wanted))
    }
}

/// Advice, if nothing can run the target's programs.
fn no_launcher(triple: Triple, reach: Reach, tools: &Tools) -> Option<String> {
    let emulator = match reach {
        Reach::Native => return None,
        Reach::Emulated(emulator) => emulator,
        Reach::Nowhere => {
            return Some("name a machine of that kind under `hosts` in the settings; or, under this target, empty `test` and set `optimize: null`, or train elsewhere with `--instrumented`".to_owned());
        }
    };
    let qemu = if triple.arch == Arch::Aarch64 {
        "qemu-aarch64"
    } else {
        "qemu-x86_64"
    };
    let (image, programs) = match emulator {
        Emulator::Rosetta => return None,
        Emulator::Qemu => ("aarch64", vec![qemu.to_owned(), format!("{qemu}-static")]),
        Emulator::Wine => (
            "windows",
            ["wine", "wine64", "/usr/lib/wine/wine64"]
                .map(str::to_owned)
                .to_vec(),
        ),
    };
    let (name, package) = (emulator.name(), emulator.packages().first()?);
    match tools {
        Tools::Host if !programs.iter().any(|program| is_installed(program)) => Some(format!(
            "install {name} on this machine; in Debian it is `{package}`"
        )),
        _ if tools.lack(|package| emulator.packages().contains(&package.name())) => Some(format!(
            "the image has no {name}: set `image: {image}` under this target, or add the package `{package}`"
        )),
        _ => None,
    }
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(Path::new(program)).is_file())
}

/// The cause and advice, if instrumented programs cannot be linked.
fn no_profiler(
    target: &Target,
    reach: Reach,
    tools: &Tools,
) -> Option<(&'static str, &'static str)> {
    let (triple, spec) = (target.triple, &target.spec);
    let is_rust = matches!(
        spec.build.system,
        BuildSystem::Cargo(_) | BuildSystem::Rustc(_)
    );
    let has_sdk = spec.sysroot.is_some();
    let is_foreign_runtime = |package: &Package| {
        package.name().starts_with("libclang-rt") && package.architecture().is_some()
    };
    match triple.system {
        System::WindowsGnu if is_rust => Some((
            "Rust has none for it",
            "set `optimize: {pgo: false}` under this target",
        )),
        _ if triple == Triple::HOST => None,
        System::Linux if !is_rust && reach != Reach::Native && tools.lack(is_foreign_runtime) => {
            Some((
                "the image has none",
                "set `image: aarch64` under this target, or add `libclang-rt-22-dev:ARCH` to the image's `bare-packages`",
            ))
        }
        System::WindowsGnu
            if !has_sdk
                && reach != Reach::Native
                && tools.lack(|package| package.name().contains("mingw-w64")) =>
        {
            Some((
                "the image lacks the headers to compile one",
                "set `image: windows` under this target",
            ))
        }
        System::Mac | System::WindowsMsvc if !has_sdk && reach != Reach::Native => Some((
            "compiling one takes the target's SDK",
            "name the input that holds the SDK as `sysroot`, or set `optimize: {pgo: false}` under this target",
        )),
        _ => None,
    }
}
