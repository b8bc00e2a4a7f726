//! One compilation of the source, as data. Passes describe it, and a build system carries it out.

use std::collections::BTreeMap;

use crate::exec::{Input, NodeId};
use crate::step::Command;

#[derive(Debug, Clone, Default)]
pub struct Compilation {
    /// The name of its step.
    pub name: &'static str,
    /// What it adds to the toolchain's own flags.
    pub flags: Flags,
    /// Further inputs, by their folder under the step's root.
    pub mounts: BTreeMap<String, Input>,
    /// They win over those of `build.env`.
    pub variables: BTreeMap<&'static str, String>,
    /// Checks that must have passed before it starts.
    pub after: Vec<NodeId>,
    /// Whether the compilers record what they did with the profile, for `Compiled::records`.
    pub is_recorded: bool,
    /// Whether symbols must stay even if the project strips them, for `Compiled::unstripped`.
    pub keeps_symbols: bool,
    /// Whether `build.check` runs after it.
    pub is_checked: bool,
    /// Whether only its counters matter, so that it may skip all that follows their placing.
    pub counts_only: bool,
}

impl Compilation {
    /// What ships when nothing is optimised.
    pub fn plain() -> Self {
        Self {
            is_checked: true,
            ..Self::baseline()
        }
    }

    /// What ships when something is, before the passes add to it.
    pub fn optimized() -> Self {
        Self {
            name: "optimize",
            ..Self::plain()
        }
    }

    /// A plain build, only to be measured against.
    pub fn baseline() -> Self {
        Self {
            name: "plain",
            ..Self::default()
        }
    }

    pub fn add_flags(&mut self, more: &Flags) {
        self.flags = std::mem::take(&mut self.flags).and(more);
    }
}

/// What a build system made of a `Compilation`.
#[derive(Debug, Clone)]
pub struct Compiled {
    /// The step whose flags the manifest records.
    pub node: NodeId,
    pub installed: Input,
    /// The files that the profile is for, where others are installed beside them.
    pub profiled: Option<Input>,
    /// What the compilers recorded of their use of the profile.
    pub records: Option<Input>,
    /// An empty file for each installed one that the project would have stripped.
    pub unstripped: Option<Input>,
    /// Those that need a profile of their own.
    pub programs: Vec<Program>,
    /// What `BuildSystem::own_tests` needs of it, and does not ship.
    pub for_tests: Option<Input>,
}

/// A Rust program that works far less than the rest of the product. In one profile with the rest,
/// all its code would count as cold.
#[derive(Debug, Clone, Copy)]
pub struct Program {
    /// Its folder under `profile::PROGRAMS`.
    pub name: &'static str,
    /// The crate of its `main`, which tells its raw profiles from the others.
    pub main_crate: &'static str,
}

impl Compiled {
    /// For a node that `Planner::compile` made.
    pub fn by(node: NodeId, compilation: &Compilation) -> Self {
        Self {
            node,
            installed: node.output("out"),
            profiled: None,
            records: compilation.is_recorded.then(|| node.output("records")),
            unstripped: None,
            programs: Vec::new(),
            for_tests: None,
        }
    }
}

/// Words for the C compiler, for it as a linker, and for rustc. None holds a space.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flags {
    pub c: Vec<String>,
    pub link: Vec<String>,
    pub rust: Vec<String>,
}

impl Flags {
    /// A flag that the C compiler needs both to compile and to link.
    pub fn driver(flag: String) -> Self {
        Self {
            c: vec![flag.clone()],
            link: vec![flag],
            rust: Vec::new(),
        }
    }

    /// An option of the linker, whichever compiler calls it.
    pub fn linker(option: &str) -> Self {
        Self {
            c: Vec::new(),
            link: vec![format!("-Wl,{option}")],
            rust: vec![format!("-Clink-arg=-Wl,{option}")],
        }
    }

    pub fn and(mut self, more: &Self) -> Self {
        self.c.extend_from_slice(&more.c);
        self.link.extend_from_slice(&more.link);
        self.rust.extend_from_slice(&more.rust);
        self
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
