//! Finds all that a list of packages depends on. Nothing is installed or configured,
//! so conflicts and recommendations play no part.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Serialize;

use super::index::{Catalog, Index, Row};
use super::{ARCHITECTURE, version};
use crate::error::{Error, Result};
use crate::recipe::Package;
use crate::store::Sha256;

#[derive(Debug, Default, Serialize)]
pub struct Selection {
    pub release: String,
    /// Taken with their dependencies.
    pub packages: BTreeSet<Package>,
    /// Taken alone.
    pub bare: BTreeSet<Package>,
    /// Never taken as a dependency.
    pub without: BTreeSet<String>,
}

impl Selection {
    pub(super) fn architectures(&self) -> BTreeSet<&str> {
        let named = self
            .packages
            .iter()
            .chain(&self.bare)
            .filter_map(Package::architecture);
        named.chain([ARCHITECTURE]).collect()
    }
}

/// One of the alternatives of a dependency: `name[:any] [(OPERATOR VERSION)]`.
struct Need<'a> {
    name: &'a str,
    any_architecture: bool,
    bound: Option<(&'a str, &'a str)>,
}

impl<'a> Need<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, bound) = text.split_once('(').unwrap_or((text, ""));
        let bound = bound.trim().trim_end_matches(')');
        let version = bound.trim_start_matches(['<', '=', '>']);
        let operator = &bound[..bound.len() - version.len()];
        let (name, qualifier) = name.trim().split_once(':').unwrap_or((name.trim(), ""));
        Self {
            name,
            any_architecture: qualifier == "any",
            bound: (!operator.is_empty()).then_some((operator, version.trim())),
        }
    }

    fn allows(&self, found: Option<&str>) -> bool {
        self.bound.is_none_or(|(operator, bound)| {
            found
                .map(|found| version::compare(found, bound))
                .is_some_and(|order| match operator {
                    "<<" => order.is_lt(),
                    "<=" | "<" => order.is_le(),
                    ">=" | ">" => order.is_ge(),
                    ">>" => order.is_gt(),
                    _ => order.is_eq(),
                })
        })
    }

    fn is_met_by(&self, row: &Row<'_>) -> bool {
        if row.name == self.name {
            return self.allows(Some(row.version));
        }
        row.provides.contains(self.name)
            && row.provides.split(',').map(Need::parse).any(|provided| {
                provided.name == self.name
                    && self.allows(provided.bound.map(|(_, version)| version))
            })
    }
}

struct Dependency<'a> {
    of: &'a str,
    architecture: &'a str,
    text: &'a str,
}

struct Solver<'a> {
    selection: &'a Selection,
    catalogs: BTreeMap<&'a str, Catalog<'a>>,
    /// By architecture and name.
    chosen: BTreeMap<(&'a str, &'a str), Row<'a>>,
    /// Dependencies that leave no choice. They come first, since they may settle the others.
    forced: VecDeque<Dependency<'a>>,
    open: VecDeque<Dependency<'a>>,
}

/// The files of the selection's packages and their dependencies.
pub fn solve<'a>(
    selection: &'a Selection,
    indexes: &'a BTreeMap<&'a str, Index>,
) -> Result<BTreeMap<String, Sha256>> {
    let mut solver = Solver {
        selection,
        catalogs: indexes
            .iter()
            .map(|(&architecture, index)| (architecture, index.catalog()))
            .collect(),
        chosen: BTreeMap::new(),
        forced: VecDeque::new(),
        open: VecDeque::new(),
    };
    let named = |package: &'a Package, solver: &Solver<'a>| -> Result<(&'a str, Row<'a>)> {
        let architecture = package.architecture().unwrap_or(ARCHITECTURE);
        Ok((
            architecture,
            solver.catalog(architecture)?.newest(package.name())?,
        ))
    };
    for package in &selection.packages {
        let (architecture, row) = named(package, &solver)?;
        solver.choose(architecture, row);
    }
    while let Some(dependency) = solver
        .forced
        .pop_front()
        .or_else(|| solver.open.pop_front())
    {
        solver.satisfy(&dependency)?;
    }
    // Last, so that one which is also a dependency has brought its own.
    for package in &selection.bare {
        let (architecture, row) = named(package, &solver)?;
        solver.chosen.entry((architecture, row.name)).or_insert(row);
    }
    Ok(solver.chosen.values().flat_map(Row::files).collect())
}

