//! Slots, across `builder` processes.

use std::fs::File;
use std::process::{Child, Stdio};

use crate::project::{Project, Ran, is_running, wait_until};
use crate::runners::tiny;

fn hold(project: &Project, script: &str, log: &str) -> Child {
    let mut command = project.command("slot gpu -- bash -c");
    let log = File::create(project.path(log)).unwrap();
    command.arg(script).stderr(log).spawn().unwrap()
}

#[test]
fn eight_processes_never_have_three_inside_a_slot_of_two() {
    let project = Project::empty();
    project.settings("slots: {gpu: {size: 2}}");
    // Nobody leaves before all are inside or waiting, so a third would be seen.
    let script = "echo + >>trace; until [ -e go ]; do sleep 0.02; done; sleep 0.05; echo - >>trace";
    let children: Vec<Child> = (0..8)
        .map(|n| hold(&project, script, &format!("log{n}")))
        .collect();
    project.sh(": >>trace");
    wait_until("all have asked", || {
        let waiting = (0..8).filter(|n| {
            project
                .read(&format!("log{n}"))
                .contains("for the slot `gpu` of size 2")
        });
        let inside = project.read("trace").lines().count();
        inside >= 2 && waiting.count() + inside >= 8
    });
    project.write("go", "");
    assert!(
        children
            .into_iter()
            .all(|mut child| child.wait().unwrap().success())
    );
    let trace = project.read("trace");
    let inside = trace.lines().scan(0, |inside, line| {
        *inside += if line == "+" { 1 } else { -1 };
        Some(*inside)
    });
    assert_eq!((inside.max(), trace.lines().count()), (Some(2), 16));
}

#[test]
fn a_killed_holder_frees_its_place_and_its_command_ends() {
    let tool = tiny("", "test: [{name: kernels, run: 'true', slot: gpu}]");
    let mut holder = hold(
        &tool,
        "(exec -a holder-$(cat src/nonce) sleep 600); true",
        "log",
    );
    let marker = format!("holder-{}", tool.nonce());
    wait_until("the slot is held", || is_running(&marker));
    let mut build = tool.command("--json build tool.yaml");
    let build = build
        .stdout(Stdio::piped())
        .stderr(File::create(tool.path("log")).unwrap())
        .spawn()
        .unwrap();
    wait_until("the entry waits", || {
        tool.read("log")
            .contains("wait test:kernels, for the slot `gpu` of size 1")
    });
    assert!(!tool.read("log").contains("start test:kernels"));
    holder.kill().unwrap();
    holder.wait().unwrap();
    let ran = Ran::from(build.wait_with_output().unwrap()).ok();
    assert!(ran.steps("ran").contains(&"test:kernels"));
    wait_until("the command is gone", || !is_running(&marker));
}

#[test]
fn the_command_keeps_its_arguments_input_and_status() {
    let said = Project::empty().sh(
        r#"echo in | "$BUILDER" slot gpu -- "$BUILDER" slot gpu -- bash -c 'cat; echo "$0"; exit 9' '$(x) --json' || echo $?"#,
    );
    assert_eq!(said, "in\n$(x) --json\n9\n");
    Project::empty()
        .run("slot ../gpu -- true")
        .fails(2, "must start with a letter");
}

#[test]
fn only_the_holders_of_a_slot_see_its_devices() {
    let tool = tiny(
        "",
        "test:
  - {name: entry, run: 'test -c /dev/kmsg', slot: gpu}
  - {name: command, run: 'builder slot gpu -- test -c /dev/kmsg'}
  - {name: other, run: 'test ! -e /dev/kmsg', slot: disk}",
    );
    tool.settings("slots: {gpu: {devices: [/dev/kmsg]}}");
    tool.run("build tool.yaml").ok();
    tool.settings("slots: {gpu: {size: 0}}");
    tool.run("build tool.yaml").fails(2, "config.yaml:");
}
