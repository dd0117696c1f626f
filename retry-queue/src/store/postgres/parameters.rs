//! The parameters of a URL that libpq has and the driver lacks, or spells otherwise.

use super::target::invalid;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Parameters {
    pub(super) ssl_mode: Option<String>,
    pub(super) root_certificate: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
    /// The rest, as the driver takes them.
    pub(super) query: String,
}

impl Parameters {
    /// What the query leaves open comes from the `PGSSL…` variables.
    pub(super) fn parse(query: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut found = Self::default();
        let mut others = Vec::new();
        for pair in query.split('&') {
            let Some((name, value)) = form_urlencoded::parse(pair.as_bytes()).next() else {
                continue;
            };
            match (&*name, &*value) {
                ("sslmode", _) => found.ssl_mode = Some(value.into()),
                ("sslrootcert", _) => found.root_certificate = Some(value.into()),
                ("sslcert", _) => found.certificate = Some(value.into()),
                ("sslkey", _) => found.key = Some(value.into()),
                ("keepalives_count", _) => others.push(pair.replacen("_count", "_retries", 1)),
                ("target_session_attrs", "primary") => others.push(format!("{name}=read-write")),
                ("target_session_attrs", "standby") => others.push(format!("{name}=read-only")),
                ("gssencmode", "require") => {
                    return Err(invalid("GSSAPI encryption is not supported"));
                }
                // These ask for nothing that is not so already.
                ("gssencmode", "disable" | "prefer")
                | ("target_session_attrs", "prefer-standby")
                | ("sslcompression", "0")
                | ("sslsni", "1")
                | ("fallback_application_name", _) => {}
                ("client_encoding", _) if value.replace('-', "").eq_ignore_ascii_case("utf8") => {}
                _ => others.push(pair.to_owned()),
            }
        }
        Ok(Self {
            ssl_mode: found.ssl_mode.or_else(|| variable("PGSSLMODE")),
            root_certificate: found.root_certificate.or_else(|| variable("PGSSLROOTCERT")),
            certificate: found.certificate.or_else(|| variable("PGSSLCERT")),
            key: found.key.or_else(|| variable("PGSSLKEY")),
            query: others.join("&"),
        })
    }
}

/// Takes `search_path` out of `options`, and returns it and the rest. It is set in each transaction
/// instead, as a pooler may drop it and so lead to another schema's queue.
pub(super) fn split_search_path(options: &str) -> (Option<String>, String) {
    // Words are parted by spaces, and a backslash escapes the next character.
    let mut is_escaped = false;
    let ends_word = |character: char| {
        let ends = !is_escaped && character.is_ascii_whitespace();
        is_escaped = !is_escaped && character == '\\';
        ends
    };
    let (mut search_path, mut rest) = (None, Vec::<&str>::new());
    for word in options.split(ends_word).filter(|word| !word.is_empty()) {
        let follows_flag = rest.last() == Some(&"-c");
        let setting = if follows_flag {
            Some(word)
        } else {
            word.strip_prefix("-c").or(word.strip_prefix("--"))
        };
        match setting.and_then(|setting| setting.split_once('=')) {
            Some((name, value)) if name.replace('-', "_").eq_ignore_ascii_case("search_path") => {
                let unescaped: Vec<_> =
                    value.split("\\\\").map(|part| part.replace('\\', "")).collect();
                search_path = Some(unescaped.join("\\"));
                rest.truncate(rest.len() - usize::from(follows_flag));
            }
            _ => rest.push(word),
        }
    }
    (search_path, rest.join(" "))
}
