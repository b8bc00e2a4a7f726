//! Saves all that a recipe downloads into a folder, from which it builds with no network.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{Nested, Pipeline, Request};
use crate::dist;
use crate::error::{Context, Error, Result};
use crate::progress::{self, Activity};
use crate::recipe::{Origin, Recipe};
use crate::store::files::{self, Pending};
use crate::store::{Digest, PackedTree, Vendored};

impl Pipeline<'_> {
    /// Adds to what `folder` has, and gives the files that this recipe needs of it.
    pub fn vendor(&self, recipe: &Recipe, folder: &Path) -> Result<BTreeSet<Digest>> {
        let store = self.executor.store;
        let is_ours = folder.join(Vendored::LIST).exists();
        if !is_ours
            && fs::read_dir(folder).is_ok_and(|mut found| found.any(|entry| is_foreign(&entry)))
        {
            return Err(Error::usage(format!(
                "{} is neither empty nor a vendor folder of builder's",
                folder.display()
            ))
            .help("name another with `--out`"));
        }
        // The folder follows the recipe's own lock, if there is one.
        let recipe = &Recipe {
            pins_from: recipe
                .pins_from
                .clone()
                .filter(|_| !recipe.lock_file.exists()),
            ..recipe.clone()
        };
        let fetch =
            || (self.plan_within(recipe, &Request::default(), &Nested::building())).map(drop);
        // The first round makes the pins, with indexes that no later build reads.
        fetch()?;
        let needs = store.needs_of(fetch)?;

        let turn = files::lock_file(&folder.join(dist::MARKER))?;
        turn.lock().at(folder)?;
        let mut list = match folder.join(Vendored::LIST).exists() {
            true => Vendored::read(folder)?,
            false => Vendored::empty(),
        };
        let save_list = |list: &Vendored| {
            let text = serde_json::to_string_pretty(list)? + "\n";
            files::write_atomically(&folder.join(Vendored::LIST), text.as_bytes())
        };
        // First too, so that a run which is stopped leaves a folder that the next one knows.
        save_list(&list)?;

        let activity = Activity::start(format_args!("vendor into {}", folder.display()));
        // A crate that a folder stands in for is asked for and never found; its tree is saved.
        let mut saved: BTreeSet<Digest> = (needs.downloads.iter())
            .filter_map(|&sha256| store.find(sha256))
            .collect();
        let tarballs: BTreeSet<_> = list.trees.values().map(|packed| packed.tarball).collect();
        list.downloads.extend(
            saved
                .iter()
                .map(|digest| digest.sha256)
                .filter(|sha256| !tarballs.contains(sha256)),
        );
        for (name, tree) in needs.trees {
            let known = list.trees.get(&name).filter(|packed| packed.tree == tree);
            let digest = match known.and_then(|packed| store.find(packed.tarball)) {
                Some(digest) => digest,
                None => dist::write_tarball(store, tree, "tree", self.executor.jobs)?,
            };
            let tarball = digest.sha256;
            list.trees.insert(name, PackedTree { tree, tarball });
            saved.insert(digest);
        }
        for &digest in &saved {
            let file = Vendored::file(folder, digest.sha256);
            if !Digest::of_file(&file).is_ok_and(|found| found == digest) {
                let mut pending = Pending::new(&file)?;
                store.copy_to(digest, &mut pending.file).at(&file)?;
                pending.file.as_file().sync_all().at(&file)?;
                pending.commit()?;
            }
        }
        if let Some(lock) = [&*recipe.lock_file, recipe.pins()]
            .into_iter()
            .find(|lock| lock.exists())
        {
            files::write_atomically(&folder.join(Vendored::LOCK), &fs::read(lock).at(lock)?)?;
        }
        // Else git may convert the line ends of a download that is text.
        files::write_atomically(&folder.join(".gitattributes"), b"files/* binary\n")?;
        save_list(&list)?;
        activity.finish("done");
        warn_of_private(recipe, folder);
        Ok(saved)
    }
}

/// The marker and unfinished files, whose names start with a dot, may be from a run that was stopped.
fn is_foreign(entry: &std::io::Result<fs::DirEntry>) -> bool {
    !(entry.as_ref()).is_ok_and(|entry| entry.file_name().to_string_lossy().starts_with('.'))
}

fn warn_of_private(recipe: &Recipe, folder: &Path) {
    for (name, _, source) in recipe.targets.iter().flat_map(super::gather::sources) {
        if source.private && !matches!(source.origin, Origin::Path(_)) {
            progress::warn(format_args!(
                "{} may hold `{name}`, which is private",
                folder.display()
            ));
        }
    }
}
