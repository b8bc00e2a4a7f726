//! A server that restarts, loses blobs or alters them while steps run on it.

use std::fs;
use std::process::Stdio;

use super::server::{Server, alter, hash};
use super::{shipped, warned};
use crate::project::{Project, Ran, is_running, wait_until};

const BUILD: &str = "build tool.yaml --runner remote";

/// Builds a project whose step takes a while, and calls `meanwhile` when that runs.
pub fn disturbed(tool: &Project, meanwhile: impl FnOnce()) -> Ran {
    let mut command = tool.command(&format!("--json {BUILD}"));
    let builder = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the step runs", || {
        is_running(&format!("slow-{}", tool.nonce()))
    });
    meanwhile();
    builder.wait_with_output().unwrap().into()
}

pub const SLOW: &str = r#"(exec -a "slow-$(cat nonce)" sleep 2)"#;

#[test]
fn a_restart_that_loses_the_build_s_blobs_ends_in_a_correct_build() {
    let test = r#"test: [{name: same, run: 'cmp "$PREFIX/nonce" "$SRC/nonce"'}]"#;
    let (mut server, mut tool) = (Server::with_image(), Project::script(SLOW, test));
    server.welcome(&mut tool, "");
    let built = disturbed(&tool, || {
        server.stop();
        server
            .new_blobs()
            .iter()
            .for_each(|blob| fs::remove_file(blob).unwrap());
        server.start();
    });
    assert!(built.ok().steps("ran").contains(&"test:same"));
    assert_eq!(shipped(&tool, "nonce"), tool.nonce());
}

#[test]
fn a_step_that_fails_for_a_blob_lost_under_it_runs_again() {
    let script = format!("{SLOW}\ncat /etc/debian_version > \"$OUT/version\"");
    let (server, mut tool) = (Server::with_image(), Project::script(&script, ""));
    let reference = Project::script(&script.replace(SLOW, ""), "");
    reference.run("build tool.yaml").ok();
    let version = shipped(&reference, "version");
    server.welcome(&mut tool, "");
    disturbed(&tool, || {
        fs::remove_file(server.blob(&hash(&version))).unwrap()
    })
    .ok();
    assert_eq!(shipped(&tool, "version"), version);

    // The same file of the image, altered: the step fails on the worker, and passes here.
    alter(&server.blob(&hash(&version)));
    tool.edit(
        "tool.yaml",
        r#"(exec -a \"slow-$(cat nonce)\" sleep 2)"#,
        &format!("grep -qxF {} /etc/debian_version", version.trim()),
    );
    assert_eq!(warned(&tool.run(BUILD).ok(), "altered blobs"), 1);
    assert_eq!(shipped(&tool, "version"), version);
}

#[test]
fn an_input_that_the_server_has_altered_reaches_no_product() {
    let (server, mut tool) = (Server::with_image(), Project::script("", ""));
    server.welcome(&mut tool, "cache: off");
    tool.run(BUILD).ok();
    alter(&server.blob(&hash(tool.nonce())));
    server.welcome(&mut tool, "cache: off");
    assert_eq!(warned(&tool.run(BUILD).ok(), "altered blobs"), 1);
    assert_eq!(shipped(&tool, "nonce"), tool.nonce());

    server.new_blobs().iter().for_each(|blob| alter(blob));
    server.welcome(&mut tool, "cache: off");
    assert_eq!(warned(&tool.run(BUILD).ok(), "altered blobs"), 1);
    assert_eq!(shipped(&tool, "nonce"), tool.nonce());
}
