//! What is the sandbox's alone, and what happens where there can be none. `runners` tests what a step cannot reach.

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

#[test]
fn only_a_step_that_runs_the_product_sees_the_kernels_huge_page_mode() {
    const MODE: &str = "/sys/kernel/mm/transparent_hugepage/enabled";
    let mode = std::fs::read_to_string(MODE).unwrap_or_default();
    let sees = format!(
        "[ \"$(cat {MODE})\" = \"{}\" -a ! -e /sys/devices ]",
        mode.trim()
    );
    let tool = Project::script(
        "[ ! -e /sys ]",
        &format!("test: [{{name: sees, run: '{sees}'}}]"),
    );
    assert!(
        tool.run("build tool.yaml")
            .ok()
            .steps("ran")
            .contains(&"test:sees")
    );
}
