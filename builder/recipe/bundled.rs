//! The recipes that are embedded in the binary. They are written to the store for use,
//! so that their relative paths work as in any other recipe.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use crate::error::Result;
use crate::store::{Store, TreeBuilder};

static RECIPES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

pub fn names() -> impl Iterator<Item = &'static str> {
    RECIPES
        .files()
        .filter_map(|file| file.path().to_str()?.strip_suffix(".yaml"))
        // Our own recipe's source is the checkout around it, which the binary does not carry.
        .filter(|name| *name != "builder")
}

/// The file of the bundled recipe `name`.
pub fn file(name: &str, store: &Store) -> Result<PathBuf> {
    let mut tree = TreeBuilder::new(store);
    let mut folders = vec![&RECIPES];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            tree.file(&file.path().to_string_lossy(), file.contents(), false)?;
        }
    }
    Ok(store.checkout(tree.finish()?)?.join(format!("{name}.yaml")))
}
