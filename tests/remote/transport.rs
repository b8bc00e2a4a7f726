//! TLS, client certificates, tokens and broken connections, through a real proxy.

use std::process::Command;

use super::faults::{SLOW, disturbed};
use super::server::{Process, ROOT, Server, free_port};
use super::{shipped, warned};
use crate::project::Project;

#[test]
fn a_guarded_server_is_reached_and_a_cut_connection_taken_up_again() {
    let (server, mut tool) = (Server::with_image(), Project::script(SLOW, ""));
    server.welcome(&mut tool, "");
    let (port, folder) = (free_port(), tool.path("proxy"));
    std::fs::create_dir(&folder).unwrap();
    let proxy = || {
        let mut command = Command::new(format!("{ROOT}/tests/remote/proxy.sh"));
        command
            .current_dir(&folder)
            .arg(format!("{ROOT}/target/tools/remote/nginx"));
        command.args([port, server.port].map(|port| port.to_string()));
        Process::listening(command, port)
    };
    let settings = format!(
        "credentials: {{'grpcs://127.0.0.1:{port}': {{token: sesame}}}}
remote: {{url: 'grpcs://127.0.0.1:{port}', ca: proxy/ca.pem, certificate: proxy/client.pem, key: proxy/client.key, headers: {{x-team: compilers}}}}"
    );

    let mut running = Some(proxy());
    for (right, wrong, cause) in [
        ("sesame", "barley", "Unauthenticated"),
        ("compilers", "linkers", "PermissionDenied"),
        ("ca: proxy/ca.pem,", "", "UnknownIssuer"),
        (
            "certificate: proxy/client.pem, key: proxy/client.key,",
            "",
            "400",
        ),
    ] {
        tool.settings(&settings.replace(right, wrong));
        tool.run("build tool.yaml --runner remote").fails(1, cause);
    }

    tool.settings(&settings);
    let built = disturbed(&tool, || {
        drop(running.take());
        running = Some(proxy());
    });
    assert_eq!(warned(&built.ok(), ""), 0);
    assert_eq!(shipped(&tool, "nonce"), tool.nonce());
    assert!(
        tool.read("proxy/calls.log")
            .contains("Execution/WaitExecution")
    );
}
