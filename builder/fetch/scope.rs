//! The part of a source that `subdir`, `paths` and `exclude` keep.
//! Readers ask it first, so that they leave unread what would be thrown away.

use serde::Serialize;

use crate::error::{Error, Result, suggest};
use crate::recipe::{Pattern, Source};
use crate::store::{Entry, Store, TreeBuilder, TreeId};

#[derive(Debug, Clone, Serialize)]
pub struct Scope {
    subdir: String,
    patterns: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// Everything that is kept lies under one of these. With none, all is kept.
    roots: Vec<String>,
    /// Nothing under these is kept: those of `exclude` that are plain paths.
    holes: Vec<String>,
}

impl Scope {
    pub const ALL: Self = Self {
        subdir: String::new(),
        patterns: Vec::new(),
        exclude: Vec::new(),
        roots: Vec::new(),
        holes: Vec::new(),
    };

    pub fn of(source: &Source) -> Self {
        let subdir = join(source.subdir.as_deref().unwrap_or_default(), "");
        let roots = source.paths.iter().map(|pattern| {
            let fixed: Vec<&str> = pattern
                .split('/')
                .take_while(|part| is_plain(part))
                .collect();
            join(&subdir, &fixed.join("/"))
        });
        Self {
            roots: match source.paths.as_slice() {
                [] => vec![subdir.clone()],
                _ => roots.collect(),
            },
            holes: (source.exclude.iter().filter(|pattern| is_plain(pattern)))
                .map(|path| join(&subdir, path))
                .filter(|hole| *hole != subdir)
                .collect(),
            patterns: source.paths.clone(),
            exclude: source.exclude.clone(),
            subdir,
        }
    }

    /// What a reader needs of a tree in which this scope's tree lies at `folder`.
    pub(super) fn moved_to(&self, folder: &str) -> Self {
        let roots = match self.roots.as_slice() {
            [] => vec![join(folder, "")],
            roots => roots.iter().map(|root| join(folder, root)).collect(),
        };
        let holes = self.holes.iter().map(|hole| join(folder, hole)).collect();
        Self {
            roots,
            holes,
            ..Self::ALL
        }
    }

    /// The folders that a reader reads.
    pub(super) fn roots(&self) -> &[String] {
        &self.roots
    }

    /// What a reader needs of the tree that lies at `folder`.
    pub(super) fn inside(&self, folder: &str) -> Self {
        let inner = |paths: &[String]| {
            paths
                .iter()
                .filter_map(|path| below(path, folder))
                .map(str::to_owned)
                .collect()
        };
        Self {
            roots: if self.is_rooted(folder) {
                Vec::new()
            } else {
                inner(&self.roots)
            },
            holes: inner(&self.holes),
            ..Self::ALL
        }
    }

    /// Whether all of `path` must be read.
    pub(super) fn covers(&self, path: &str) -> bool {
        self.is_rooted(path)
            && self.touches(path)
            && !self.holes.iter().any(|hole| below(hole, path).is_some())
    }

    fn is_rooted(&self, path: &str) -> bool {
        self.roots.is_empty() || self.roots.iter().any(|root| below(path, root).is_some())
    }

    /// Whether `path`, or anything under it, may be kept.
    pub(super) fn touches(&self, path: &str) -> bool {
        let leads_to_root = || self.roots.iter().any(|root| below(root, path).is_some());
        (self.is_rooted(path) || leads_to_root())
            && !self.holes.iter().any(|hole| below(path, hole).is_some())
    }

    /// A test for whether a file, or else a submodule, may be kept, where the source lies at `folder`.
    pub(super) fn keeps_under(&self, folder: &str) -> impl Fn(&str, bool) -> bool + use<> {
        let (moved, top) = (self.moved_to(folder), join(folder, &self.subdir));
        let [wanted, unwanted] = [&self.patterns, &self.exclude]
            .map(|patterns| patterns.iter().map(Pattern::matcher).collect::<Vec<_>>());
        move |path, is_submodule| {
            let Some(inner) = below(path, &top).filter(|_| !is_submodule) else {
                return moved.touches(path);
            };
            let folders = inner.match_indices('/').map(|(end, _)| &inner[..end]);
            let [is_wanted, is_unwanted] = [&wanted, &unwanted].map(|matchers| {
                let mut paths = folders.clone().chain([inner]);
                paths.any(|path| matchers.iter().any(|matches| matches(path)))
            });
            (is_wanted || wanted.is_empty()) && !is_unwanted
        }
    }

    pub(super) fn narrow(&self, store: &Store, tree: TreeId) -> Result<TreeId> {
        let Some(tree) = store.subtree(tree, &self.subdir)? else {
            let error = Error::failed(format!("`subdir`: there is no folder `{}`", self.subdir));
            let top = store.directory(tree)?;
            let names = top.keys().take(20).map(String::as_str);
            return Err(match top.len() {
                0 | 1 => error,
                _ => error.help(suggest(&self.subdir, names)),
            });
        };
        self.drop_excluded(store, self.keep_paths(store, tree)?)
    }

    fn drop_excluded(&self, store: &Store, tree: TreeId) -> Result<TreeId> {
        if self.exclude.is_empty() {
            return Ok(tree);
        }
        store.quick_memo(&("exclude", 1, tree, &self.exclude), || {
            let matchers: Vec<_> = self.exclude.iter().map(Pattern::matcher).collect();
            let mut rest = TreeBuilder::from_tree(store, tree);
            // Backwards, so that a folder goes after what is in it and is not made again.
            for (path, _) in store.walk(tree)?.iter().rev() {
                if matchers.iter().any(|matches| matches(path)) {
                    rest.remove(path)?;
                }
            }
            rest.finish()
        })
    }

    fn keep_paths(&self, store: &Store, tree: TreeId) -> Result<TreeId> {
        if self.patterns.is_empty() {
            return Ok(tree);
        }
        store.quick_memo(&("paths", 1, tree, &self.patterns), || {
            let entries = store.walk(tree)?;
            let mut kept = TreeBuilder::new(store);
            for pattern in &self.patterns {
                let matches = pattern.matcher();
                let mut found = entries.iter().filter(|(path, _)| matches(path)).peekable();
                // Not an error: a folder may be younger than the revision that is being built.
                if found.peek().is_none() {
                    crate::progress::warn(format_args!("`paths`: nothing matches `{pattern}`"));
                }
                for (path, entry) in found {
                    match entry {
                        &Entry::Dir(folder) => kept.overlay(path, folder)?,
                        _ => kept.insert(path, entry.clone())?,
                    }
                }
            }
            let kept = kept.finish()?;
            if store.directory(kept)?.is_empty() {
                return Err(Error::failed("`paths` keeps no file"));
            }
            Ok(kept)
        })
    }
}

fn is_plain(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '[', '{', '\\'])
}

/// Two paths as one, without empty and `.` parts.
pub(super) fn join(first: &str, second: &str) -> String {
    let parts = first.split('/').chain(second.split('/'));
    let parts: Vec<&str> = parts.filter(|part| !matches!(*part, "" | ".")).collect();
    parts.join("/")
}

/// The rest of `path`, if it is `folder` or lies in it.
fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    match path.strip_prefix(folder)? {
        rest if folder.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}
