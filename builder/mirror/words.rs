//! The small values of a site, checked once as they are read: an index may come from anywhere.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::time::SystemTime;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_with::DeserializeFromStr;

const MAX_PATH_BYTES: usize = 900;

/// `+` is among the escaped, because S3 reads it as a space.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub fn escaped(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

/// A file's path from the top of a site. It leads nowhere else, on any system.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SitePath(String);

impl SitePath {
    pub fn new(path: impl Into<String>) -> crate::error::Result<Self> {
        Self::try_from(path.into()).map_err(crate::error::Error::failed)
    }

    pub fn file_name(&self) -> &str {
        self.rsplit('/').next().unwrap_or(self)
    }
}

impl TryFrom<String> for SitePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let plain = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && (part.chars()).all(|c| c.is_alphanumeric() || "._+~-".contains(c))
        };
        if path.len() <= MAX_PATH_BYTES && path.split('/').all(plain) {
            return Ok(Self(path));
        }
        let start: String = path.chars().take(200).collect();
        Err(format!("{start:?} cannot be the path of a file on a site"))
    }
}

impl Deref for SitePath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for SitePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SitePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where users find a site. It can stand between quotes in a shell, in Starlark and in Nix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, DeserializeFromStr)]
pub struct SiteUrl(String);

impl FromStr for SiteUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = reqwest::Url::parse(text).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https" | "file")
                && url.password().is_none()
                && url.query().or(url.fragment()).is_none()
        });
        let url = url.ok_or("expected an http, https or file URL with no password or query")?;
        let plain = |c: char| match c {
            '\'' | '"' | '$' | '\\' | '`' | '{' | '}' => format!("%{:02X}", c as u8),
            _ => c.to_string(),
        };
        Ok(Self(
            url.as_str()
                .trim_end_matches('/')
                .chars()
                .map(plain)
                .collect(),
        ))
    }
}

impl Deref for SiteUrl {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A second, written as in RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Moment(pub SystemTime);

impl TryFrom<String> for Moment {
    type Error = humantime::TimestampError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_rfc3339(&text).map(Self)
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        moment.to_string()
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_seconds(self.0).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leaves_the_site() {
        for path in [
            "",
            "/etc/passwd",
            "a/../b",
            "a//b",
            "a/",
            "a\\b",
            "c:/a",
            ".git/x",
            "a\nb",
        ] {
            assert!(SitePath::new(path).is_err(), "{path:?}");
        }
        let path = SitePath::new("releases/é/1+2~3/a_b.tar.xz").unwrap();
        assert_eq!(escaped(&path), "releases/%C3%A9/1%2B2~3/a_b.tar.xz");
    }

    #[test]
    fn a_url_is_text_between_any_quotes() {
        let url: SiteUrl = "https://a.test/it's ${x}\"/".parse().unwrap();
        assert_eq!(&*url, "https://a.test/it%27s%20%24%7Bx%7D%22");
        assert_eq!(url.parse(), Ok(url.clone()));
        assert!("https://me:secret@a.test".parse::<SiteUrl>().is_err());
        assert!("javascript:alert(1)".parse::<SiteUrl>().is_err());
    }
}
