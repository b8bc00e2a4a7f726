//! Reads Nix's archive format: a sequence of strings, each with its length before it and padded to 8 bytes.

use std::io::Read;

use crate::error::{Error, Result};
use crate::store::{Directory, Entry, Store};

const MAX_WORD: u64 = 4096;
const MAX_DEPTH: usize = 200;

pub fn read(store: &Store, input: &mut dyn Read) -> Result<Entry> {
    let mut archive = Archive { store, input };
    archive.expect(&["nix-archive-1"])?;
    archive.node(0)
}

struct Archive<'a> {
    store: &'a Store,
    input: &'a mut dyn Read,
}

impl Archive<'_> {
    fn node(&mut self, depth: usize) -> Result<Entry> {
        self.expect(&["(", "type"])?;
        let entry = match self.word()?.as_str() {
            "regular" => {
                let executable = self.word()? == "executable";
                if executable {
                    self.expect(&["", "contents"])?;
                }
                let (size, store) = (self.size()?, self.store);
                let digest = store.put_reader((&mut self.input).take(size), executable)?;
                self.skip_padding(size)?;
                Entry::File { digest, executable }
            }
            "symlink" => {
                self.expect(&["target"])?;
                Entry::Link(self.word()?)
            }
            "directory" if depth < MAX_DEPTH => {
                let mut directory = Directory::new();
                while self.word()? == "entry" {
                    self.expect(&["(", "name"])?;
                    let name = self.word()?;
                    self.expect(&["node"])?;
                    directory.insert(name, self.node(depth + 1)?);
                    self.expect(&[")"])?;
                }
                return self.store.put_directory(&directory).map(Entry::Dir);
            }
            _ => return Err(malformed()),
        };
        self.expect(&[")"]).map(|()| entry)
    }

    fn expect(&mut self, words: &[&str]) -> Result<()> {
        for word in words {
            if self.word()? != *word {
                return Err(malformed());
            }
        }
        Ok(())
    }

    fn word(&mut self) -> Result<String> {
        let size = Some(self.size()?)
            .filter(|&size| size <= MAX_WORD)
            .ok_or_else(malformed)?;
        let mut word = String::new();
        (&mut self.input).take(size).read_to_string(&mut word)?;
        self.skip_padding(size).map(|()| word)
    }

    fn size(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.input.read_exact(&mut bytes).map_err(|_| malformed())?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn skip_padding(&mut self, size: u64) -> Result<()> {
        let mut padding = (&mut self.input).take(size.wrapping_neg() % 8);
        Ok(std::io::copy(&mut padding, &mut std::io::sink()).map(drop)?)
    }
}

fn malformed() -> Error {
    Error::failed(format!(
        "Nix's archive is cut short, malformed, or nests deeper than {MAX_DEPTH}"
    ))
}

#[cfg(test)]
#[test]
fn fuzzed() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();

    let words = "nix-archive-1 ( type directory entry ( name a node ( type regular executable  contents text ) ) \
    entry ( name b node ( type symlink target a ) ) )";
    let mut sample = Vec::new();
    for word in words.split(' ') {
        sample.extend((word.len() as u64).to_le_bytes());
        sample.extend(word.bytes());
        sample.resize(sample.len().next_multiple_of(8), 0);
    }
    crate::fuzz::bytes(&[sample], |mut bytes| read(&store, &mut bytes).is_ok());
}
