//! The `pack-zip` node: a Windows target's files once more, in the archive that Windows opens.
//! Its bytes depend on the tree alone.

use std::collections::HashMap;
use std::io::{Seek, Write};

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::sums;
use crate::error::{Context as _, Result};
use crate::exec::{Context, Task};
use crate::store::{Digest, Entry, TreeBuilder, TreeId};

pub struct PackZip {
    pub stem: String,
}

impl Task for PackZip {
    fn identity(&self) -> Value {
        json!({"pack-zip": 1, "stem": self.stem})
    }

    fn run(&self, context: &Context) -> Result<TreeId> {
        let store = context.store;
        let workspace = store.workspace()?;
        let mut zip = ZipWriter::new(std::io::BufWriter::new(tempfile::tempfile_in(
            workspace.path(),
        )?));
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(DateTime::from_date_and_time(2000, 1, 1, 0, 0, 0)?);
        let mut spellings: HashMap<String, String> = HashMap::new();
        for (path, file) in without_links(context, context.input("installed")?)? {
            if let Some(other) = spellings.insert(path.to_lowercase(), path.clone()) {
                context.warn(format!("{other} and {path} are one name on Windows"));
            }
            let name = format!("{}/{path}", self.stem);
            let Some((digest, executable)) = file else {
                zip.add_directory(name, options.unix_permissions(0o755))?;
                continue;
            };
            let options = options.unix_permissions(if executable { 0o755 } else { 0o644 });
            zip.start_file(name, options.large_file(digest.size >= 1 << 31))?;
            store
                .copy_to(digest, &mut zip)
                .context(|| format!("packing {path}"))?;
        }
        let mut file = zip.finish()?;
        file.flush()?;
        file.rewind()?;
        let digest = store.put_reader(file.get_mut(), false)?;

        let (name, mut output) = (format!("{}.zip", self.stem), TreeBuilder::new(store));
        output.insert(
            &name,
            Entry::File {
                digest,
                executable: false,
            },
        )?;
        output.file(
            &format!("{name}.sha256"),
            sums::line(&name, digest.sha256),
            false,
        )?;
        output.finish()
    }
}

/// A file's content and whether it is executable, or nothing for a folder.
type Member = Option<(Digest, bool)>;

/// Making a link takes a privilege on Windows, so each becomes a copy of what it leads to.
fn without_links(context: &Context, tree: TreeId) -> Result<Vec<(String, Member)>> {
    let (store, mut members) = (context.store, Vec::new());
    let mut add = |path: String, entry: Option<Entry>| match entry {
        Some(Entry::File { digest, executable }) => {
            members.push((path, Some((digest, executable))))
        }
        Some(Entry::Dir(_)) => members.push((path, None)),
        _ => context.warn(format!(
            "the zip file lacks {path}, a link that leads to no file of the product"
        )),
    };
    let follow =
        |path: &str| Ok::<_, crate::error::Error>(store.resolve(tree, path)?.map(|found| found.1));
    for (path, entry) in store.walk(tree)? {
        let real = follow(&path)?;
        add(path.clone(), real.clone());
        if let (Entry::Link(_), Some(Entry::Dir(folder))) = (entry, real) {
            // One level only, or a link to its own folder would never end.
            for (inner, _) in store.walk(folder)? {
                let path = format!("{path}/{inner}");
                add(path.clone(), follow(&path)?);
            }
        }
    }
    Ok(members)
}
