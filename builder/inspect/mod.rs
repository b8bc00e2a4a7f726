//! Reads facts out of ELF, COFF, PE and Mach-O files.

mod code;

pub use code::{Code, Function};
