//! Static sites of releases: publishing to one, looking after it, copying it and checking it.
//! A release's files never change. The index names them, and is the one thing that commits.

mod check;
mod copy;
mod edition;
mod index;
mod life;
mod offer;
mod page;
mod publish;
mod revise;
mod snippet;
mod storage;
mod update;
mod words;

pub use check::{check, download, is_site};
pub use copy::Mirror;
pub use edition::{Edition, Selection};
pub use index::Index;
pub use life::{point, prune, withdraw};
pub use offer::Offers;
pub use publish::Publish;
pub use revise::{Authority, revise};
pub use snippet::Snippet;
pub use storage::Location;
pub use update::Updated;
pub use words::SiteUrl;
