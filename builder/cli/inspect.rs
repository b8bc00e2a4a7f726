//! `builder inspect`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Output;
use crate::error::{Context, Error, Result};
use crate::fetch::archive;
use crate::inspect::{self, Binary, Role, Subject};
use crate::progress;
use crate::recipe::{Crt, Library, Linkage, Require, Version};
use crate::store::{Digest, Store};

const SUBJECTS: [Subject; 3] = [Subject::Glibc, Subject::Glibcxx, Subject::Macos];

/// Show the C runtime, the oldest system and the libraries that binaries need
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  builder inspect dist/*-linux-gnu.tar.xz\n  builder inspect --crt static lib/profile.lib"
)]
pub struct Args {
    /// Programs, libraries and objects; or folders, tarballs and zip files that hold some
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail if a file needs a newer glibc
    #[arg(long, value_name = "VERSION")]
    glibc: Option<Version>,
    /// Fail if a file needs a newer macOS
    #[arg(long, value_name = "VERSION")]
    macos: Option<Version>,
    /// Fail if Windows code has the other C runtime
    #[arg(long, value_name = "static|dynamic")]
    crt: Option<Linkage>,
    /// Fail if a file needs a shared library that is not named here (repeatable)
    #[arg(long = "library", value_name = "PATTERN")]
    libraries: Option<Vec<Library>>,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let require = Require {
            glibc: self.glibc,
            macos: self.macos,
            crt: self.crt.map(Crt::All),
            libraries: self.libraries,
            ..Require::default()
        };
        let (mut files, mut violations, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for found in self
            .paths
            .iter()
            .flat_map(|path| binaries(path).unwrap_or_else(|error| vec![Err(error)]))
        {
            match found {
                Ok(binary) => {
                    show(&binary, out);
                    binary.mixed_runtimes().into_iter().for_each(progress::warn);
                    violations.extend(require.violations(&binary, ""));
                    files.push(describe(&binary));
                }
                Err(error) => errors.push(error),
            }
        }
        out.field("files", files);
        out.field("violations", &violations);
        errors.extend(inspect::verdict(&violations).err());
        let joined = errors
            .into_iter()
            .reduce(|first, next| Error::new(first.kind, format!("{first}\n{next}")));
        joined.map_or(Ok(()), Err)
    }
}

/// One damaged file does not hide the others.
fn binaries(path: &Path) -> Result<Vec<Result<Binary>>> {
    let name = path.display().to_string();
    let kind = fs::metadata(path).map_err(|error| Error::usage(format!("{name}: {error}")))?;
    let found = if kind.is_dir() {
        in_folder(path)?
    } else if !kind.is_file() {
        return Err(Error::usage(format!(
            "{name} is neither a file nor a folder"
        )));
    } else if let Some(binary) = Binary::read(path, &name)? {
        vec![Ok(binary)]
    } else {
        // A store of its own, so that nothing stays behind.
        let home = Store::open_default()?;
        let scratch = home.workspace()?;
        let store = Store::open(scratch.path())?;
        let blob = store.put_reader(File::open(path).at(path)?, false)?;
        in_archive(&store, blob, &name, true)?
    };
    if found.is_empty() {
        progress::warn(format_args!("{name} holds no binary"));
    }
    Ok(found)
}

fn in_folder(folder: &Path) -> Result<Vec<Result<Binary>>> {
    let mut found = Vec::new();
    for entry in ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build()
    {
        let entry = entry?;
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            found.extend(
                Binary::read(entry.path(), &entry.path().display().to_string()).transpose(),
            );
        }
    }
    Ok(found)
}

fn in_archive(
    store: &Store,
    blob: Digest,
    name: &str,
    is_outermost: bool,
) -> Result<Vec<Result<Binary>>> {
    let tree =
        archive::unpack(store, blob).context(|| format!("{name} is truncated or damaged"))?;
    let tree = tree.ok_or_else(|| {
        Error::failed(format!(
            "{name} is not an ELF, COFF, PE or Mach-O file, nor an archive"
        ))
    })?;
    let mut found = Vec::new();
    for (path, digest) in store.files(tree)? {
        // A conda package is a zip around such tarballs.
        if is_outermost && path.ends_with(".tar.zst") {
            found.extend(in_archive(store, digest, name, false)?);
        } else {
            found
                .extend(Binary::read(&store.path(digest)?, &format!("{name}: {path}")).transpose());
        }
    }
    Ok(found)
}

fn linkages(binary: &Binary) -> BTreeSet<Linkage> {
    binary
        .parts
        .iter()
        .flat_map(|part| &part.crt)
        .map(|sign| sign.linkage)
        .collect()
}

fn libraries(binary: &Binary) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    let all = binary.parts.iter().flat_map(|part| &part.libraries);
    all.map(String::as_str)
        .filter(|name| seen.insert(*name))
        .collect()
}

fn describe(binary: &Binary) -> Value {
    let crt = match Vec::from_iter(linkages(binary))[..] {
        [] => Value::Null,
        [only] => json!(only),
        _ => json!("mixed"),
    };
    let mut file = json!({
        "path": binary.name,
        "format": binary.parts.first().map(|part| part.format),
        "archive": binary.is_archive,
        "crt": crt,
        "libraries": libraries(binary),
        "parts": binary.parts,
    });
    for of in SUBJECTS {
        file[of.to_string()] = json!(binary.floor(of).map(|floor| &floor.version));
    }
    file
}

fn show(binary: &Binary, out: &Output) {
    let joined = |words: BTreeSet<String>| Vec::from_iter(words).join(" and ");
    let formats = joined(
        binary
            .parts
            .iter()
            .map(|part| part.format.to_string())
            .collect(),
    );
    let arches = joined(binary.parts.iter().map(|part| part.arch.clone()).collect());
    let what = match binary.parts.first().map(|part| part.kind) {
        None => "archive without objects".to_owned(),
        _ if binary.is_archive => format!(
            "archive of {} {formats} objects for {arches}",
            binary.parts.len()
        ),
        Some(Role::Program) => format!("{formats} program for {arches}"),
        Some(Role::SharedLibrary) => format!("{formats} shared library for {arches}"),
        Some(_) => format!("{formats} object for {arches}"),
    };
    out.line(format_args!("{}: {what}", binary.name));
    let row = |label: &str, text: String| out.line(format_args!("  {label:10} {text}"));
    for linkage in linkages(binary) {
        let mut signs = binary
            .parts
            .iter()
            .filter_map(|part| Some((part, part.crt.iter().find(|sign| sign.linkage == linkage)?)));
        if let Some((part, sign)) = signs.next() {
            let others = Some(signs.count())
                .filter(|&count| count > 0)
                .map(|count| format!(" ({count} more members agree)"));
            row(
                "C runtime",
                format!(
                    "{linkage}: {} {}{}",
                    part.member.as_deref().unwrap_or("it"),
                    sign.evidence,
                    others.unwrap_or_default()
                ),
            );
        }
    }
    for floor in SUBJECTS.into_iter().filter_map(|of| binary.floor(of)) {
        row(
            &floor.of.to_string(),
            format!("{}: {}", floor.version, floor.evidence),
        );
    }
    if let libraries @ [_, ..] = &libraries(binary)[..] {
        row("libraries", libraries.join(", "));
    }
    if binary.parts.iter().any(|part| part.executable_stack) {
        row("stack", "executable".to_owned());
    }
}
