//! A bad day: a build that is killed, a disk that fills, a store that is pruned meanwhile.
//! None may leave a wrong tarball, and the next run must give the right one.

use std::process::Stdio;
use std::time::Instant;

use crate::project::{HOST, Project};

/// The tarball is right if it holds these, which depend on the source and took time to write.
const SCRIPT: &str =
    r#"mkdir "$OUT/parts"; for n in $(seq 40); do (cat round; seq 3000) >"$OUT/parts/$n"; done"#;
const TEST: &str = r#"test: [{name: whole, run: 'test -s "$PREFIX/parts/40"'}]"#;

/// Checks the tarball and its sum, and that it is of one of the `rounds`.
fn tarball_is_of(tool: &Project, rounds: &[usize]) {
    let parts = tool.sh(&format!(
        "tar -xOf dist/tool-1-{HOST}.tar.xz --wildcards '*/parts/*'"
    ));
    let numbers: String = (1..=3000).map(|number| format!("{number}\n")).collect();
    let is_of = |round| parts == format!("round {round}\n{numbers}").repeat(40);
    assert!(rounds.iter().any(is_of), "not of the rounds {rounds:?}");
}

/// Gives the build new work.
fn begin(tool: &Project, round: usize) {
    tool.write("src/round", &format!("round {round}\n"));
}

#[test]
fn a_hundred_kills_at_random_moments_leave_no_wrong_tarball() {
    let tool = Project::script(SCRIPT, TEST);
    let timed_build = |round| {
        begin(&tool, round);
        let started = Instant::now();
        tool.run("build tool.yaml").ok();
        started.elapsed()
    };
    timed_build(0);
    let mut usual = timed_build(1);
    let (mut dice, mut kills, mut round) = (fastrand::Rng::with_seed(10), 0, 1);
    while kills < 100 {
        round += 1;
        begin(&tool, round);
        let mut command = tool.command("build tool.yaml");
        let command = command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut build = command.spawn().unwrap();
        std::thread::sleep(usual.mul_f64(dice.f64()));
        build.kill().unwrap();
        // Aims at the whole run, however busy the machine is.
        match build.wait().unwrap().code() {
            None => (kills, usual) = (kills + 1, usual.mul_f64(1.02)),
            Some(0) => usual = usual.mul_f64(0.9),
            Some(status) => panic!("round {round} ended with status {status}"),
        }
        tarball_is_of(&tool, &[round - 1, round]);
        tool.run("build tool.yaml").ok();
        tarball_is_of(&tool, &[round]);
        tool.run("verify dist").ok();
    }
}

/// Builds with `folder` on a file system that grows until it is enough, and gives the failures' output.
fn on_a_growing_disk(tool: &Project, folder: &str, step_kib: usize) -> Vec<String> {
    tool.write("grow.sh", include_str!("faults/grow.sh"));
    let output = tool.sh(&format!(
        "unshare --map-root-user --mount bash grow.sh {folder} {step_kib}"
    ));
    output.split_terminator('\0').map(str::to_owned).collect()
}

#[test]
fn a_full_disk_is_named_and_more_room_mends_it() {
    for (folder, step_kib) in [("store", 24), ("dist", 4)] {
        let mut tool = Project::script(SCRIPT, TEST);
        tool.store = tool.path("store");
        begin(&tool, 1);
        let failures = on_a_growing_disk(&tool, folder, step_kib);
        assert!(failures.len() > 3, "{failures:?}");
        for failure in failures {
            assert!(failure.contains("No space left"), "{failure}");
        }
        tarball_is_of(&tool, &[1]);
        tool.run("verify dist").ok();
    }
}

#[test]
fn pruning_all_the_while_spoils_no_build() {
    let mut tool = Project::script(SCRIPT, TEST);
    tool.store = tool.path("store");
    for round in 0..8 {
        // Every other round needs what the last one left, while that is being removed.
        begin(&tool, round / 2);
        tool.sh(r#"rm -rf dist
            "$BUILDER" build tool.yaml --runner host & build=$!
            while kill -0 $build 2>/dev/null; do "$BUILDER" cache --max-size 0 >/dev/null; done
            wait $build"#);
        tarball_is_of(&tool, &[round / 2]);
        tool.run("build tool.yaml --runner host").ok();
        tool.run("verify dist").ok();
    }
}
