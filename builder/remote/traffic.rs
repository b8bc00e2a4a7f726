//! Counts the bytes of blobs that this process sends and receives.

use std::fmt;
use std::sync::Mutex;

use indicatif::DecimalBytes;
use serde::Serialize;

use crate::threads::hold;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Traffic {
    pub uploaded: u64,
    pub downloaded: u64,
}

static TRAFFIC: Mutex<Option<Traffic>> = Mutex::new(None);

/// None until a server has answered.
pub fn traffic() -> Option<Traffic> {
    *hold(&TRAFFIC)
}

pub(super) fn count(uploaded: u64, downloaded: u64) {
    let mut traffic = hold(&TRAFFIC);
    let traffic = traffic.get_or_insert_default();
    traffic.uploaded += uploaded;
    traffic.downloaded += downloaded;
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [up, down] = [self.uploaded, self.downloaded].map(DecimalBytes);
        write!(f, "{up} uploaded, {down} downloaded")
    }
}
