//! `builder cache`.

use indicatif::HumanBytes;

use super::Output;
use crate::error::Result;
use crate::progress;
use crate::store::Store;

/// Show the size of the store, or prune it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  builder cache\n  builder cache --max-size 20G")]
pub struct Args {
    /// Remove what was used longest ago, until the store is no larger than this, as in 500M or 20G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let store = Store::open_default()?;
        let sizes = match self.max_size {
            Some(limit) => store.prune(limit)?,
            None => store.sizes(),
        };
        let total: u64 = sizes.values().sum();
        if self.max_size.is_some_and(|limit| total > limit) {
            progress::warn("the store stays above that size, because running builds use the rest");
        }
        for (part, &bytes) in &sizes {
            out.line(format_args!(
                "{:>11}  {part}",
                HumanBytes(bytes).to_string()
            ));
        }
        out.line(format_args!(
            "{:>11}  in {}",
            HumanBytes(total).to_string(),
            store.root().display()
        ));
        out.field("store", store.root().to_string_lossy());
        out.field("bytes", total);
        out.field("parts", sizes);
        Ok(())
    }
}

/// Units are powers of 1024, as in `du`.
fn parse_size(text: &str) -> Result<u64, String> {
    let upper = text.to_uppercase();
    let (number, unit) = upper.split_at(upper.find(char::is_alphabetic).unwrap_or(upper.len()));
    let power = ["", "K", "M", "G", "T"]
        .into_iter()
        .zip(0..)
        .find(|(name, _)| *name == unit.trim_end_matches('B').trim_end_matches('I'));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some((_, power))) if number >= 0.0 => {
            Ok((number * 1024_f64.powi(power)) as u64)
        }
        _ => Err("expected a size such as 500M or 20G".to_owned()),
    }
}

#[cfg(test)]
#[test]
fn sizes_are_read_as_people_type_them() {
    let read =
        ["0", "2k", "1.5 GiB", "20GB", "-1G", "1,5G", "G", "5x"].map(|text| parse_size(text).ok());
    assert_eq!(
        read,
        [
            Some(0),
            Some(2048),
            Some(3 << 29),
            Some(20 << 30),
            None,
            None,
            None,
            None
        ]
    );
}
