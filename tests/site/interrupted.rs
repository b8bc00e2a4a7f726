//! `kill -9` at random moments of `publish` and `mirror`.

use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{build_rustup, index, publish, team};
use crate::project::{Project, Ran};

/// Runs `command` whole, and then `rounds` times until a moment within the time that this took.
/// `prepare` comes before each run, and `check` after each kill and after the run that follows it.
pub fn kill_at_random(
    rounds: u32,
    prepare: impl Fn(u32),
    command: impl Fn(u32) -> Command,
    mut check: impl FnMut(u32, bool),
) {
    prepare(0);
    let started = Instant::now();
    Ran::of(&mut command(0)).ok();
    let mut whole = started.elapsed();
    for round in 1..=rounds {
        // A run that ends before its kill does not count, and shows that runs are shorter.
        loop {
            prepare(round);
            let mut child = command(round)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let chance = Sha256::digest(round.to_le_bytes())[0];
            std::thread::sleep(
                whole.mul_f64(
                    (f64::from(round - 1) + f64::from(chance) / 256.0) / f64::from(rounds),
                ),
            );
            child.kill().unwrap();
            match child.wait().unwrap().code() {
                None => break,
                Some(status) => assert_eq!(status, 0),
            }
            whole = whole.mul_f64(0.85);
        }
        check(round, false);
        Ran::of(&mut command(round)).ok();
        check(round, true);
    }
}

/// The releases that a reader finds who knows only the layout. All that is named must be whole.
fn read_whole(project: &Project, site: &str) -> String {
    let hash = |path: &str| {
        let bytes = std::fs::read(project.path(&format!("{site}/{path}")));
        Value::from(hex::encode(Sha256::digest(
            bytes.unwrap_or_else(|_| panic!("no {path}")),
        )))
    };
    let mut ids = Vec::new();
    for release in index(project, site)["releases"].as_array().unwrap() {
        for files in release["targets"]
            .as_object()
            .unwrap()
            .values()
            .chain([&release["shared"]])
        {
            for (path, digest) in files.as_object().unwrap() {
                assert_eq!(hash(path), digest["sha256"], "{path}");
            }
        }
        ids.push(release["date"].as_str().unwrap()[8..].to_owned());
    }
    let channel = project.read(&format!("{site}/dist/channel-rust-stable.toml"));
    let download = regex::Regex::new(r#"xz_url = ".*/(dist/.*)"\nxz_hash = "(.*)""#).unwrap();
    assert_eq!(download.captures_iter(&channel).count(), 3);
    for found in download.captures_iter(&channel) {
        assert_eq!(hash(&found[1]), found[2]);
    }
    ids.join(" ")
}

/// `old` has the first day's release, and `site` has the second's in its place.
fn two_editions() -> Project {
    let project = team();
    build_rustup(&project, "01", "");
    build_rustup(&project, "02", "");
    publish(&project, "day01").ok();
    project.sh("cp -r site old");
    publish(&project, "day02 --keep 1").ok();
    project
}

fn survives(project: &Project, arguments: &str) {
    let listing = |site: &str| {
        project.sh(&format!(
            "cd {site}; find . -path ./signatures -prune -o -print | sort"
        ))
    };
    let (before, after) = (listing("old"), listing("site"));
    let mut midway = 0;
    kill_at_random(
        50,
        |_| drop(project.sh("rm -rf live; cp -r old live")),
        |_| project.command(arguments),
        |_, finished| {
            let (found, files) = (read_whole(project, "live"), listing("live"));
            if finished {
                assert_eq!((&*found, &files), ("02", &after));
                let channel = project.read("live/dist/channel-rust-stable.toml");
                assert_eq!(channel, project.read("site/dist/channel-rust-stable.toml"));
                project.sh("cd live; minisign -qVp ../team.pub -m index.json; cd dist; sha256sum -c *.sha256");
            } else {
                assert!(["01", "01 02", "02"].contains(&&*found), "{found}");
                project.run("verify live --trust team.pub").ok();
                midway += u32::from(files != before && files != after);
            }
        },
    );
    println!("{midway} of 50 kills came between the first write and the last");
    assert!(midway > 0);
}

#[test]
fn publish_leaves_whole_releases_and_the_next_run_finishes() {
    survives(
        &two_editions(),
        "publish day02 --to live --sign-key team.key --keep 1",
    );
}

#[test]
fn mirror_leaves_whole_releases_and_the_next_run_finishes() {
    survives(&two_editions(), "mirror site live --trust team.pub");
}
