//! `mirror`: what it fetches, what it keeps to, and what it refuses.

use serde_json::json;

use super::{OTHER, build, flip, index, publish, tarball, team};
use crate::file_server::FileServer;
use crate::project::{HOST, Project, Ran};

fn mirror(project: &Project, source: &str, more: &str) -> Ran {
    let mut command = project.command(&format!(
        "--json mirror {source} copy --trust team.pub {more}"
    ));
    Ran::of(command.env("no_proxy", "127.0.0.1"))
}

#[test]
fn only_what_is_new_damaged_or_unfinished_is_fetched() {
    let project = team();
    build(&project, "1", "dist");
    publish(&project, "dist").ok();
    let server = FileServer::of(project.path("site"));
    server.demand("Bearer t");
    mirror(&project, &server.url, "").fails(1, "`credentials`");
    project.settings(&format!("credentials: {{'{}': {{token: t}}}}", server.url));
    let fetched = |more: &str| {
        server.requests();
        mirror(&project, &server.url, more).ok();
        project.sh("diff -r site copy");
        let requests = server.requests().into_iter();
        Vec::from_iter(requests.filter(|request| request.contains("/releases/")))
    };
    assert!(!fetched("").is_empty());
    assert_eq!(fetched(""), [""; 0]);

    build(&project, "2", "dist");
    publish(&project, "dist").ok();
    server.cut_short(Some(".tar.xz"));
    mirror(&project, &server.url, "").fails(1, "cut short");
    assert_eq!(
        project.run("verify copy --trust team.pub").ok().json["serial"],
        1
    );
    let part: u64 = project
        .sh("cat copy/.builder-partial/* | wc -c")
        .trim()
        .parse()
        .unwrap();
    server.cut_short(None);
    let rest = fetched("");
    assert_eq!(rest.len(), 1);
    assert!(rest[0].contains(&tarball("2")) && rest[0].contains(&format!("bytes={part}-")));

    let file = format!("copy/{}", tarball("1"));
    flip(&project, &file);
    project.sh(&format!("rm copy/{} copy/index.html", tarball("2")));
    assert_eq!(fetched("").len(), 2);
    // As a disk would do it, with no new time.
    flip(&project, &file);
    project.sh(&format!("touch -d 2001-01-01 {file}"));
    assert_eq!(fetched("--recheck").len(), 1);
    let mut remote = project.command(&format!("verify {} --trust team.pub", server.url));
    Ran::of(remote.env("no_proxy", "127.0.0.1")).ok();
}

#[test]
fn a_mirror_keeps_to_chosen_targets_and_channels() {
    let project = team();
    for version in ["1", "2"] {
        build(
            &project,
            version,
            &format!("v{version} --target host --target {OTHER}"),
        );
    }
    publish(&project, "v1 --channel stable").ok();
    publish(&project, "v2 --channel nightly").ok();
    let kept = |more: &str| {
        mirror(&project, "site", more).ok();
        project.run("verify copy --trust team.pub").ok();
        project.sh("find copy -name '*.tar.xz' -printf '%f\\n' | sort | xargs")
    };
    assert_eq!(
        kept("--channel stable --target host"),
        format!("tool-1-{HOST}.tar.xz\n")
    );
    assert!(!project.read("copy/index.html").contains(OTHER));
    project
        .run("mirror site ./site --channel stable")
        .fails(2, "the same place");
    project
        .run("mirror copy third")
        .fails(1, "may keep to other targets");
    project
        .run("site renew copy --sign-key team.key")
        .fails(2, "this is a mirror");
    mirror(&project, "site", "--channel stabel").fails(2, "did you mean `stable`");
    assert_eq!(
        kept(&format!("--target {OTHER}")),
        format!("tool-1-{OTHER}.tar.xz tool-2-{OTHER}.tar.xz\n")
    );
    kept("");
    project.sh("diff -r -x signatures site copy");
}

#[test]
fn what_is_forged_stale_or_damaged_leaves_the_mirror_as_it_was() {
    let project = team();
    for version in ["1", "2", "3"] {
        build(&project, version, &format!("v{version}"));
        publish(&project, &format!("v{version}")).ok();
        project.sh(&format!("cp -r site serial{version}"));
    }
    mirror(&project, "serial2", "").ok();
    mirror(&project, "serial1", "").fails(1, "older than the mirror's");
    project.run("site renew serial1 --sign-key team.key").ok();
    mirror(&project, "serial1", "").fails(1, "both have serial 2");
    project
        .run("publish v3 --to elsewhere --sign-key team.key")
        .ok();
    mirror(&project, "elsewhere", "").fails(1, "another site");

    let signature = format!(
        "signatures/{}.*",
        &project.sh("sha256sum site/index.json")[..64]
    );
    let signature = project.sh(&format!("cd site; ls {signature}"));
    for file in [
        "index.json",
        "index.json.minisig",
        signature.trim(),
        &tarball("3"),
    ] {
        flip(&project, &format!("site/{file}"));
        mirror(&project, "site", "").fails(1, file);
        flip(&project, &format!("site/{file}"));
    }
    assert_eq!(
        project.run("verify copy --trust team.pub").ok().json["serial"],
        2
    );
    assert!(!project.path(&format!("copy/{}", tarball("3"))).exists());

    project.sh("mkdir copy/dist; touch copy/dist/channel-rust-beta.toml; sed -i '1s/ 1 / 0 /' copy/index.html");
    let planted = project.run("verify copy --trust team.pub");
    planted
        .fails(1, "channel-rust-beta.toml")
        .fails(1, "index.html");

    for path in [
        "../outside",
        "releases/../../outside",
        "dist/channel-rust-stable.toml",
    ] {
        let mut forged = index(&project, "serial3");
        forged["keys"] = json!([]);
        forged["releases"][0]["shared"][path] = json!({"sha256": "0".repeat(64), "size": 1});
        project.write("site/index.json", &forged.to_string());
        project
            .run("mirror site fresh")
            .fails(1, path)
            .fails(1, "cannot");
    }
}
