//! `git` sources, local and remote, with submodules and LFS.

use super::Copier;
use crate::file_server::{Fault, FileServer};

impl Copier {
    fn url_of(&self, repository: &str) -> String {
        format!("file://{}", self.path(repository).display())
    }
}

#[test]
fn a_local_repository_gives_its_commit_and_is_left_as_it_was() {
    let project = Copier::new();
    project.git(
        "git init -q repo; cd repo; mkdir d; echo 1 > d/a; echo x > x; chmod +x x; ln -s x link; commit
        echo 2 > d/a; commit; git config core.autocrlf true; echo dirty > d/a; touch untracked",
    );
    let state = || project.sh("find repo -printf '%p %s %T@\\n'");
    let before = state();
    assert_eq!(project.take("{git: repo}").shipped(), "d/a=2 link->x x*=x");
    assert_eq!(
        project
            .take("{git: repo, rev: main~1, subdir: d}")
            .shipped(),
        "a=1"
    );
    assert_eq!(
        project.take("{path: repo/d}").shipped_with("--rev HEAD~1"),
        "a=1"
    );
    assert_eq!(state(), before);

    project.git("cd repo; echo 3 > d/a; commit");
    assert_eq!(project.take("{git: repo, paths: [d]}").shipped(), "d/a=3");
    project
        .build("--rev nope")
        .fails(2, "has no revision `nope`");
    project
        .take("{git: repo/d}")
        .build("")
        .fails(2, "but a folder in one");
}

#[test]
fn a_remote_branch_stays_pinned_until_it_is_updated() {
    let project = Copier::new();
    project.git(
        "git init -q repo; cd repo; echo 1 > a; commit; git tag -am one v1; echo 2 > a; commit",
    );
    project.take(&format!("{{git: '{}', rev: main}}", project.url_of("repo")));
    assert_eq!(project.shipped(), "a=2");
    let lock = project.read("copy.lock");
    assert!(lock.contains(&project.git("git -C repo rev-parse HEAD")));

    project.git("cd repo; echo 3 > a; commit");
    project.forget();
    assert_eq!(project.shipped_with("--locked"), "a=2");
    assert_eq!(project.shipped_with("--rev v1"), "a=1");
    assert_eq!(project.shipped_with("--rev HEAD~2"), "a=1");
    assert_eq!(project.shipped_with("--rev main"), "a=3");
    assert_eq!(project.read("copy.lock"), lock);

    project.run("lock copy.yaml --update source").ok();
    project.sh("rm -rf repo");
    assert_eq!(project.shipped(), "a=3");
}

#[test]
fn a_private_server_that_stumbles_and_has_no_shallow_fetch_works() {
    let project = Copier::new();
    project.git("git init -q repo; cd repo; echo 1 > a; commit; git update-server-info");
    let server = FileServer::of(project.path("repo"));
    server.demand("Basic bWU6czNjcmV0");
    project
        .take(&format!("{{git: {}/.git}}", server.url))
        .build("")
        .fails(1, "cannot reach");
    project.settings(&format!(
        "credentials: {{'{}': {{username: me, password: s3cret}}}}",
        server.url
    ));
    server.misbehave([Fault::Status(503)]);
    assert_eq!(project.shipped(), "a=1");
    assert_eq!(
        project.sh("grep -rl -e s3cret -e bWU6czNjcmV0 dist store || true"),
        ""
    );
}

#[test]
fn submodules_nest_and_are_fetched_only_where_needed() {
    let project = Copier::new();
    project.git(
        "for name in inner lib repo; do git init -q $name; (cd $name; echo $name > $name.c; commit); done
        (cd lib; git submodule add -q ../inner deep; commit)
        (cd repo; git submodule add -q ../lib third/lib; git submodule update -q --init --recursive; commit)
        (cd lib; echo later > lib.c; commit)",
    );
    let all = "repo.c=repo third/lib/deep/inner.c=inner third/lib/lib.c=lib";
    let remote = format!(
        "git: '{}', exclude: ['**/.gitmodules']",
        project.url_of("repo")
    );
    assert_eq!(project.take(&format!("{{{remote}}}")).shipped(), all);

    project.sh("rm -rf inner store");
    project
        .build("")
        .fails(1, "submodule `third/lib`: submodule `deep`");
    project.take(&format!("{{{remote}, subdir: third/lib, paths: [lib.c]}}"));
    assert_eq!(project.shipped(), "lib.c=lib");
    project.take(&format!(
        "{{{}}}",
        remote.replace("['**", "[third/lib/deep, '**")
    ));
    assert_eq!(project.shipped(), "repo.c=repo third/lib/lib.c=lib");

    project.sh("rm -rf lib store");
    assert_eq!(
        project
            .take("{git: repo, exclude: ['**/.gitmodules']}")
            .shipped(),
        all
    );
}

#[test]
fn a_server_cannot_take_a_submodule_from_this_machine() {
    let project = Copier::new();
    project.git(
        "git init -q private; (cd private; echo secret > a; commit)
        git init -q repo; cd repo; git submodule add -q \"$PWD/../private\"; commit; git update-server-info",
    );
    let server = FileServer::of(project.path("repo"));
    project
        .take(&format!("{{git: {}/.git}}", server.url))
        .build("")
        .fails(1, "from this machine");
}

#[test]
fn lfs_files_come_whole_and_checked() {
    let project = Copier::new();
    project.git(
        "git lfs install --skip-repo; git init -q repo; cd repo; git lfs track '*.bin'; echo heavy > a.bin
        git lfs pointer --file=.gitattributes > sample.txt; commit",
    );
    for repository in ["repo".to_owned(), project.url_of("repo")] {
        let shipped = project
            .take(&format!(
                "{{git: '{repository}', exclude: [.gitattributes]}}"
            ))
            .shipped();
        assert!(
            shipped.starts_with("a.bin=heavy sample.txt=version "),
            "{shipped}"
        );
        project.forget();
    }
    project.sh("find repo/.git/lfs/objects -type f -exec sed -i s/heavy/wrong/ {} +");
    project.build("").fails(1, "LFS file `a.bin`");
}
