//! The first recipe of a CMake project. Its lists are read as text: configuring it would take
//! CMake and the project's dependencies on this machine, and those belong in the image.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{Draft, Workloads, list, scalar};
use crate::error::{Context, Result};
use crate::recipe::{Name, System, Triple};

const LISTS: &str = "CMakeLists.txt";
/// Variables that double each other could otherwise fill the memory.
const MAX_VALUE: usize = 1 << 16;

/// Names for `find_package` that need a Debian package which the `llvm` image lacks.
const NEEDS: [(&str, &str); 11] = [
    ("BISON", "bison"),
    ("Boost", "libboost-dev"),
    ("CURL", "libcurl4-openssl-dev"),
    ("FLEX", "flex"),
    ("GTest", "libgtest-dev"),
    ("OpenSSL", "libssl-dev"),
    ("Perl", "perl"),
    ("PkgConfig", "pkgconf"),
    ("Python", "python3"),
    ("Python3", "python3"),
    ("ZLIB", "zlib1g-dev"),
];

/// What the lists say outright. Conditions, loops and functions are not followed.
#[derive(Default)]
struct Project {
    name: Option<String>,
    version: Option<String>,
    variables: BTreeMap<String, String>,
    /// Each executable target, with the name of its file.
    programs: BTreeMap<String, String>,
    /// Nothing if the project has no `install` at all.
    installed: Option<BTreeSet<String>>,
    packages: BTreeSet<&'static str>,
    downloads: bool,
}

pub(super) fn draft(folder: &Path, workloads: &Workloads) -> Result<Option<Draft>> {
    if !folder.join(LISTS).is_file() {
        return Ok(None);
    }
    let folder = &fs::canonicalize(folder).at(folder)?;
    let project = Project::read(folder)?;
    let shipped = project.programs.iter().filter(|(target, file)| {
        let is_shipped = match &project.installed {
            Some(installed) => installed.contains(*target),
            None => !target.to_lowercase().contains("test"),
        };
        is_shipped && Name::try_from((*file).clone()).is_ok()
    });
    let mut programs: Vec<&str> = shipped.map(|(_, file)| file.as_str()).collect();
    // BOLT refuses a program that training never runs.
    let is_trained = |program: &&str| {
        let words = workloads.train.iter().flat_map(|command| {
            command.split(|c: char| !c.is_alphanumeric() && !"._+-".contains(c))
        });
        workloads.train.is_empty() || words.into_iter().any(|word| word == *program)
    };
    programs.retain(is_trained);

    let usable = |text: Option<String>| Name::try_from(text?).ok();
    let name = usable(project.name.clone())
        .or_else(|| usable(Some(folder.file_name()?.to_str()?.to_owned())));
    let is_linux = Triple::HOST.system == System::Linux;
    let image = match project.packages.len() {
        _ if !is_linux => "host".to_owned(),
        0 => "llvm".to_owned(),
        _ => format!("{{from: llvm, packages: {}}}", list(&project.packages)),
    };
    let exclude = match build_trees(folder)? {
        trees if trees.is_empty() => String::new(),
        trees => format!(", exclude: {}", list(trees)),
    };
    let mut text = format!(
        "name: {}\nversion: \"{}\"\nsource: {{path: .{exclude}}}\nimage: {image}\n\n\
         build:\n  cmake:\n    # As with -DNAME=VALUE. The build type is Release.\n    defines: {{}}\n",
        scalar(name.as_deref().unwrap_or("project")),
        usable(project.version.clone())
            .as_deref()
            .unwrap_or("0.1.0"),
    );
    let (workload_keys, mut todo) = workloads.keys(&programs);
    if programs.is_empty() && workloads.train.is_empty() {
        todo = vec!["no installed program was found, so the build is plain: add `train` entries that run the product, and `optimize: {pgo: true}`".to_owned()];
    } else {
        text += &format!("\n{workload_keys}\noptimize:\n  pgo: true\n");
        if is_linux && !programs.is_empty() {
            text += &format!(
                "  bolt: {}\n",
                list(programs.iter().map(|name| format!("bin/{name}")))
            );
        }
    }
    if project.downloads {
        todo.push("the project downloads while it builds, and steps have no network: name each download under `inputs` and `build.inputs`, and define `FETCHCONTENT_SOURCE_DIR_NAME: $INPUTS/name`".to_owned());
    }
    Ok(Some(Draft { text, todo }))
}

/// What earlier runs of CMake left in the project, as patterns.
fn build_trees(folder: &Path) -> Result<BTreeSet<String>> {
    let mut trees = BTreeSet::new();
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name == "CMakeCache.txt" || entry.path().join("CMakeCache.txt").is_file() {
            trees.insert(globset::escape(&name));
        }
    }
    Ok(trees)
}

