//! Steps as actions: the same bytes as here, outputs that stay there, and many at once.

use std::process::Stdio;

use super::server::{Server, hash};
use super::{bytes, shipped, tarball};
use crate::project::{HOST, Project, Ran, is_running, wait_until};

fn is_stored(project: &Project, hash: &str) -> bool {
    project
        .store
        .join(format!("blobs/{}/{hash}", &hash[..2]))
        .exists()
}

#[test]
fn workers_give_the_bytes_that_the_sandbox_gives() {
    let (server, mut calc) = (Server::with_image(), Project::calc());
    server.welcome(&mut calc, "");
    let there = calc.run("build calc.yaml --runner remote").ok();
    assert!(
        bytes(&there, "uploaded") < 50 << 20,
        "the server has the image"
    );

    // Only `merge` reads raw profiles, so they never come here.
    let is_raw_profile = |content: &Vec<u8>| content.starts_with(b"\x81rforpl\xff");
    let blobs = server
        .new_blobs()
        .into_iter()
        .map(|blob| std::fs::read(blob).unwrap());
    let raw: Vec<String> = blobs.filter(is_raw_profile).map(hash).collect();
    assert!(!raw.is_empty() && !raw.iter().any(|hash| is_stored(&calc, hash)));
    assert!(
        calc.run("build calc.yaml --runner remote")
            .ok()
            .steps("ran")
            .is_empty()
    );

    server.welcome(&mut calc, "cache: off");
    let here = calc.run("build calc.yaml --profiles dist --out here").ok();
    assert!(here.steps("ran").contains(&"optimize") && here.steps("ran").contains(&"bolt"));
    assert_eq!(tarball(&here), tarball(&there));

    server.welcome(&mut calc, "cache: read-only");
    assert!(calc.run("build calc.yaml").ok().steps("ran").is_empty());
}

#[test]
fn the_image_s_own_sandbox_is_used_where_the_worker_allows_it() {
    let script = r#"echo "$UID $HOSTNAME $PWD $(stat -c '%a %Y' nonce)" > "$OUT/facts"
! touch /usr/new 2>/dev/null && ! touch "$INPUTS/data/new" 2>/dev/null || exit 1"#;
    let mut tool = Project::script(script, "  inputs: [data]\ninputs: {data: {path: src}}");
    let server = Server::with_image();
    server.welcome(&mut tool, "properties: {unixUID: 7, unixGID: 7}");
    tool.run("build tool.yaml --runner remote").ok();
    assert_eq!(
        shipped(&tool, "facts"),
        "1000 builder /builder/src 644 946684800\n"
    );
}

#[test]
fn a_target_s_workers_use_their_own_tools_and_share_nothing() {
    let lend = [
        "/usr:/usr",
        "/usr/bin:/bin",
        "/usr/lib:/lib",
        "/usr/lib64:/lib64",
        "/etc/alternatives:/etc/alternatives",
    ];
    let options = lend.map(|folders| format!("--runner-arg=--ro-bind-mount={folders}"));
    let server = Server::empty(&options.each_ref().map(String::as_str));
    let mut tool = Project::script(r#"echo "$KIND $JOBS $HOSTNAME" > "$OUT/facts""#, "");
    let workers = |isa: &str| {
        format!(
            "targets: {{{HOST}: {{properties: {{ISA: {isa}}}, cores: 3, folder: /tmp, env: {{KIND: own, PATH: /usr/bin}}}}}}"
        )
    };
    let build = "build tool.yaml --runner remote --set image=host";
    server.welcome(&mut tool, &workers("sparc-v9"));
    tool.run(build).fails(1, "sparc-v9");

    let isa = if HOST.starts_with("x86_64") {
        "x86-64"
    } else {
        "arm-a64"
    };
    server.welcome(&mut tool, &workers(isa));
    tool.run(build).ok();
    assert_eq!(shipped(&tool, "facts"), "own 3 buildbox\n");
    assert!(
        tool.read(&format!("dist/tool-1-{HOST}.json"))
            .contains(r#""hermetic": false"#)
    );
    assert_eq!(server.entries(), 0);
}

#[test]
fn steps_run_side_by_side_beyond_this_machine_s_cores_and_end_with_builder() {
    let (server, mut tool) = (Server::with_image(), Project::script("", "test:"));
    let markers = ["a", "b", "c"].map(|name| format!("{}{name}", tool.nonce()));
    let tests = markers
        .each_ref()
        .map(|marker| format!("{{name: {marker}, run: 'exec -a {marker} sleep 600'}}"));
    tool.edit(
        "tool.yaml",
        "test:",
        &format!("test: [{}]", tests.join(", ")),
    );
    server.welcome(&mut tool, "");
    let mut command = tool.command("build tool.yaml --runner remote --jobs 1");
    let builder = command.stderr(Stdio::piped()).spawn().unwrap();
    wait_until("all tests run at once", || {
        markers.iter().all(|marker| is_running(marker))
    });

    tool.sh(&format!("kill -TERM {}", builder.id()));
    assert_eq!(Ran::from(builder.wait_with_output().unwrap()).code, None);
    wait_until("the server ends them", || {
        !markers.iter().any(|marker| is_running(marker))
    });
}

#[test]
fn bisect_probes_several_commits_in_a_round_and_shares_no_incremental_build() {
    let script = r#"cp number "$OUT"; ls "$SCRATCH" > "$OUT/inherited"; touch "$SCRATCH/object""#;
    let mut tool = Project::script(
        script,
        "test: [{name: small, run: '[ $(cat \"$PREFIX/number\") -lt 6 ]'}]",
    );
    tool.edit("tool.yaml", "{path: src}", "{git: src, rev: main}");
    tool.sh("cd src; git init -qb main
        for n in {0..9}; do echo $n > number; git add .; git -c user.name=t -c user.email=t@t.test commit -qm $n; done");
    let bisect = "bisect tool.yaml --good main~9 --bad main --runs 1";
    let server = Server::with_image();
    server.welcome(&mut tool, "width: 2, cache: off");
    let found = tool.run(&format!("{bisect} --runner remote")).ok();
    assert_eq!(
        (
            found.json["subject"].as_str(),
            found.json["rounds"].as_u64()
        ),
        (Some("6"), Some(2))
    );

    server.welcome(&mut tool, "");
    assert_eq!(tool.run(bisect).ok().json["subject"], "6");
    let inherited = hash("object\n");
    assert!(is_stored(&tool, &inherited));
    assert!(server.entries() > 0 && !server.blob(&inherited).exists());
}
