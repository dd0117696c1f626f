//! Tells a file's path from a URL. No error repeats a URL, because it may hold a password.

use std::ffi::OsStr;

use crate::error::{Error, ErrorKind, Result};

pub(super) enum Location {
    #[cfg(feature = "sqlite")]
    File(std::path::PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(String),
}

impl Location {
    pub(super) fn parse(location: &OsStr) -> Result<Self> {
        if is_quoted(&location.to_string_lossy()) {
            return invalid(
                "the queue's location starts or ends with a quotation mark: remove the quotes, which \
                 `docker --env-file` and the like keep as part of the value",
            );
        }
        let Some(text) = location.to_str() else { return Self::file(location) };
        let url = text.trim();
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let path = match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            ("postgres" | "postgresql", Some(rest)) => return Self::postgres(rest),
            ("sqlite", path) => path.unwrap_or(rest).split('?').next().unwrap_or_default(),
            _ if looks_like_a_server(url) => {
                return invalid("a queue is at a file's path or a URL that starts `postgres://`");
            }
            _ => text,
        };
        match path.trim() {
            "" => invalid("the queue's path is empty"),
            ":memory:" => invalid("a queue in memory would not be durable: give it a file"),
            _ => Self::file(path.as_ref()),
        }
    }

    #[cfg(feature = "sqlite")]
    #[allow(clippy::unnecessary_wraps, reason = "it fails without the feature")]
    fn file(path: &OsStr) -> Result<Self> {
        Ok(Self::File(path.into()))
    }

    #[cfg(not(feature = "sqlite"))]
    fn file(_: &OsStr) -> Result<Self> {
        invalid("a queue in a file needs the `sqlite` feature of retry-queue")
    }

    #[cfg(feature = "postgres")]
    #[allow(clippy::unnecessary_wraps, reason = "it fails without the feature")]
    fn postgres(rest: &str) -> Result<Self> {
        Ok(Self::Postgres(format!("postgres://{rest}")))
    }

    #[cfg(not(feature = "postgres"))]
    fn postgres(_: &str) -> Result<Self> {
        invalid("a PostgreSQL URL needs the `postgres` feature of retry-queue")
    }
}

/// A quoted location must not become the name of a new file. A file that really has a quote in its name
/// can be given as `./name`.
fn is_quoted(text: &str) -> bool {
    let (text, quotes) = (text.trim(), ['"', '\'']);
    (text.starts_with(quotes) || text.ends_with(quotes)) && !is_plainly_a_path(text)
}

fn is_plainly_a_path(text: &str) -> bool {
    text.starts_with(['/', '.', '\\'])
}

/// A mistyped URL or a libpq `key=value` string must not become the name of a new file.
fn looks_like_a_server(text: &str) -> bool {
    let has_credentials = text.rsplit_once('@').is_some_and(|(before, _)| {
        // A colon in second place follows a Windows drive.
        before.match_indices(':').any(|(position, _)| position > 1)
    });
    let is_setting = |word: &str| {
        let word = word.to_ascii_lowercase();
        ["host=", "dbname=", "user=", "password="].iter().any(|name| word.starts_with(name))
    };
    let is_suspect = has_credentials || text.split([' ', '\t', '\n', ';']).any(is_setting);
    text.contains("://") || (is_suspect && !is_plainly_a_path(text))
}

fn invalid<T>(message: &str) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidLocation, message))
}
