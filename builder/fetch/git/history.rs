//! What walking through history needs of a repository: all commits between two, however it was
//! cloned, and which of their changes reach the source.

use std::path::Path;

use super::{Repository, tree_key};
use crate::error::{Context, Error, Result};
use crate::fetch::{Fetcher, Scope};
use crate::progress;
use crate::recipe::{Origin, Source};
use crate::store::TreeId;

impl<'a> Repository<'a> {
    /// The repository of a source, with all branches of a remote one.
    pub fn of(fetcher: &'a Fetcher<'a>, source: &Source, folder: &Path) -> Result<Self> {
        let repository = match &source.origin {
            Origin::Git { repository, .. } => Self::open(fetcher, repository, folder)?,
            Origin::Path(path) => Self::around(fetcher, &folder.join(path))?,
            _ => {
                return Err(Error::usage("the source has no history")
                    .help("only `git` sources, and `path` sources in a repository, have one"));
            }
        };
        repository.fetch_history()?;
        Ok(repository)
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// The commit that `rev` names, fetched if a remote or a shallow clone lacks it.
    pub fn obtain(&self, rev: &str) -> Result<String> {
        let mut found = self.resolve(rev);
        if let (Err(_), Some(url)) = (&found, self.upstream())
            && !self.cut_commits()?.is_empty()
        {
            self.deepen(&[])?;
            found = self.resolve(rev);
            // A shallow clone has few of the tags and branches of its origin.
            if found.is_err()
                && let Some(commit) = Self::open(self.fetcher, &url, &self.folder)
                    .and_then(|origin| origin.named(rev))?
            {
                self.deepen(&[&commit])?;
                found = Ok(commit);
            }
        }
        let commit = found?;
        self.fetch_commit(&commit)?;
        Ok(commit)
    }

    fn named(&self, rev: &str) -> Result<Option<String>> {
        match self.remote {
            Some(_) => self.advertised(rev),
            None => Ok(self.commit(rev)),
        }
    }

    /// Makes sure that no commit between the two is missing.
    pub fn connect(&self, old: &str, new: &str) -> Result<()> {
        let is_cut = || -> Result<bool> {
            let cut = self.cut_commits()?;
            if cut.is_empty() {
                return Ok(false);
            }
            let between = self
                .git()
                .args(["rev-list", new, "--not", old, "--"])
                .text()?;
            Ok(between
                .lines()
                .any(|commit| cut.lines().any(|it| it == commit)))
        };
        if is_cut()? {
            self.deepen(&[])?;
        }
        match is_cut()? {
            true => Err(Error::usage(format!(
                "{} is a shallow clone, and so is its origin",
                self.name()
            ))
            .help("fetch the commits between the two revisions from a whole repository")),
            false => Ok(()),
        }
    }

    /// The commits whose parents a shallow clone lacks, one a line.
    fn cut_commits(&self) -> Result<String> {
        Ok(std::fs::read_to_string(self.common_folder()?.join("shallow")).unwrap_or_default())
    }

    /// Adds objects to a shallow clone. With a URL in place of a remote's name, no reference moves.
    fn deepen(&self, commits: &[&str]) -> Result<()> {
        if self.is_remote() {
            return self.fetch_history();
        }
        let url = self.upstream().ok_or_else(|| {
            Error::usage(format!(
                "{} is a shallow clone with no remote `origin`",
                self.name()
            ))
            .help("`git fetch --unshallow REMOTE` brings its history")
        })?;
        progress::note(format_args!(
            "  fetch the history that the shallow clone {} lacks",
            self.name()
        ));
        let flags = [
            "--depth=2147483647",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ];
        let fetch = || {
            self.git()
                .args(["fetch", "-q"])
                .args(flags)
                .args(["--", &url])
                .args(commits)
        };
        self.reach(&url, fetch)
            .map(drop)
            .context(|| format!("cannot deepen {}", self.name()))
    }

    /// A test for whether a changed file, or else submodule, can change the source's tree.
    pub fn matters(&self, scope: &Scope) -> impl Fn(&str, bool) -> bool + use<> {
        scope.keeps_under(&self.prefix)
    }

    /// Whether `tree` has given this commit before. No other can have been built.
    pub fn was_read(&self, commit: &str, scope: &Scope) -> bool {
        let known = |key| self.fetcher.store.record::<TreeId>("git-commits", key);
        tree_key(commit, &scope.moved_to(&self.prefix))
            .ok()
            .and_then(known)
            .is_some()
    }
}
