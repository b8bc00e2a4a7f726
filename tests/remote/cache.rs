//! The shared cache, with steps that run on this machine.

use std::fs;

use super::server::{Server, alter, hash};
use super::{bytes, shipped, tarball, warned};
use crate::project::Project;

#[test]
fn what_one_store_built_another_does_not_build_again() {
    let (server, mut calc) = (Server::empty(&[]), Project::calc());
    server.welcome(&mut calc, "");
    let first = calc.run("build calc.yaml").ok();
    assert!(first.steps("cached").is_empty());
    assert!(
        bytes(&first, "uploaded") < 50 << 20,
        "the image need not travel"
    );

    server.welcome(&mut calc, "cache: read-only");
    assert!(calc.run("plan calc.yaml").ok().steps("to-run").is_empty());
    let second = calc.run("build calc.yaml --out again").ok();
    assert_eq!(second.steps("cached"), first.steps("ran"));
    assert_eq!(tarball(&second), tarball(&first));
    calc.run("verify again").ok();
    assert_eq!(bytes(&second, "uploaded"), 0);
    assert!(
        bytes(&second, "downloaded") * 2 < bytes(&first, "uploaded"),
        "only what ships is fetched"
    );
}

#[test]
fn only_a_writer_writes_and_it_makes_up_for_what_it_built_alone() {
    let (server, mut tool) = (Server::empty(&[]), Project::script("", ""));
    server.welcome(&mut tool, "cache: read-only");
    let built = tool.run("build tool.yaml").ok();
    assert_eq!((server.entries(), server.new_blobs().len()), (0, 0));

    tool.settings(&server.settings("cache: read-write"));
    assert!(tool.run("build tool.yaml").ok().steps("ran").is_empty());
    assert_eq!(server.entries(), built.steps("ran").len());

    server.welcome(&mut tool, "cache: off");
    assert_eq!(
        tool.run("build tool.yaml").ok().steps("ran"),
        built.steps("ran")
    );
}

#[test]
fn what_depends_on_a_machine_is_not_shared() {
    let benchmark =
        "benchmark: [{name: idle, run: ':'}]\nrequire: {speedup: 0.01}\ncompare: {budget: 1s}";
    let (server, mut tool) = (Server::empty(&[]), Project::script("", benchmark));
    server.welcome(&mut tool, "");
    tool.run("build tool.yaml --runner host --set benchmark=[] --set require.speedup=null")
        .ok();
    assert_eq!((server.entries(), server.new_blobs().len()), (0, 0));

    server.welcome(&mut tool, "");
    tool.run("build tool.yaml").ok();
    server.welcome(&mut tool, "");
    assert_eq!(tool.run("build tool.yaml").ok().steps("ran"), ["compare"]);
}

#[test]
fn a_lost_or_altered_blob_is_a_miss() {
    // One file goes in a batch, and the other as a stream.
    let script = "{ cat nonce; head -c 5000000 /dev/zero; } > \"$OUT/large\"";
    let (server, mut tool) = (Server::empty(&[]), Project::script(script, ""));
    server.welcome(&mut tool, "");
    let first = tool.run("build tool.yaml").ok();
    let large = server.blob(&hash(shipped(&tool, "large")));

    fs::remove_file(&large).unwrap();
    server.welcome(&mut tool, "");
    let healing = tool.run("build tool.yaml").ok();
    assert_eq!(
        (healing.steps("ran"), tarball(&healing)),
        (vec!["plain"], tarball(&first))
    );
    assert!(large.exists());

    for blob in [
        large,
        server.blob(&hash(tool.nonce())),
        server.blob(tarball(&first)),
    ] {
        alter(&blob);
    }
    server.welcome(&mut tool, "");
    let misled = tool.run("build tool.yaml --out again").ok();
    assert_eq!(
        (tarball(&misled), warned(&misled, "altered blobs")),
        (tarball(&first), 1)
    );
    tool.run("verify again").ok();

    server.new_blobs().iter().for_each(|blob| alter(blob));
    server.welcome(&mut tool, "");
    assert_eq!(tarball(&tool.run("build tool.yaml").ok()), tarball(&first));
}

#[test]
fn an_absent_server_is_a_warning_unless_steps_run_there() {
    let (mut server, tool) = (Server::empty(&[]), Project::script("", ""));
    server.stop();
    tool.settings(&server.settings(""));
    tool.run("build tool.yaml --runner remote")
        .fails(1, "cannot reach grpc://127.0.0.1");
    let built = tool.run("build tool.yaml").ok();
    assert_eq!(warned(&built, "without the shared cache: cannot reach"), 1);
}

#[test]
fn wrong_settings_name_their_cause() {
    let (server, tool) = (Server::empty(&[]), Project::script("", ""));
    tool.run("build tool.yaml --runner remote")
        .fails(2, "`remote`");
    let address = format!("127.0.0.1:{}", server.port);
    for (settings, cause) in [
        (
            format!("remote: {{url: '{address}'}}"),
            "must start with `grpc://`",
        ),
        (
            format!("remote: {{url: 'grpc://me:hush@{address}'}}"),
            "belongs under `credentials`",
        ),
        (
            format!("remote: {{url: 'grpcs://{address}', ca: tool.yaml}}"),
            "holds no CERTIFICATE",
        ),
        (server.settings("cache: readwrite"), "read-write"),
        (server.settings("key: client.key"), "need a `grpcs://` URL"),
        (
            server.settings("headers-env: {x-key: NO_SUCH_VARIABLE}"),
            "NO_SUCH_VARIABLE is not set",
        ),
        (
            server.settings("headers: {x-key: \"hush\\nhush\"}"),
            "must be one line",
        ),
        (
            server.settings("targets: {aarch64-apple-darwn: {}}"),
            "aarch64-apple-darwin",
        ),
    ] {
        tool.settings(&settings);
        let ran = tool.run("build tool.yaml").fails(2, cause);
        assert!(
            ran.stderr.contains("config.yaml") && !ran.stderr.contains("hush"),
            "{}",
            ran.stderr
        );
    }
}
