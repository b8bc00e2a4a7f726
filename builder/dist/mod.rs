//! What ships: archives, the manifest, and the output folder that holds them.

mod folder;
mod manifest;
mod pack;
mod profiles;
pub mod rustup;
mod sums;
mod tarball;
mod verify;
mod zip;

pub use folder::{Delivery, ship};
pub use manifest::{Artifact, Manifest, SourceRecord, StepRecord};
pub use pack::Pack;
pub use profiles::{PackProfiles, Profiles};
pub use rustup::PackRustup;
pub use verify::verify;
pub use zip::PackZip;