impl<'a> Solver<'a> {
    fn catalog(&self, architecture: &str) -> Result<&Catalog<'a>> {
        let catalog = self.catalogs.get(architecture);
        catalog.ok_or_else(|| Error::failed(format!("there is no index for {architecture}")))
    }

    fn choose(&mut self, architecture: &'a str, row: Row<'a>) {
        self.chosen.insert((architecture, row.name), row);
        for text in row
            .depends
            .split(',')
            .map(str::trim)
            .filter(|text| !text.is_empty())
        {
            let is_real = self
                .catalog(architecture)
                .is_ok_and(|catalog| !catalog.versions(Need::parse(text).name).is_empty());
            let queue = if is_real && !text.contains('|') {
                &mut self.forced
            } else {
                &mut self.open
            };
            queue.push_back(Dependency {
                of: row.name,
                architecture,
                text,
            });
        }
    }

    fn satisfy(&mut self, dependency: &Dependency<'a>) -> Result<()> {
        let needs: Vec<Need<'_>> = dependency.text.split('|').map(Need::parse).collect();
        let wanted = dependency.architecture;
        let is_met = |need: &Need<'_>| {
            let fits = |architecture, row: &Row<'_>| {
                (architecture == wanted || need.any_architecture || row.serves_all)
                    && need.is_met_by(row)
            };
            self.selection.without.contains(need.name)
                || self
                    .chosen
                    .get(&(wanted, need.name))
                    .is_some_and(|row| fits(wanted, row))
                || self
                    .chosen
                    .iter()
                    .any(|(&(architecture, _), row)| fits(architecture, row))
        };
        if needs.iter().any(is_met) {
            return Ok(());
        }
        for need in &needs {
            let find = |architecture| -> Result<Option<Row<'a>>> {
                let catalog = self.catalog(architecture)?;
                let usable = |row: &Row<'_>| {
                    need.is_met_by(row) && !self.chosen.contains_key(&(architecture, row.name))
                };
                let real = catalog.versions(need.name).into_iter().find(usable);
                Ok(real.or_else(|| catalog.providers(need.name).into_iter().find(usable)))
            };
            let Some(row) = find(wanted)? else { continue };
            // A tool that a foreign package needs has to run here.
            let is_tool = wanted != ARCHITECTURE && (row.serves_all || need.any_architecture);
            match is_tool.then(|| find(ARCHITECTURE)).transpose()?.flatten() {
                Some(native) => self.choose(ARCHITECTURE, native),
                None => self.choose(wanted, row),
            }
            return Ok(());
        }
        Err(Error::failed(format!(
            "the package `{}` depends on `{}`, which Debian's `{}` cannot meet for {wanted}",
            dependency.of, dependency.text, self.selection.release
        ))
        .help("the mirror may be half updated; `without` in the image leaves a dependency out"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solved(packages: &[&str], without: &[&str]) -> Result<String> {
        let index = |architecture: &str| {
            let rows = [
                (
                    "app",
                    "1",
                    "Depends: gawk | mawk, lib (<< 2), shell\nPre-Depends: tool",
                ),
                ("broken", "1", "Depends: lib (>= 3)"),
                ("dash", "1", "Provides: shell\nMulti-Arch: foreign"),
                ("gawk", "1", "Multi-Arch: foreign"),
                ("lib", "1", "Multi-Arch: same"),
                ("lib", "2", "Multi-Arch: same"),
                ("mawk", "1", "Multi-Arch: foreign"),
                ("tool", "1", "Depends: mawk\nMulti-Arch: foreign"),
            ];
            let text = rows.map(|(name, version, rest)| {
                let hash = Sha256::of(name);
                format!("Package: {name}\nVersion: {version}\n{rest}\nFilename: {name}{version}{architecture}\nSHA256: {hash}\n\n")
            });
            Index::of_text(&text.concat())
        };
        let selection = Selection {
            packages: packages
                .iter()
                .map(|&name| name.to_owned().try_into().unwrap())
                .collect(),
            without: without.iter().map(|&name| name.to_owned()).collect(),
            ..Selection::default()
        };
        let indexes = BTreeMap::from([(ARCHITECTURE, index("")), ("s390x", index("-s390x"))]);
        let files: Vec<String> = solve(&selection, &indexes)?.into_keys().collect();
        Ok(files.join(" ").replace("test/", ""))
    }

    #[test]
    fn alternatives_bounds_and_virtual_packages_are_met() {
        assert_eq!(
            solved(&["app"], &[]).unwrap(),
            "app1 dash1 lib1 mawk1 tool1"
        );
        assert_eq!(
            solved(&["app"], &["tool", "shell"]).unwrap(),
            "app1 gawk1 lib1"
        );
        assert!(
            solved(&["broken"], &[])
                .unwrap_err()
                .message
                .contains("lib (>= 3)")
        );
    }

    #[test]
    fn a_foreign_package_brings_foreign_libraries_and_native_tools() {
        assert_eq!(
            solved(&["app:s390x"], &[]).unwrap(),
            "app1-s390x dash1 lib1-s390x mawk1 tool1"
        );
    }

    #[test]
    fn fuzzed() {
        let hash = Sha256::of("x");
        let sample = format!(
            "Package: app\nVersion: 1:1.0~a-1\nDepends: no | shell:any, lib (>= 1.2+b1)\nFilename: a\nSHA256: {hash}\n\n\
    Package: lib\nVersion: 2\nProvides: shell (= 3)\nMulti-Arch: foreign\nDirectory: d\nChecksums-Sha256:\n {hash} 1 b\n"
        );
        let selection = Selection {
            packages: ["app".to_owned().try_into().unwrap()].into(),
            ..Selection::default()
        };
        crate::fuzz::text(&[sample], |text| {
            solve(&selection, &[(ARCHITECTURE, Index::of_text(text))].into()).is_ok()
        });
    }
}
