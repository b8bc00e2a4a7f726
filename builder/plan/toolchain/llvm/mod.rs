//! clang and rustc, which write LLVM's profiles, and `llvm-profdata`, which merges them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::profile::{self, Profile, Profiled};
use super::{Applied, Compilation, Family, Flags, Planner, Toolchain, Training};
use crate::error::Result;
use crate::exec::{Context, Input};
use crate::inspect::Code;
use crate::plan::compilation::Program;
use crate::plan::cross::runtime;
use crate::recipe::{System, Target};
use crate::step::{self, Command};
use crate::store::TreeId;

pub struct Llvm;

impl Family for Llvm {
    fn programs(&self) -> [&'static str; 3] {
        ["clang", "clang++", "llvm-ar"]
    }

    fn flags(&self, target: &Target) -> Flags {
        let is_linux = target.triple.system == System::Linux;
        Flags {
            link: Vec::from_iter(is_linux.then(|| "-fuse-ld=lld".to_owned())),
            ..Flags::default()
        }
    }

    fn check(&self, toolchain: &Toolchain, command: Command, profiles: bool) -> Command {
        let command = with_profdata(toolchain, command);
        let command = command.var("RECORDED_TOOLS", "ld.lld llvm-profdata");
        match profiles {
            true => command.file("profiler.sh", include_str!("profiler.sh")),
            false => command,
        }
    }

    fn instrument(&self, planner: &mut Planner, compilation: &mut Compilation, folder: &str) {
        let mut flags = Flags::driver(format!("-fprofile-generate={folder}"));
        flags.rust.push(format!("-Cprofile-generate={folder}"));
        compilation.add_flags(&flags);
        runtime::link(planner, compilation);
    }

    fn has_counters(&self, code: &Code) -> bool {
        code.is_instrumented()
    }

    fn collect(&self, _: &str, to: &str) -> BTreeMap<&'static str, String> {
        // A pool of files that processes merge into: one file each would fill the disk.
        let pattern = step::path(&format!("{to}/%4m.profraw"));
        BTreeMap::from([("LLVM_PROFILE_FILE", pattern)])
    }

    fn merge(&self, planner: &mut Planner, name: &str, training: Training) -> Input {
        let toolchain = planner.toolchain;
        let mut command = with_profdata(toolchain, planner.command(include_str!("merge.sh")));
        if training.may_be_empty {
            command = command.var("MAY_BE_EMPTY", "1");
        }
        if !training.programs.is_empty() {
            // Both of Rust's manglings spell a path so.
            let line = |it: &Program| {
                let (name, length) = (it.main_crate, it.main_crate.len());
                format!("{}/{} {length}{name}4main\n", profile::PROGRAMS, it.name)
            };
            let programs: String = training.programs.iter().map(line).collect();
            command = command.file("programs", programs);
        }
        let step = |command| toolchain.step(planner, name, command);
        let node = Training::mount(&training.raw, command, step);
        planner.add(node.after([training.after])).output("out")
    }

    fn exclude(&self, planner: &mut Planner, name: &str, from: Input, names: &[String]) -> Input {
        let toolchain = planner.toolchain;
        let command = planner.command(include_str!("exclude.sh"));
        let command = with_profdata(toolchain, command).file("names", names.join("\n") + "\n");
        let node = toolchain.step(planner, name, command);
        planner.add(node.input("profile", from)).output("out")
    }

    fn use_profile(&self) -> Flags {
        let file = step::path(&format!("{}/merged.profdata", profile::FOLDER));
        let mut flags = Flags::driver(format!("-fprofile-use={file}"));
        // builder judges a profile's fit by weight, so one cold function must not fail `-Werror`.
        flags.c.push("-Wno-error=backend-plugin".to_owned());
        flags.rust.push(format!("-Cprofile-use={file}"));
        flags
    }

    fn record(&self, command: Command) -> Command {
        command.file("record.sh", include_str!("record.sh"))
    }

    fn instrumented_functions(&self, context: &Context) -> Result<HashSet<[u64; 2]>> {
        let mut functions = HashSet::new();
        for (_, digest) in context.store.files(context.input("installed")?)? {
            let words = Code::read(&context.store.path(digest)?, |code| code.profile_records())?;
            // A record's size varies with LLVM's version, so every two neighbours count.
            functions.extend(words.iter().flat_map(|words| words.array_windows()));
        }
        Ok(functions)
    }

    fn applied(&self, context: &Context, profile: &Profile, records: TreeId) -> Result<Applied> {
        let read = |name| context.store.read_text(records, name);
        let (sources, mismatches) = (read("sources")?, read("mismatches")?);
        let sources: HashSet<&str> = sources.iter().flat_map(|it| it.lines()).collect();
        let mismatches = unfit(context, mismatches.as_deref().unwrap_or_default(), &sources)?;
        // A static function's name holds its file's path, so a file under another path loses them.
        let bases: HashSet<&str> = sources.iter().map(|path| base(path)).collect();
        let has_moved = |function: &Profiled| {
            let file = function.file();
            file.is_some_and(|file| !sources.contains(file) && bases.contains(base(file)))
        };
        Ok(Applied {
            reached: !sources.is_empty(),
            is_whole: read("unchecked")?.is_none(),
            lost: profile
                .share(|function| mismatches.contains(function.symbol()) || has_moved(function)),
        })
    }
}

fn base(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The symbols that the profile did not fit. Each line of `mismatches` is one, and from clang also
/// its file. A tree's other programs have a `main` of their own, which clang reports too, so a
/// symbol is let off if an installed binary has it from none of the reported files.
fn unfit<'a>(
    context: &Context,
    mismatches: &'a str,
    sources: &HashSet<&str>,
) -> Result<HashSet<&'a str>> {
    let mut reported: HashMap<&str, Vec<&str>> = HashMap::new();
    for line in mismatches.lines() {
        let (symbol, file) = line.split_once('\t').unwrap_or((line, ""));
        reported.entry(symbol).or_default().push(base(file));
    }
    let sources: HashSet<&str> = sources.iter().map(|path| base(path)).collect();
    for (_, digest) in context.store.files(context.input("installed")?)? {
        if reported.is_empty() {
            break;
        }
        Code::read(&context.store.path(digest)?, |code| {
            let files = code.source_files();
            let files: HashSet<&str> = files.iter().map(|path| base(path)).collect();
            // Stripping and full LTO leave no names of files.
            if files.is_disjoint(&sources) {
                return;
            }
            for name in code.functions().iter().flat_map(|function| &function.names) {
                let is_elsewhere = |file: &&str| !file.is_empty() && !files.contains(file);
                if reported
                    .get(&**name)
                    .is_some_and(|it| it.iter().all(is_elsewhere))
                {
                    reported.remove(&**name);
                }
            }
        })?;
    }
    Ok(reported.into_keys().collect())
}

/// A C compiler that the recipe chose may be of another version than the image's profile tool.
fn with_profdata(toolchain: &Toolchain, mut command: Command) -> Command {
    if !toolchain.is_rust && toolchain.chosen.contains_key("CC") {
        let prelude = command.files.entry("prelude.sh".to_owned()).or_default();
        prelude.push_str(include_str!("own_profdata.sh"));
    }
    command
}
