//! The tools and flags of a target, and what each stage adds to them.

use super::cross;
use crate::exec::Input;
use crate::recipe::{System, Target};
use crate::step::{self, Command};

/// One compilation of the product.
#[derive(Debug, Clone)]
pub enum Stage {
    /// No profile: what ships when nothing is optimised, and what bisect builds first.
    Plain,
    /// The same, only to be measured against, so without `build.check`.
    Baseline,
    Instrument,
    /// With the folder of the merged profile, unless only BOLT follows.
    Optimize(Option<Input>),
}

impl Stage {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain | Self::Baseline => "plain",
            Self::Instrument => "instrument",
            Self::Optimize(_) => "optimize",
        }
    }

    /// Whether `build.check` runs after it.
    pub fn is_checked(&self) -> bool {
        matches!(self, Self::Plain | Self::Optimize(_))
    }
}

/// Where an instrumented program writes when `LLVM_PROFILE_FILE` is not set.
pub fn fixed_profile_folder(target: &Target) -> String {
    format!("/tmp/builder-profiles/{}", target.spec.name)
}

/// Words for clang as a compiler, for clang as a linker, and for rustc. None holds a space.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub c: Vec<String>,
    pub link: Vec<String>,
    pub rust: Vec<String>,
}

impl Flags {
    pub fn new(target: &Target, stage: &Stage) -> Self {
        let mut flags = Self::default();
        if target.triple.system == System::Linux {
            flags.link.push("-fuse-ld=lld".to_owned());
        }
        // clang-cl finds its SDK through `INCLUDE` and `LIB`.
        if target.spec.sysroot.is_some() && target.triple.system != System::WindowsMsvc {
            flags.clang(&format!("--sysroot={}", step::path("sysroot")));
        }
        match stage {
            Stage::Plain | Stage::Baseline | Stage::Optimize(None) => {}
            Stage::Instrument => {
                let folder = fixed_profile_folder(target);
                flags.clang(&format!("-fprofile-generate={folder}"));
                flags.rust.push(format!("-Cprofile-generate={folder}"));
                cross::runtime::link(&mut flags, target.triple);
            }
            Stage::Optimize(Some(_)) => {
                let profile = step::path("profile/merged.profdata");
                flags.clang(&format!("-fprofile-use={profile}"));
                // builder judges a profile's fit by weight, so one cold function must not fail `-Werror`.
                flags.c.push("-Wno-error=backend-plugin".to_owned());
                flags.rust.push(format!("-Cprofile-use={profile}"));
            }
        }
        if matches!(stage, Stage::Optimize(_)) && !target.spec.optimize.bolt.is_empty() {
            flags.link.push("-Wl,--emit-relocs".to_owned());
            flags.rust.push("-Clink-arg=-Wl,--emit-relocs".to_owned());
        }
        flags
    }

    fn clang(&mut self, flag: &str) {
        self.c.push(flag.to_owned());
        self.link.push(flag.to_owned());
    }

    /// Sets the usual variables. The recipe's `own` values of them come first.
    pub fn export<'a>(
        &self,
        mut command: Command,
        own: impl Fn(&str) -> Option<&'a String>,
    ) -> Command {
        for (name, words) in [
            ("CFLAGS", &self.c),
            ("CXXFLAGS", &self.c),
            ("LDFLAGS", &self.link),
            ("RUSTFLAGS", &self.rust),
        ] {
            let words: Vec<&str> = own(name)
                .into_iter()
                .chain(words)
                .map(String::as_str)
                .collect();
            command = command.var(name, words.join(" "));
        }
        command
    }
}

/// Sets the variables that name the target and its tools.
pub fn export_tools(command: Command, target: &Target) -> Command {
    let command = command
        .var("TARGET", target.triple.to_string())
        .var("EXE", target.triple.exe())
        .var("RUN", "")
        .var("CC", "clang")
        .var("CXX", "clang++")
        .var("AR", "llvm-ar");
    cross::equip(command, target)
}
