//! The lock file: when it changes, and when it must not.

use super::Copier;
use crate::file_server::FileServer;

/// The source is the download `a`, and the input `work` is `b`.
fn served() -> (Copier, FileServer) {
    let project = Copier::new();
    project.sh("mkdir www; printf 1 > www/a; printf 2 > www/b");
    let server = FileServer::of(project.path("www"));
    project.take(&format!("{{url: {0}/a}}\ninputs: {{work: {{url: {0}/b}}}}\ntest: [{{name: t, run: 'test -e \"$INPUTS/work/b\"'}}]", server.url));
    (project, server)
}

const SHA256_OF_1: &str = "6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b";
const SHA256_OF_2: &str = "d4735e3a265e16eee03f59718b9b5d03019c07d8b6c51f90da3a666eec13ab35";

#[test]
fn the_first_run_writes_the_lock_unless_it_is_forbidden() {
    let (project, server) = served();
    project.build("--locked").fails(1, "--locked forbids");
    assert!(server.requests().is_empty() && !project.path("copy.lock").exists());
    project.run("lock copy.yaml").ok();
    let expected = serde_json::json!({"version": 1, "pins": {
        "source": {format!("url {}/a", server.url): {"sha256": SHA256_OF_1}},
        "work": {format!("url {}/b", server.url): {"sha256": SHA256_OF_2}},
    }});
    assert_eq!(
        project
            .read("copy.lock")
            .parse::<serde_json::Value>()
            .unwrap(),
        expected
    );
}

#[test]
fn a_changed_download_is_refused_until_its_pin_is_moved() {
    let (project, _server) = served();
    project.build("").ok();
    project.sh("printf 3 | tee www/a www/b; rm -r store");
    project.build("").fails(1, "has the wrong sha256");
    project.sh("printf 2 > www/b");
    project
        .run("lock copy.yaml --update work")
        .fails(1, &format!("expected {SHA256_OF_1}"));
    project.run("lock copy.yaml --update source").ok();
    assert_eq!(project.shipped_with("--locked"), "a=3");
}

#[test]
fn a_long_url_with_odd_characters_is_found_in_the_lock_again() {
    let (project, server) = served();
    project.take(&format!(
        "{{url: '{}/a?é=\"\\#{}'}}",
        server.url,
        "x".repeat(2000)
    ));
    project.build("").ok();
    assert_eq!(project.shipped_with("--locked"), "a=1");
}

#[test]
fn unused_pins_stay_until_a_full_update() {
    let (project, server) = served();
    project.build("").ok();
    project
        .take(&format!("{{url: {}/b}}", server.url))
        .build("")
        .ok();
    assert!(project.read("copy.lock").contains(SHA256_OF_1));
    project.run("lock copy.yaml --update").ok();
    assert!(!project.read("copy.lock").contains(SHA256_OF_1));
}

#[test]
fn a_lock_is_read_as_saved_and_a_broken_one_is_named_and_kept() {
    let (project, _server) = served();
    project.build("").ok();
    let clean = project.read("copy.lock");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    project.write("copy.lock", &windows);
    project.build("").ok();
    assert_eq!(project.read("copy.lock"), windows);

    for (text, cause) in [
        (
            clean.replace("\"version\": 1", "\"version\": 2"),
            "the lock has version 2",
        ),
        (
            "[[package]]\nname = \"of Cargo\"\n".to_owned(),
            "not a lock of builder",
        ),
    ] {
        project.write("copy.lock", &text);
        project.run("lock copy.yaml --update").fails(2, cause);
        assert_eq!(project.read("copy.lock"), text);
    }
    project.write(
        "copy.lock",
        &clean.replace("    \"work\"", "<<<<<<< HEAD\n    \"work\""),
    );
    project
        .build("")
        .fails(2, "copy.lock:9: a merge has left a conflict");
    project.run("lock copy.yaml --update").ok();
    assert_eq!(project.read("copy.lock"), clean);
}
