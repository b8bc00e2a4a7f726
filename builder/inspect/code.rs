//! What PGO and BOLT need to know of a binary: its sections, its functions, its counters.
//! Only the parts asked for are read, so size costs no memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use object::{
    BinaryFormat, Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache, SymbolKind,
};

use crate::error::{Context, Result};

/// A linked program or shared library.
pub struct Code<'a>(object::File<'a, &'a ReadCache<File>>);

pub struct Function {
    /// Aliases share one entry.
    pub names: Vec<String>,
    pub size: u64,
}

impl Code<'_> {
    /// Gives `None` for any other kind of file.
    pub fn read<T>(path: &Path, read: impl FnOnce(&Code) -> T) -> Result<Option<T>> {
        let cache = ReadCache::new(File::open(path).at(path)?);
        let linked = object::File::parse(&cache)
            .ok()
            .filter(|file| matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic));
        Ok(linked.map(|file| read(&Code(file))))
    }

    pub fn is_elf(&self) -> bool {
        self.0.format() == BinaryFormat::Elf
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.0
            .section_by_name(name)
            .is_some_and(|section| section.size() > 0)
    }

    /// Whether any of its code counts its own execution for PGO.
    pub fn is_instrumented(&self) -> bool {
        // On Windows the runtime brackets the section with a few bytes of its own.
        let least = if self.0.format() == BinaryFormat::Pe {
            8
        } else {
            1
        };
        ["__llvm_prf_cnts", ".lprfc"]
            .iter()
            .filter_map(|name| self.0.section_by_name(name))
            .any(|section| section.size() >= least)
    }

    /// The records of the instrumented functions, as 64-bit words. Their layout varies with
    /// LLVM's version, but each starts with the hash of a name and that of its control flow.
    pub fn profile_records(&self) -> Vec<u64> {
        let section = ["__llvm_prf_data", ".lprfd"]
            .iter()
            .find_map(|name| self.0.section_by_name(name));
        let bytes = section
            .and_then(|section| section.data().ok())
            .unwrap_or_default();
        bytes
            .as_chunks::<8>()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .collect()
    }

    /// Empty if the file is stripped, or of a format that gives functions no size.
    pub fn functions(&self) -> Vec<Function> {
        let mut by_address: BTreeMap<u64, Function> = BTreeMap::new();
        for symbol in self
            .0
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
        {
            let function = by_address.entry(symbol.address()).or_insert(Function {
                names: Vec::new(),
                size: symbol.size(),
            });
            function.names.extend(symbol.name().map(str::to_owned));
        }
        by_address.into_values().collect()
    }
}
