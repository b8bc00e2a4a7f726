//! Which mirrors to ask: those of the settings, or else those of this machine's apt.

use super::apt::Apt;
use crate::error::{Error, Result};

use crate::settings::Settings;

pub struct Mirrors {
    /// Apt's, if the mirrors are.
    pub proxy: Option<reqwest::Proxy>,
    pub accept_expired: bool,
    main: Vec<String>,
    security: Vec<String>,
}

impl Mirrors {
    pub fn find(settings: &Settings) -> Result<Self> {
        let (apt, typed) = (Apt::read(), &settings.debian);
        let named = |url: &Option<String>| -> Vec<String> {
            url.iter()
                .map(|url| url.trim_end_matches('/').to_owned())
                .collect()
        };
        let (mut main, mut security) = (named(&typed.mirror), named(&typed.security_mirror));
        let from_apt = main.is_empty();
        for listed in from_apt.then(|| apt.mirrors()).into_iter().flatten() {
            let list = if listed.security {
                &mut security
            } else {
                &mut main
            };
            if !list.contains(&listed.url) {
                list.push(listed.url);
            }
        }
        if main.is_empty() {
            return Err(Error::usage(
                "no Debian mirror is known: the settings name none, and neither does apt",
            )
            .help(format!(
                "set `debian.mirror` in {}, as in `debian: {{mirror: \"https://HOST/debian\"}}`",
                settings.file.display()
            )));
        }
        if security.is_empty() {
            security = main
                .iter()
                .flat_map(|mirror| security_beside(mirror))
                .collect();
        }
        Ok(Self {
            proxy: apt.proxy().filter(|_| from_apt),
            accept_expired: typed
                .accept_expired
                .unwrap_or_else(|| apt.accepts_expired_indexes()),
            main,
            security,
        })
    }

    pub fn of(&self, suite: &str) -> &[String] {
        if suite.ends_with("-security") {
            &self.security
        } else {
            &self.main
        }
    }
}

/// Mirrors keep `debian-security` beside `debian`. A private one may hold all suites itself.
fn security_beside(mirror: &str) -> Vec<String> {
    let mut parts: Vec<&str> = mirror.split('/').collect();
    let beside = parts
        .iter()
        .rposition(|part| *part == "debian")
        .filter(|&at| at > 2)
        .map(|at| {
            parts[at] = "debian-security";
            parts.join("/")
        });
    beside.into_iter().chain([mirror.to_owned()]).collect()
}

#[cfg(test)]
#[test]
fn the_security_archive_is_found_beside_the_mirror() {
    let first = |mirror| security_beside(mirror).remove(0);
    assert_eq!(
        first("http://m.test/debian"),
        "http://m.test/debian-security"
    );
    assert_eq!(
        first("http://m.test/archive/debian/20260101T000000Z"),
        "http://m.test/archive/debian-security/20260101T000000Z"
    );
    assert_eq!(first("http://debian/all"), "http://debian/all");
}
