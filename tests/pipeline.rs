//! From a recipe to a tarball, and what a second run repeats.

use crate::project::{HOST, Project};

#[test]
fn a_recipe_becomes_a_checked_tarball_and_only_changes_are_repeated() {
    let calc = Project::calc();
    // `plan` compares a step with the store's last of that name, which no other test may be.
    calc.edit("calc.yaml", "name: mix", "name: own");
    let plan = calc.run("plan calc.yaml").ok();
    assert!(
        plan.steps("to-run").contains(&"instrument") && plan.steps("pending").contains(&"bolt")
    );

    let first = calc.run("build calc.yaml").ok();
    for step in [
        "instrument",
        "train:own",
        "merge",
        "optimize",
        "bolt-instrument",
        "bolt-train:own",
        "bolt",
        "pack",
        "test:smoke",
    ] {
        assert!(first.steps("ran").contains(&step), "{step}");
    }
    assert_eq!(first.json["warnings"], serde_json::json!([]));
    let stem = format!("calc-1.10-{HOST}");
    let checked = calc.sh(&format!(
        "cd dist; sha256sum -c SHA256SUMS {stem}.tar.xz.sha256"
    ));
    assert_eq!(
        checked,
        format!("{stem}.profiles.tar.xz: OK\n{stem}.tar.xz: OK\n{stem}.tar.xz: OK\n")
    );
    assert!(
        calc.read("dist/SHA256SUMS")
            .contains(first.json["artifacts"][0]["sha256"].as_str().unwrap())
    );
    calc.sh(&format!(
        "tar xf dist/{stem}.tar.xz; readelf -S {stem}/bin/calc | grep bolt.org.text"
    ));
    assert_eq!(
        calc.sh(&format!("{stem}/bin/calc work/train.txt")),
        calc.sh("cc src/*.c -o stock; ./stock work/train.txt")
    );
    let manifest: serde_json::Value =
        serde_json::from_str(&calc.read(&format!("dist/{stem}.json"))).unwrap();
    assert_eq!(
        (&manifest["hermetic"], &manifest["gates"]["test:smoke"]),
        (&true.into(), &"passed".into())
    );
    assert!(
        manifest["tools"]["clang"]
            .as_str()
            .unwrap()
            .contains("clang version")
    );

    let second = calc.run("build calc.yaml --locked").ok();
    assert_eq!(
        (second.steps("ran"), &second.json["artifacts"]),
        (vec![], &first.json["artifacts"])
    );

    calc.write("work/train.txt", "30000 ++^\n");
    let plan = calc.run("plan calc.yaml").ok();
    assert_eq!(plan.steps("to-run"), ["train:own"]);
    assert!(plan.stdout.contains("changed: the tree `inputs/work`"));
    let third = calc.run("build calc.yaml").ok();
    assert!(
        third.steps("cached").contains(&"instrument") && third.steps("ran").contains(&"optimize")
    );
    assert_ne!(
        third.json["artifacts"][0]["sha256"],
        first.json["artifacts"][0]["sha256"]
    );
}
