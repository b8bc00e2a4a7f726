//! `publish` to a folder: merging, what may change, and the snippets.

use serde_json::json;

use super::{OTHER, build, build_rustup, index, publish, rustup, stable, tarball, team};
use crate::file_server::FileServer;
use crate::project::{HOST, Project};

#[test]
fn folders_merge_into_one_release_unless_their_sources_differ() {
    let project = team();
    build(&project, "1", "here");
    build(&project, "1", &format!("there --target {OTHER}"));
    project.write("src/edition", "two");
    build(&project, "1", &format!("stale --target {OTHER}"));
    publish(&project, "here stale").fails(1, "sources differ");

    publish(&project, "here").ok();
    publish(&project, "stale").fails(1, "sources differ");
    assert_eq!(
        publish(&project, "there here").ok().json["releases"],
        json!(["tool/1"])
    );
    let targets = index(&project, "site")["releases"][0]["targets"].clone();
    assert!(targets.as_object().unwrap().keys().eq([OTHER, HOST]));
    assert_eq!(publish(&project, "here there").ok().json["changed"], false);
    project.run("verify site --trust team.pub").ok();

    project.write("src/edition", "one");
    project.edit("tool.yaml", "cp nonce", "touch $OUT/more; cp nonce");
    build(&project, "1", "again");
    publish(&project, "again").fails(1, "published already, with other bytes");
    project.sh("echo >>$(ls here/*.tar.xz)");
    publish(&project, "here").fails(1, "here does not verify");
    assert_eq!(index(&project, "site")["serial"], 2);
}

#[test]
fn hosts_merge_for_rustup_and_only_the_views_ever_change() {
    let project = team();
    build_rustup(&project, "01", "");
    build_rustup(&project, "01", &format!("--target {OTHER} --out other01"));
    build_rustup(&project, "02", "");
    build_rustup(&project, "02", &format!("--target {OTHER} --out other02"));
    publish(&project, "day01 other02").fails(1, "different dates");
    publish(&project, "day01 other01").ok();
    let channel = project.read("site/dist/channel-rust-stable.toml");
    assert!(channel.contains(&format!("rustc-1.96.0-{OTHER}.tar.xz")));
    let server = FileServer::of(project.path("site"));
    assert_eq!(stable(&project, &server.url), "rustc 01\n");

    project.sh("cd site; find . -type f -exec sha256sum {} + >../before");
    let second = publish(&project, "day02").ok();
    assert!(second.stderr.contains(&format!("`stable` had {OTHER}")));
    publish(&project, "other02").fails(1, "a dated rustup channel never changes");
    assert_eq!(stable(&project, &server.url), "rustc 02\n");
    let changed = project.sh("cd site; { sha256sum -c ../before || true; } | sed -n 's/: FAILED.*//p' | LC_ALL=C sort | xargs");
    assert_eq!(
        changed,
        "./dist/channel-rust-1.96.0.toml ./dist/channel-rust-1.96.0.toml.sha256 \
         ./dist/channel-rust-stable.toml ./dist/channel-rust-stable.toml.sha256 \
         ./index.html ./index.json ./index.json.minisig\n"
    );

    let first = "tool/1.96.0-2026-01-01";
    let script = snippet(&project, &server, "rustup", first) + "rustup run 1.96.0-2026-01-01 rustc";
    assert_eq!(
        rustup(&project, &server.url, &script).trim().lines().last(),
        Some("rustc 01")
    );
    // rules_rust puts `TOOL-VERSION-TRIPLE` into the URL, and looks the file's name up in `sha256s`.
    let bazel = snippet(&project, &server, "bazel", first);
    assert!(bazel.contains(&format!(
        "urls = [\"{}/dist/2026-01-01/{{}}.tar.xz\"]",
        server.url
    )));
    for line in project
        .sh("cd site/dist/2026-01-01; sha256sum *.tar.xz")
        .lines()
    {
        assert!(
            bazel.contains(&format!("\"{}\": \"{}\",", &line[66..], &line[..64])),
            "{bazel}"
        );
    }
}

fn snippet(project: &Project, server: &FileServer, kind: &str, release: &str) -> String {
    let ran = project.run(&format!(
        "site snippet site {kind} {release} --url {}",
        server.url
    ));
    ran.ok().json["snippet"].as_str().unwrap().to_owned()
}

#[test]
fn the_shell_and_nix_snippets_fetch_the_tarball() {
    let project = team();
    build(&project, "1.0~rc1", "dist");
    let server = FileServer::of(project.path("site"));
    publish(&project, &format!("dist --url {}", server.url)).ok();
    let shell = snippet(&project, &server, "shell", "tool");
    assert!(
        project
            .read("site/index.html")
            .contains(&shell.replace('&', "&amp;"))
    );
    let said = project.sh(&format!(
        "export no_proxy=127.0.0.1\n{shell}\ntool-*/bin/rustc"
    ));
    assert!(said.ends_with("OK\nrustc one\n"), "{said}");

    // nixpkgs is out of reach, so Nix's own fetcher stands in for `pkgs.fetchurl`.
    project.write("tool.nix", &snippet(&project, &server, "nix", "tool"));
    project.write(
        "source.nix",
        "(import ./tool.nix { pkgs.fetchurl = builtins.fetchurl; pkgs.stdenv = { mkDerivation = x: x; \
         hostPlatform = { system = builtins.currentSystem; isLinux = true; }; }; }).src",
    );
    project.sh(&format!(
        r#"scratch=$(mktemp -d); trap 'chmod -R u+w $scratch; rm -r $scratch' EXIT; cp *.nix $scratch
        path=$(HOME=$scratch XDG_CACHE_HOME=$scratch no_proxy=127.0.0.1 nix-instantiate --store $scratch/root --option substituters '' --option build-users-group '' --read-write-mode --eval $scratch/source.nix)
        cmp "$scratch/root${{path//\"/}}" site/{}"#,
        tarball("1.0~rc1")
    ));
}

#[test]
fn publishers_at_once_lose_nothing() {
    let project = team();
    for version in 1..=4 {
        build(&project, &version.to_string(), &format!("v{version}"));
    }
    project.sh(
        r#"for v in v?; do "$BUILDER" publish $v --to site --sign-key team.key & ids+=($!); done
        for id in "${ids[@]}"; do wait "$id"; done"#,
    );
    let verified = project.run("verify site --trust team.pub").ok();
    assert_eq!(verified.json["serial"], 4);
    assert_eq!(verified.json["releases"].as_array().unwrap().len(), 4);
}

#[test]
fn nothing_of_another_owner_is_overwritten() {
    let project = team();
    build(&project, "1", "dist");
    project.write("site/index.html", "our home page");
    publish(&project, "dist").fails(2, "index.html is in the way");
    assert_eq!(project.read("site/index.html"), "our home page");
    project
        .run("publish dist --to dist")
        .fails(2, "is an output folder");
    project.run("site renew absent").fails(2, "not a folder");
    project.write("site/index.json", r#"{"format": 2}"#);
    publish(&project, "dist").fails(1, "upgrade builder");
}
