//! The Windows case of docs/bisect.md, with clang-cl.

use serde_json::json;

use super::History;
use crate::project::Project;

#[test]
fn the_wrong_runtime_is_found_and_taken_out_with_its_four_follow_ups() {
    let history = History(Project::empty());
    history.sh(&format!(
        "python3 '{}/docs/bisect/history.py' .; ln -s profile src",
        env!("CARGO_MANIFEST_DIR")
    ));
    history.edit(
        "profile.yaml",
        "build.sh",
        &format!("build.sh {}", history.nonce()),
    );
    history.sh("echo staged >> src/LICENSE; git -C src add LICENSE; echo loose >> src/writer.c");
    let commit = |number: usize| history.git(&format!("rev-parse main~{}", 200 - number));
    let before = history.state();

    let bisect = "bisect profile.yaml --good v1.0 --bad main";
    let found = history.run(bisect).blames(&commit(70));
    assert_eq!(found.json["failure"]["name"], "rules");
    assert!(
        found.json["evidence"]
            .as_str()
            .unwrap()
            .contains("breaks `crt: static`")
    );
    assert!(
        found.stderr.contains("use of undeclared identifier") || found.json["skipped"] != json!([]),
        "{}",
        found.stderr
    );
    assert!(found.builds() <= 11, "{}", found.stderr);
    assert_eq!(
        history
            .run(&format!("{bisect} --match msvcrt"))
            .blames(&commit(70))
            .builds(),
        0
    );

    let reverted = history
        .run(&format!("revert profile.yaml --culprit {}", commit(70)))
        .ok();
    assert_eq!(
        reverted.json["reverted"],
        json!([140, 120, 88, 75, 70].map(commit))
    );
    assert_eq!(reverted.json["verified"], true);
    assert_eq!(
        reverted.json["unrelated"],
        json!([{"name": "test:licence", "target": "x86_64-pc-windows-msvc"}])
    );
    assert_eq!(history.state(), before);

    let branch = reverted.json["branch"].as_str().unwrap();
    assert_eq!(history.git(&format!("rev-parse {branch}^")), commit(200));
    assert_eq!(
        history.git(&format!("diff --numstat main {branch}")),
        "1\t1\tbuild.sh\n0\t1\tdocs/pool\n0\t1\tpool.c\n0\t1\tprofile.h\n0\t2\tstatus.c"
    );
    let message = history.git(&format!("log -1 --format=%B {branch}"));
    for part in [
        &commit(140),
        "conflicts with the revert, in build.sh",
        "as a follow-up",
        "`plain` fails",
        "test:licence",
    ] {
        assert!(message.contains(part), "{message}");
    }

    let shipped = history
        .run(&format!("build profile.yaml --rev {branch} --set test=[]"))
        .ok();
    assert!(shipped.steps("cached").contains(&"plain"));
    let manifest = history.read("dist/profile-1.0-x86_64-pc-windows-msvc.json");
    assert!(manifest.contains(reverted.json["commit"].as_str().unwrap()));
}
