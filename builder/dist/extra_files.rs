//! `dist.files` and `dist.script`: the files that ship beside what the build installed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::error::{Error, Result, suggest};
use crate::exec::{Context, Task};
use crate::recipe::InnerPath;
use crate::store::{Entry, Store, TreeBuilder, TreeId};

/// Takes `dist.files` out of its input `source`. It needs no build, so a wrong path fails at once.
pub struct PickFiles {
    pub files: BTreeMap<InnerPath, InnerPath>,
    /// For bisecting, where an old commit may lack a file.
    pub skip_missing: bool,
}

impl Task for PickFiles {
    fn identity(&self) -> Value {
        json!({"pick-files": 1, "files": self.files, "skip-missing": self.skip_missing})
    }

    fn run(&self, context: &Context) -> Result<TreeId> {
        let (store, source) = (context.store, context.input("source")?);
        let mut picked = TreeBuilder::new(store).finish()?;
        for (place, path) in &self.files {
            let entry = match store.resolve(source, path)? {
                Some((_, entry)) => entry,
                None if self.skip_missing => continue,
                None => return Err(missing(store, source, path)?),
            };
            let name = path
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or(path);
            let place = match entry {
                Entry::File { .. } if place.ends_with('/') || &**place == "." => {
                    format!("{place}/{name}")
                }
                _ => place.to_string(),
            };
            let mut one = TreeBuilder::new(store);
            match entry {
                Entry::Dir(folder) => one.overlay(&place, folder)?,
                file => one.insert(&place, file)?,
            }
            picked = join(store, picked, one.finish()?, "`dist.files`")?;
        }
        Ok(picked)
    }
}

fn missing(store: &Store, source: TreeId, path: &str) -> Result<Error> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let beside = store
        .subtree(source, folder)?
        .map(|tree| store.directory(tree))
        .transpose()?;
    let error = Error::usage(format!(
        "`dist.files` names `{path}`, which the source does not have"
    ));
    Ok(beside.iter().fold(error, |error, beside| error.help(suggest(name, beside.keys().map(|name| &**name).take(40))))
        .help("each entry is `INSTALLED PATH: PATH IN THE SOURCE`; what git ignores is not in the source"))
}

/// Adds its inputs `files` and `script`, whichever it has, to its input `installed`.
pub struct AddFiles;

impl Task for AddFiles {
    fn identity(&self) -> Value {
        json!({"add-files": 1})
    }

    fn run(&self, context: &Context) -> Result<TreeId> {
        let mut tree = context.input("installed")?;
        let adders = [
            ("licence", "the allocator's licence"),
            ("files", "`dist.files`"),
            ("script", "`dist.script`"),
        ];
        for (input, adder) in adders {
            if let Some(&more) = context.inputs.get(input) {
                tree = join(context.store, tree, more, adder)?;
            }
        }
        Ok(tree)
    }
}

/// Nothing is replaced: that could put another program in place of the one that was optimised.
fn join(store: &Store, tree: TreeId, more: TreeId, adder: &str) -> Result<TreeId> {
    for (path, entry) in store.walk(more)? {
        match (store.lookup(tree, &path)?, entry) {
            (None, _) | (Some(Entry::Dir(_)), Entry::Dir(_)) => {}
            (Some(found), entry) if found == entry => {}
            _ => {
                return Err(Error::failed(format!(
                    "{adder} would replace {path}, which the tarball has already"
                )));
            }
        }
    }
    let mut joined = TreeBuilder::from_tree(store, tree);
    joined.overlay("", more)?;
    joined.finish()
}
