//! What a step cannot reach, and what happens where there can be no sandbox.

use std::net::TcpListener;
use std::process::Command;

use crate::project::{HOST, Project, Ran};

#[test]
fn a_step_reaches_no_server_file_or_variable_of_the_host() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let secret = tempfile::NamedTempFile::new().unwrap();
    let (port, file) = (server.local_addr().unwrap().port(), secret.path().display());
    let probes = format!(
        "exec >$OUT/reached
        if (: >/dev/tcp/127.0.0.1/{port}); then echo server; fi
        if cat {file}; then echo file; fi
        if grep -qs HOST_SECRE[T]= /proc/$$/environ /proc/1/environ; then echo variable; fi"
    );
    let tool = Project::script(&probes, "");
    let reached = |arguments: &str| {
        Ran::of(tool.command(arguments).env("HOST_SECRET", "1")).ok();
        tool.sh(&format!("tar xOf dist/*.tar.xz tool-1-{HOST}/reached"))
    };
    assert_eq!(reached("build tool.yaml"), "");
    assert!(server.accept().is_err());
    // Without the sandbox the same probes get through, and the manifest says so.
    assert!(reached("build tool.yaml --runner host").starts_with("server\nfile\n"));
    assert!(
        tool.read(&format!("dist/tool-1-{HOST}.json"))
            .contains("\"hermetic\": false")
    );
}

#[test]
fn a_step_changes_its_own_source_only() {
    let script = "echo changed >>file1; rm file2; mv folder moved; cat file1 >$OUT/seen
        if echo changed >$INPUTS/data/file1 || touch /usr/bin/x; then exit 1; fi
        echo $(id -un) $HOSTNAME $PWD $(umask) >>$OUT/seen";
    let tool = Project::script(script, "  inputs: [data]\ninputs: {data: {path: src}}");
    // Enough files for the source to be mounted and not copied.
    tool.sh(
        "mkdir src/folder; for n in {1..300}; do echo $n >src/file$n; done; touch src/folder/file",
    );
    for version in [1, 2] {
        tool.run(&format!("build tool.yaml --set build.env.ROUND={version}"))
            .ok();
        assert_eq!(
            tool.sh(&format!("tar xOf dist/*.tar.xz tool-1-{HOST}/seen")),
            "1\nchanged\nbuilder builder /builder/src 0022\n"
        );
    }
}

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
