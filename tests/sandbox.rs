//! What happens where there can be no sandbox. `runners` tests what a step cannot reach.

use std::process::Command;

use crate::project::{HOST, Project, Ran};

#[test]
fn a_kernel_that_forbids_user_namespaces_is_named_with_the_way_out() {
    let tool = Project::script("", "");
    let builder = tool.command("--json build tool.yaml");
    let mut confined = Command::new("bwrap");
    confined
        .args("--dev-bind / / --unshare-user --disable-userns --uid 1000".split(' '))
        .arg(builder.get_program())
        .args(builder.get_args());
    confined.current_dir(tool.path("")).envs(
        builder
            .get_envs()
            .map(|(name, value)| (name, value.unwrap())),
    );
    Ran::of(&mut confined)
        .fails(1, "the kernel forbids user namespaces")
        .fails(1, "--runner host");
}

#[test]
fn this_machines_tools_do_pgo_and_bolt_too() {
    let calc = Project::calc();
    let ran = Ran::of(
        calc.command("--json build calc.yaml --set image=host")
            .env("PATH", "/usr/lib/llvm-22/bin:/usr/bin:/bin"),
    )
    .ok();
    assert!(ran.steps("ran").contains(&"bolt"));
    assert!(
        calc.read(&format!("dist/calc-1.10-{HOST}.json"))
            .contains("\"hermetic\": false")
    );
}
