//! What ships: archives, the manifest, and the output folder that holds them.

mod folder;
mod keys;
mod manifest;
mod pack;
mod profiles;
pub mod provenance;
pub mod rustup;
mod signed;
mod sums;
mod tarball;
mod verify;
mod zip;

pub use folder::{Delivery, MARKER, ship};
pub use keys::{MAX_BYTES as MAX_SIGNATURE, PublicKey, SecretKey, Signature};
pub use manifest::{Artifact, Manifest, SourceRecord, StepRecord};
pub use pack::Pack;
pub use profiles::{ENDING as PROFILES, PackProfiles, Profiles};
pub use rustup::PackRustup;
pub use signed::{
    ENDING as SIGNATURE, comment as signature_comment, sign, verify as verify_signed,
};
pub use sums::{FILE as SUMS, is_archive, line as sum_line};
pub use tarball::{read as read_tarball, write as write_tarball};
pub use verify::verify;
pub use zip::PackZip;
