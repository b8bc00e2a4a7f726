//! Crates from a private registry, a mirror and git, downloaded by the real `cargo`.

use serde_json::json;

use crate::cargo::app;
use crate::file_server::FileServer;
use crate::project::{Project, Ran};

const TOKEN: &str = "a-secret-token";

/// A sparse registry that wants the token: the files under `registry/`, on a port of our own.
struct Registry {
    index: String,
    server: FileServer,
}

impl Registry {
    fn serve(project: &Project) -> Self {
        let server = FileServer::of(project.path("registry"));
        server.demand(TOKEN);
        let address = &server.url;
        let config =
            json!({"dl": format!("{address}/{{crate}}-{{version}}.crate"), "auth-required": true});
        project.write("registry/config.json", &config.to_string());
        let index = format!("sparse+{address}/");
        project.write(
            "cargo-home/config.toml",
            &format!(
                "registry.global-credential-providers = ['cargo:token']\nregistries.corp.index = '{index}'\n"
            ),
        );
        project.write(
            "cargo-home/credentials.toml",
            &format!("registries.corp.token = '{TOKEN}'"),
        );
        Self { index, server }
    }

    /// Publishes version 1.0.0 of `name`, which has four letters or more.
    fn publish(project: &Project, name: &str, file: &str, code: &str, needs: &[&str]) {
        let folder = format!("{name}-1.0.0");
        let needed: String = needs.iter().map(|name| format!("{name} = '2'\n")).collect();
        project.write(
            &format!("{folder}/Cargo.toml"),
            &format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\n{needed}"),
        );
        project.write(
            &format!("{folder}/src/{file}"),
            &format!("// {}\n{code}", project.nonce()),
        );
        let sum = project.sh(&format!(
            "tar czf registry/{folder}.crate {folder}; sha256sum registry/{folder}.crate"
        ));
        let deps: Vec<_> = needs
            .iter()
            .map(|name| json!({"name": name, "req": "2", "features": [], "optional": false, "default_features": true}))
            .collect();
        let entry = json!({"name": name, "vers": "1.0.0", "deps": deps, "cksum": sum[..64], "features": {}, "yanked": false});
        project.write(
            &format!("registry/{}/{}/{name}", &name[..2], &name[2..4]),
            &entry.to_string(),
        );
    }
}

fn run(project: &Project, arguments: &str) -> Ran {
    let mut command = project.command(&format!("--json {arguments}"));
    Ran::of(command.env("CARGO_HOME", project.path("cargo-home")))
}

/// Makes the lock, and then forgets all downloads, as on a colleague's machine.
fn lock(project: &Project) {
    project.sh("export CARGO_HOME=$PWD/cargo-home; (cd app; cargo generate-lockfile); rm -rf cargo-home/{registry,git}");
}

const COMMIT: &str = "git add -A; git -c user.name=t -c user.email=t@example.com commit -qm change";

#[test]
fn a_private_registry_and_git_are_vendored_once_and_the_token_stays_outside() {
    let project = app(
        "[dependencies]\ninner = {version = '1', registry = 'corp'}\nforked = {git = 'URL', branch = 'fix/1'}\n",
        "fn main() { println!(\"{} {}\", inner::SAYS, forked::SAYS) }",
        "  cargo: {}\n  check: |\n    \"$OUT/bin/app\" >\"$OUT/said\"\n    env >\"$TMPDIR/env\"\n    \
         if grep -Rs 'a-secret[-]token' \"$BUILDER_ROOT\"/{home,step,crates,tmp}; then exit 1; fi",
    );
    let registry = Registry::serve(&project);
    Registry::publish(
        &project,
        "inner",
        "lib.rs",
        "pub const SAYS: &str = \"private\";",
        &[],
    );
    // A member of a workspace, which inherits from it and depends on its sibling.
    project.write(
        "fork/Cargo.toml",
        "[workspace]\nmembers = ['a', 'b']\npackage.version = '0.3.0'\ndependencies.sibling.path = 'b'\n",
    );
    project.write(
        "fork/a/Cargo.toml",
        "[package]\nname = 'forked'\nversion.workspace = true\nedition = '2021'\n[dependencies]\nsibling.workspace = true\n",
    );
    project.write("fork/a/src/lib.rs", "pub use sibling::SAYS;");
    project.write("fork/b/Cargo.toml", "[package]\nname = 'sibling'\n");
    project.write("fork/b/src/lib.rs", "pub const SAYS: &str = \"locked\";");
    project.sh(&format!("cd fork; git init -qb fix/1; {COMMIT}"));
    let url = reqwest::Url::from_file_path(project.path("fork")).unwrap();
    project.edit("app/Cargo.toml", "URL", url.as_str());
    lock(&project);
    project.edit("fork/b/src/lib.rs", "locked", "newer");
    project.sh(&format!("cd fork; {COMMIT}"));
    project.edit(
        "registry/in/ne/inner",
        "\"yanked\":false",
        "\"yanked\":true",
    );

    run(&project, "build app.yaml").ok();
    assert_eq!(
        project.sh("tar xOf dist/*.tar.xz --wildcards '*/said'"),
        "private locked\n"
    );

    assert!(!registry.server.requests().is_empty());
    project.sh("rm -r fork cargo-home/{registry,git}");
    assert_eq!(run(&project, "build app.yaml").ok().steps("ran"), [""; 0]);
    assert_eq!(registry.server.requests(), [""; 0]);
}

#[test]
fn the_projects_mirror_and_patches_apply_and_a_changed_download_is_refused() {
    let project = app(
        "[dependencies]\nouter = '1'\n[patch.crates-io]\nunpublished.path = 'own'\n",
        "fn main() { outer::call() }",
        "  cargo: {}",
    );
    let registry = Registry::serve(&project);
    Registry::publish(
        &project,
        "outer",
        "lib.rs",
        "pub use unpublished::call;",
        &["unpublished"],
    );
    project.write(
        "app/own/Cargo.toml",
        "[package]\nname = 'unpublished'\nversion = '2.0.0'\n",
    );
    project.write("app/own/src/lib.rs", "pub fn call() {}");
    project.write(
        "app/.cargo/config.toml",
        &format!(
            "source.crates-io.replace-with = 'mirror'\nsource.mirror.registry = '{}'\n",
            registry.index
        ),
    );
    lock(&project);

    project.sh("cd registry; mv outer-1.0.0.crate kept; echo changed | gzip >outer-1.0.0.crate");
    run(&project, "build app.yaml").fails(1, "checksum");
    project.sh("cd registry; mv kept outer-1.0.0.crate");
    run(&project, "build app.yaml").ok();
}

#[test]
fn a_published_crate_is_pinned_by_the_lock() {
    let project = app("", "", "  cargo: {}");
    Registry::serve(&project);
    let config = project.read("cargo-home/config.toml");
    project.write(
        "cargo-home/config.toml",
        &format!("{config}source.crates-io.replace-with = 'corp'\n"),
    );
    Registry::publish(&project, "hello", "main.rs", "fn main() {}", &[]);
    project.edit("app.yaml", "{path: app}", "{crate: hello, version: 1.0.0}");

    run(&project, "lock app.yaml --set source.version=1.0.1").fails(1, "hello@1.0.1");
    run(&project, "build app.yaml").ok();
    project.sh("tar tf dist/*.tar.xz | grep bin/hello");
    let sum = project.sh("sha256sum registry/hello-1.0.0.crate");
    project.edit("app.lock", &sum[..64], &"0".repeat(64));
    run(&project, "build app.yaml").fails(1, "the lock pins 0000");
}
