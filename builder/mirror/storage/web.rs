//! A site on a web server, and the handling of answers that S3 shares.

use std::time::Duration;

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::{StatusCode, Url, header};

use super::{Opened, Storage};
use crate::error::{Error, Result};
use crate::fetch::Failure;
use crate::mirror::edition::{JOURNAL, SELECTION};
use crate::mirror::words::escaped;
use crate::settings::Settings;

/// How long a server may stay silent.
pub const SILENCE: Duration = Duration::from_secs(60);

pub struct Web<'a> {
    base: String,
    settings: &'a Settings,
    client: Client,
}

impl<'a> Web<'a> {
    pub fn new(url: &Url, settings: &'a Settings) -> Result<Self> {
        if url.password().is_some() || url.query().or(url.fragment()).is_some() {
            return Err(
                Error::usage("the URL of a site has no password and no query")
                    .help("secrets go under `credentials` in the settings"),
            );
        }
        Ok(Self {
            base: url.as_str().trim_end_matches('/').to_owned(),
            settings,
            client: client().build()?,
        })
    }
}

impl Storage for Web<'_> {
    fn name(&self, path: &str) -> String {
        format!("{}/{}", self.base, escaped(path))
    }

    fn open(&self, path: &str, start: u64) -> Result<Option<Opened>, Failure> {
        let url = self.name(path);
        let mut request = self.client.get(&url);
        if let Some((_, value)) = self.settings.authorization(&url)? {
            request = request.header(header::AUTHORIZATION, value);
        }
        if changes(path) {
            request = request.header(header::CACHE_CONTROL, "no-cache");
        }
        let response = send(starting_at(request, start))?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            // So answers a bucket that may be read but not listed, for a file that it lacks.
            StatusCode::FORBIDDEN if [JOURNAL, SELECTION].contains(&path) => Ok(None),
            StatusCode::RANGE_NOT_SATISFIABLE if start > 0 => self.open(path, 0),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                let file = self.settings.file.display();
                Err(Error::failed(format!("the server answered {status}"))
                    .help(format!(
                        "a private site needs an entry under `credentials` in {file}"
                    ))
                    .into())
            }
            status if status.is_success() => Ok(Some(opened(response, start))),
            status => Err(refusal(status, String::new())),
        }
    }
}

/// Whether a file of a site may get other content, and so must not be cached.
pub fn changes(path: &str) -> bool {
    !path.starts_with("signatures/") && path.matches('/').count() < 2
}

pub fn client() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("builder/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(SILENCE / 3)
        .timeout(SILENCE)
}

pub fn starting_at(request: RequestBuilder, start: u64) -> RequestBuilder {
    match start {
        0 => request,
        _ => request.header(header::RANGE, format!("bytes={start}-")),
    }
}

/// The error leaves out the URL, which may be signed.
pub fn send(request: RequestBuilder) -> Result<Response, Failure> {
    (request.send()).map_err(|error| Failure::Passing(error.without_url().into()))
}

pub fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

/// A server that knows no ranges sends the whole file.
pub fn opened(response: Response, start: u64) -> Opened {
    let partial = response.status() == StatusCode::PARTIAL_CONTENT;
    Opened {
        start: if partial { start } else { 0 },
        tag: header(&response, "etag"),
        body: Box::new(response),
    }
}

pub fn refusal(status: StatusCode, detail: String) -> Failure {
    let error = Error::failed(format!("the server answered {status}")).excerpt(detail);
    match status.as_u16() {
        // S3 answers 409 while another conditional write of the same file is under way.
        408 | 409 | 429 | 500 | 502.. => Failure::Passing(error),
        _ => Failure::Lasting(error),
    }
}
