//! The functions of a merged profile, as every toolchain lists them beside it. A line of
//! `functions.tsv` is a shape, a number of counters, their sum and a name. One of `counts.tsv`,
//! which has only the functions that ran, is a shape, a name and the counters.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};

use md5::{Digest as _, Md5};

use super::symbol::demangled;
use crate::error::{Error, Result};
use crate::store::{Entry, Store, TreeBuilder, TreeId};

const FUNCTIONS: &str = "functions.tsv";
const COUNTS: &str = "counts.tsv";

/// Where a compilation finds the merged profile, under its root.
pub const FOLDER: &str = "profile";

/// Where a merged profile has a folder for each `Program` that training ran.
pub const PROGRAMS: &str = "programs";

pub struct Profiled {
    /// For a function local to a file, `FILE;SYMBOL`.
    pub name: String,
    /// The hash of its control flow.
    pub shape: u64,
    pub counters: usize,
    /// The sum of its counters, which stands for the work done in it.
    pub weight: f64,
}

impl Profiled {
    pub fn symbol(&self) -> &str {
        symbol(&self.name)
    }

    pub fn file(&self) -> Option<&str> {
        self.name.rsplit_once([';', ':']).map(|(file, _)| file)
    }
}

/// A function's name in a profile, without its file.
pub fn symbol(name: &str) -> &str {
    name.rsplit([';', ':']).next().unwrap_or_default()
}

/// How an instrumented binary refers to a name: the first eight bytes of its MD5.
pub fn name_hash(name: &str) -> u64 {
    let hash = Md5::digest(name);
    hash.first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// A function that ran, with each of its counters.
pub struct Counted {
    pub name: String,
    pub shape: u64,
    pub counts: Vec<u64>,
}

impl Counted {
    pub fn key(&self) -> (&str, u64) {
        (&self.name, self.shape)
    }

    pub fn read(store: &Store, folder: TreeId) -> Result<Vec<Self>> {
        let text = store.read_text(folder, COUNTS)?.unwrap_or_default();
        let parse = |line: &str| {
            let (shape, rest) = line.split_once('\t')?;
            let (name, counts) = rest.rsplit_once('\t')?;
            let counts = counts.split_whitespace().map(|count| count.parse().ok());
            Some(Self {
                name: name.to_owned(),
                shape: parse_shape(shape)?,
                counts: counts.collect::<Option<_>>()?,
            })
        };
        let all: Option<_> = text.lines().map(parse).collect();
        all.ok_or_else(|| Error::failed(format!("{COUNTS} has a line that is no function")))
    }
}

/// Heaviest first.
pub struct Profile(pub Vec<Profiled>);

impl Profile {
    pub fn read(store: &Store, folder: TreeId) -> Result<Self> {
        let Some(Entry::File { digest, .. }) = store.lookup(folder, FUNCTIONS)? else {
            return Err(Error::failed("the profile comes without its functions.tsv"));
        };
        let mut functions = store.read_with(digest, |text| {
            let lines = BufReader::new(text).lines().enumerate();
            lines
                .map(|(index, line)| {
                    parse(&line?).ok_or_else(|| {
                        Error::failed(format!("functions.tsv:{}: not a function", index + 1))
                    })
                })
                .collect::<Result<Vec<_>>>()
        })?;
        functions.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        Ok(Self(functions))
    }

    /// Writes both lists, from each function's name, shape and counters.
    pub fn write(tree: &mut TreeBuilder, mut functions: Vec<(&str, u64, &[u64])>) -> Result<()> {
        functions.sort();
        let mut ran = String::new();
        let mut profile = Self(Vec::new());
        for (name, shape, counts) in functions {
            let weight = counts.iter().fold(0.0, |sum, &count| sum + count as f64);
            if weight > 0.0 {
                let counts = Vec::from_iter(counts.iter().map(u64::to_string)).join(" ");
                ran += &format!("{shape:#x}\t{name}\t{counts}\n");
            }
            profile.0.push(Profiled {
                name: name.to_owned(),
                shape,
                counters: counts.len(),
                weight,
            });
        }
        tree.file(COUNTS, ran, false)?;
        profile.write_functions(tree)
    }

    pub fn write_functions(&self, tree: &mut TreeBuilder) -> Result<()> {
        let line = |it: &Profiled| {
            format!(
                "{:#x}\t{}\t{}\t{}\n",
                it.shape, it.counters, it.weight, it.name
            )
        };
        tree.file(
            FUNCTIONS,
            self.0.iter().map(line).collect::<String>(),
            false,
        )
    }

    /// The share of the whole weight that the `chosen` functions have, and the heaviest ones' names.
    pub fn share(&self, chosen: impl Fn(&Profiled) -> bool) -> (f64, String) {
        let total: f64 = self.0.iter().map(|function| function.weight).sum();
        let chosen: Vec<&Profiled> = self
            .0
            .iter()
            .filter(|function| function.weight > 0.0 && chosen(function))
            .collect();
        let names: Vec<String> = chosen
            .iter()
            .take(3)
            .map(|function| format!("`{}`", demangled(function.symbol())))
            .collect();
        let weight = chosen
            .iter()
            .fold(0.0, |sum, function| sum + function.weight);
        (weight / total.max(1.0), names.join(", "))
    }

    pub fn by_symbol(&self) -> HashMap<&str, &Profiled> {
        self.0
            .iter()
            .rev()
            .map(|function| (function.symbol(), function))
            .collect()
    }
}

fn parse(line: &str) -> Option<Profiled> {
    let mut fields = line.splitn(4, '\t');
    Some(Profiled {
        shape: parse_shape(fields.next()?)?,
        counters: fields.next()?.parse().ok()?,
        weight: fields.next()?.parse().ok()?,
        name: fields.next()?.to_owned(),
    })
}

fn parse_shape(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

#[cfg(test)]
#[test]
fn fuzzed() {
    crate::fuzz::text(&["0x1f\t3\t900\ta.c;f.llvm.1"], |line| {
        parse(line).is_some()
    });
}
