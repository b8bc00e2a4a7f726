//! Plans the `compare` node: the stopwatch, and one command that can run every benchmark on every side.

use std::collections::BTreeMap;

use super::{COMPARE, no_benchmarks};
use crate::bench::{self, Compare, Limits, Pairing, Turns};
use crate::error::{Error, Result};
use crate::exec::{Action, Input, Load, Node};
use crate::plan::{Planner, Purpose};
use crate::recipe::{Retry, Spec, Workload};
use crate::step::Command;

/// With `warns`, a benchmark gets a warning if it prints other things on the first side than on the last.
pub(super) fn node(
    planner: &mut Planner,
    sides: &[(&str, Input)],
    pairing: Pairing,
    limits: Limits,
    warns: bool,
) -> Result<Node> {
    let spec = &planner.target.spec;
    let stopwatch = stopwatch(planner);
    let mut steps = Vec::new();
    for entry in &spec.benchmark {
        // The stopwatch sets `PREFIX` for each side, so any tree can stand in for it here.
        let (node, mut command) = own_step(planner, entry, &stopwatch)?;
        command.env.remove("PREFIX");
        steps.push((node, command));
    }
    let mut inputs: BTreeMap<String, Input> = steps
        .iter()
        .flat_map(|(node, _)| node.inputs.clone())
        .collect();
    inputs.remove("prefix");
    inputs.insert("stopwatch".to_owned(), stopwatch);
    inputs.extend(
        sides
            .iter()
            .enumerate()
            .map(|(index, (_, tree))| (bench::side_input(index), tree.clone())),
    );

    let (nodes, commands): (Vec<Node>, Vec<Command>) = steps.into_iter().unzip();
    let mut shared = shared_part(&commands);
    let benchmarks = spec.benchmark.iter().zip(&commands).enumerate();
    let benchmarks = benchmarks
        .map(|(index, (entry, own))| bench::Entry {
            turns: turns(spec, entry),
            expects_same_output: warns && super::output::is_checked(entry),
            ..describe(index, entry, own, &mut shared)
        })
        .collect();
    let task = Compare {
        command: shared,
        sides: sides.iter().map(|(name, _)| (*name).to_owned()).collect(),
        benchmarks,
        pairing,
        limits,
    };
    let first = nodes
        .into_iter()
        .next()
        .ok_or_else(|| no_benchmarks(planner.target))?;
    Ok(Node {
        name: COMPARE.to_owned(),
        action: Action::Task(Box::new(task)),
        inputs,
        load: Load::Alone,
        timeout: None,
        retry: any_retry(&spec.benchmark)?,
        slots: spec
            .benchmark
            .iter()
            .filter_map(|entry| entry.slot.clone())
            .collect(),
        ..first
    })
}

fn turns(spec: &Spec, entry: &Workload) -> Turns {
    let mut modes = entry.cmake.iter().flat_map(|work| &work.modes);
    // A slot stands for something that two runs cannot use at once.
    if spec.compare.turns == Some(false) || entry.slot.is_some() {
        Turns::Never
    // A linker works in threads, which share one core at a cost.
    } else if entry.has_modes() && !modes.any(|mode| mode.only_links()) {
        Turns::EvenIfParallel
    } else {
        Turns::IfSerial
    }
}

fn stopwatch(planner: &mut Planner) -> Input {
    let command = planner
        .command(r#"$CC -O1 $CFLAGS "$BUILDER_ROOT/step/stopwatch.c" $LDFLAGS -o "$OUT/stopwatch""#)
        .file("stopwatch.c", bench::STOPWATCH_SOURCE)
        .output("OUT", "out");
    let node = planner.step("stopwatch", command).hint(
        "^exit status 127$",
        "timing benchmarks needs a C compiler in the image",
    );
    planner.add(node).output("out")
}

/// The step that would run one benchmark by itself, on the installed tree `prefix`.
pub(super) fn own_step(
    planner: &Planner,
    entry: &Workload,
    prefix: &Input,
) -> Result<(Node, Command)> {
    let node = planner.workload(Purpose::Benchmark, entry, prefix.clone(), |command| command)?;
    let Action::Run(command) = &node.action else {
        return Err(Error::failed(format!(
            "the benchmark `{}` is no command",
            entry.name
        )));
    };
    let command = command.clone();
    Ok((node, command))
}

/// The variables that all benchmarks agree on, and the files that any of them needs.
fn shared_part(commands: &[Command]) -> Command {
    let mut shared = commands.first().cloned().unwrap_or_default();
    shared.env.retain(|name, value| {
        commands
            .iter()
            .all(|command| command.env.get(name) == Some(value))
    });
    shared
        .files
        .extend(commands.iter().flat_map(|command| command.files.clone()));
    shared
        .files
        .retain(|name, _| !["run.sh", "prepare.sh"].contains(&name.as_str()));
    shared
}

/// A benchmark's own variables travel in `shared` under other names. Its scripts take
/// them back on their first line, which keeps the line numbers in bash's messages right.
fn describe(index: usize, entry: &Workload, own: &Command, shared: &mut Command) -> bench::Entry {
    let mut exports = String::new();
    for (name, value) in &own.env {
        if !shared.env.contains_key(name) {
            let carrier = format!("BUILDER_{index}_{name}");
            exports += &format!("export {name}=\"${carrier}\"; ");
            shared.env.insert(carrier, value.clone());
        }
    }
    let script = |file: &str| own.files.get(file).map(|text| format!("{exports}{text}"));
    bench::Entry {
        name: entry.name.to_string(),
        primary: !entry.secondary,
        run: script("run.sh").unwrap_or_default(),
        prepare: script("prepare.sh"),
        timeout: entry.timeout.map(|time| time.0),
        turns: Turns::Never,
        expects_same_output: false,
    }
}

/// A batch holds runs of all benchmarks, and is repeated as a whole.
fn any_retry(benchmarks: &[Workload]) -> Result<Option<Retry>> {
    let retries = || benchmarks.iter().filter_map(|entry| entry.retry.as_ref());
    let Some(times) = retries().map(|retry| retry.times).max() else {
        return Ok(None);
    };
    let signs: Vec<String> = retries().map(|retry| format!("(?:{})", retry.on)).collect();
    Ok(Some(Retry {
        on: signs.join("|").try_into().map_err(Error::usage)?,
        times,
    }))
}