impl Project {
    fn read(top: &Path) -> Result<Self> {
        let token =
            Regex::new(r#"(?s)#\[=*\[.*?\]=*\]|#[^\n]*|"((?:[^"\\]|\\.)*)"|([^\s()#"]+)|[()]"#)?;
        let reference = Regex::new(r"\$\{(\w+)\}")?;
        let (mut project, mut seen) = (Self::default(), HashSet::new());
        let mut ahead: Vec<PathBuf> = vec![top.to_owned()];
        while let Some(folder) = ahead.pop() {
            let file = folder.join(LISTS);
            if !file.is_file() || !seen.insert(fs::canonicalize(&file).at(&file)?) {
                continue;
            }
            let bytes = fs::read(&file).at(&file)?;
            let (mut words, mut depth) = (Vec::new(), 0_usize);
            for found in
                token.captures_iter(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'))
            {
                if let Some(word) = found.get(1).or(found.get(2)) {
                    let value = |name: &regex::Captures| {
                        project
                            .variables
                            .get(&name[1])
                            .cloned()
                            .unwrap_or_else(|| name[0].to_owned())
                    };
                    words.extend(
                        reference
                            .replace_all(word.as_str(), value)
                            .split(';')
                            .map(str::to_owned),
                    );
                } else if &found[0] == "(" {
                    depth += 1;
                } else if &found[0] == ")" {
                    depth = depth.saturating_sub(1);
                    if depth == 0 {
                        ahead.extend(
                            project
                                .take(&std::mem::take(&mut words))
                                .map(|inner| folder.join(inner)),
                        );
                    }
                }
            }
        }
        Ok(project)
    }

    /// Takes in one command, and gives the folder that it adds.
    fn take(&mut self, words: &[String]) -> Option<String> {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (command, arguments) = words.split_first()?;
        let after = |keyword: &str| {
            arguments
                .iter()
                .skip_while(|word| **word != keyword)
                .nth(1)
                .map(|word| (*word).to_owned())
        };
        match (command.to_lowercase().as_str(), arguments) {
            ("project", [name, ..]) => {
                self.variables
                    .insert("PROJECT_NAME".to_owned(), (*name).to_owned());
                if self.name.is_none() {
                    self.variables
                        .insert("CMAKE_PROJECT_NAME".to_owned(), (*name).to_owned());
                    (self.name, self.version) = (Some((*name).to_owned()), after("VERSION"));
                }
            }
            ("set", [name, values @ ..]) => {
                let value = values.split(|word| *word == "CACHE").next()?.join(";");
                self.variables
                    .extend((value.len() <= MAX_VALUE).then(|| ((*name).to_owned(), value)));
            }
            ("add_executable", [name, rest @ ..])
                if !rest
                    .iter()
                    .any(|word| ["IMPORTED", "ALIAS", "EXCLUDE_FROM_ALL"].contains(word)) =>
            {
                self.programs.insert((*name).to_owned(), (*name).to_owned());
            }
            ("set_target_properties", [name, ..]) | ("set_property", ["TARGET", name, ..]) => {
                *self.programs.get_mut(*name)? = after("OUTPUT_NAME")?;
            }
            ("install", _) => {
                let installed = self.installed.get_or_insert_default();
                if let ["TARGETS", names @ ..] = arguments {
                    installed.extend(names.iter().map(|name| (*name).to_owned()));
                }
            }
            ("find_package", [name, ..]) => self.packages.extend(
                NEEDS
                    .iter()
                    .filter(|need| need.0 == *name)
                    .map(|need| need.1),
            ),
            ("fetchcontent_declare" | "externalproject_add", _) => {
                self.downloads |= after("GIT_REPOSITORY").or(after("URL")).is_some()
            }
            ("add_subdirectory", [inner, rest @ ..]) if !rest.contains(&"EXCLUDE_FROM_ALL") => {
                return Some((*inner).to_owned());
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
#[test]
fn the_lists_are_read_as_people_write_them() {
    let folder = tempfile::tempdir().unwrap();
    let top = "\u{feff}# add_executable(gone a.c)\r\nset(V 2.5)\r\nPROJECT (\r\n  \"my-tool\" # the name\r\n  VERSION ${V})\r\n\
               #[[\nadd_executable(gone2 a.c)\n]]\nif((A) AND (B))\nfind_package(ZLIB REQUIRED)\nendif()\nadd_subdirectory(cli)\nadd_subdirectory(.)\n";
    let inner = "add_executable(${PROJECT_NAME} m.c)\nadd_executable(cli m.c)\nadd_executable(gen g.c)\n\
                 set_target_properties(cli PROPERTIES OUTPUT_NAME tool)\ninstall(TARGETS cli ${PROJECT_NAME} RUNTIME DESTINATION bin)";
    for (file, text) in [
        (LISTS, top),
        ("cli/CMakeLists.txt", inner),
        ("out/CMakeCache.txt", ""),
    ] {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let workloads = Workloads {
        train: Vec::new(),
        benchmark: Vec::new(),
        workspace: None,
    };
    let text = draft(folder.path(), &workloads).unwrap().unwrap().text;
    for line in [
        "name: my-tool",
        "version: \"2.5\"",
        "exclude: [out]",
        "packages: [zlib1g-dev]",
        "bolt: [bin/tool, bin/my-tool]",
    ] {
        assert!(text.contains(line), "no {line} in\n{text}");
    }
}
