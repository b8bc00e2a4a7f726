//! Downloads into the store, with credentials, retries and a check of the hash.

use std::fs::File;
use std::io::{self, Read};
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::blocking::Client;
use reqwest::{StatusCode, Url, header};

use super::retry::{Failure, with_retries};
use crate::error::{Context, Error, Result};
use crate::settings::Settings;
use crate::store::{Digest, Sha256, Store};

const MAX_BYTES: u64 = 16 << 30;
/// How long a server may stay silent.
const SILENCE: Duration = Duration::from_secs(60);

pub struct Web<'a> {
    store: &'a Store,
    settings: &'a Settings,
    /// Takes the place of the proxies that the environment names.
    pub(super) proxy: OnceLock<reqwest::Proxy>,
    /// Made late, because reading the system's certificates would slow a run with nothing to do.
    client: OnceLock<Result<Client>>,
}

impl<'a> Web<'a> {
    pub(super) fn new(store: &'a Store, settings: &'a Settings) -> Self {
        Self {
            store,
            settings,
            proxy: OnceLock::new(),
            client: OnceLock::new(),
        }
    }

    /// One file that any of `urls` may serve.
    pub fn download(&self, urls: &[String], sha256: Option<Sha256>) -> Result<Digest> {
        if let Some(known) = sha256.and_then(|sha256| self.store.find(sha256)) {
            return Ok(known);
        }
        let mut first_error = None;
        for url in urls {
            match (self.get(url), sha256) {
                (Ok(Some(found)), Some(wanted)) if found.sha256 != wanted => {
                    let message = format!(
                        "{} has the wrong sha256: expected {wanted}, got {}",
                        shown(url),
                        found.sha256
                    );
                    first_error.get_or_insert(Error::failed(message));
                }
                (Ok(Some(found)), _) => return Ok(found),
                (Ok(None), _) => {}
                (Err(error), _) => drop(first_error.get_or_insert(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| {
            let url = urls.first().map(|url| shown(url)).unwrap_or_default();
            Error::failed(format!("cannot download {url}: not found (404)"))
        }))
    }

    /// What `url` serves now, or `None` if there is no such file.
    pub fn get(&self, url: &str) -> Result<Option<Digest>> {
        let parsed = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https" | "file"))
            .ok_or_else(|| {
                Error::usage(format!(
                    "`{}` is not an http, https or file URL",
                    shown(url)
                ))
            })?;
        with_retries(|| self.attempt(&parsed)).context(|| format!("cannot download {}", shown(url)))
    }

    fn attempt(&self, url: &Url) -> Result<Option<Digest>, Failure> {
        if url.scheme() == "file" {
            let path = url.to_file_path();
            return match File::open(path.map_err(|()| Error::usage("it names no local file"))?) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                file => self.keep(file?).map(Some),
            };
        }
        let mut request = self.client()?.get(url.clone());
        if let Some((_, value)) = self.settings.authorization(url.as_str())? {
            // The client drops this header when a redirect leads to another host.
            request = request.header(header::AUTHORIZATION, value);
        }
        let response = request
            .send()
            .map_err(|error| Failure::Passing(error.without_url().into()))?;
        let status = response.status();
        let refusal = Error::failed(format!("the server answered {status}"));
        match status {
            StatusCode::OK
                if response
                    .content_length()
                    .is_some_and(|size| size > MAX_BYTES) =>
            {
                Err(too_large().into())
            }
            StatusCode::OK => self.keep(response).map(Some),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(refusal
                .help(format!(
                    "a private URL needs an entry under `credentials` in {}",
                    self.settings.file.display()
                ))
                .into()),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                Err(Failure::Passing(refusal))
            }
            _ if status.is_server_error() => Err(Failure::Passing(refusal)),
            _ => Err(refusal.into()),
        }
    }

    /// Stores a body. A fault in reading is worth another attempt, and one in writing is not.
    pub(super) fn keep(&self, mut body: impl Read) -> Result<Digest, Failure> {
        let mut cut = false;
        let stored = self.store.put_with(false, |out| {
            let (mut buffer, mut size) = (vec![0; 128 << 10], 0);
            loop {
                let read = body.read(&mut buffer).inspect_err(|_| cut = true);
                let read = read.context(|| "the download was cut short")?;
                size += read as u64;
                match read {
                    0 => return Ok(()),
                    _ if size > MAX_BYTES => return Err(too_large()),
                    _ => out.write_all(&buffer[..read])?,
                }
            }
        });
        stored.map_err(if cut {
            Failure::Passing
        } else {
            Failure::Lasting
        })
    }

    pub(super) fn client(&self) -> Result<&Client> {
        let made = self.client.get_or_init(|| {
            let builder = Client::builder()
                .user_agent(concat!("builder/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(SILENCE / 3)
                .timeout(SILENCE);
            Ok(self
                .proxy
                .get()
                .cloned()
                .into_iter()
                .fold(builder, |builder, proxy| builder.proxy(proxy))
                .build()?)
        });
        made.as_ref().map_err(Error::clone)
    }
}

fn too_large() -> Error {
    Error::failed(format!(
        "it is larger than the limit of {} GiB",
        MAX_BYTES >> 30
    ))
}

/// A URL without its user and password, for messages.
pub(super) fn shown(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let host_end = rest.find('/').unwrap_or(rest.len());
    let host_start = rest[..host_end].rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}
