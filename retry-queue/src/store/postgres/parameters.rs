//! libpq's connection parameters: their variables, their other spellings, and those that the driver lacks.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::error::invalid_url;
use crate::error::Result;

/// Each parameter that chooses the server, the database or the security, and its variable.
const VARIABLES: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
];

/// Parameters that the driver lacks, each with the values that are accepted because the driver
/// already behaves that way.
const UNSUPPORTED: &[(&str, &[&str])] = &[
    ("client_encoding", &["UTF8", "UTF-8"]),
    ("gssencmode", &["disable", "prefer"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("service", &[]),
    ("ssl_max_protocol_version", &["TLSv1.3"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0"]),
    ("sslcrl", &[]),
    ("sslcrldir", &[]),
    ("sslsni", &["1"]),
];

#[derive(Clone, Default)]
pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn set(&mut self, name: &str, value: String) {
        self.0.insert(name.to_owned(), value);
    }

    /// Takes a pair from a query, in libpq's, the driver's or sqlx's spelling.
    pub(super) fn add(&mut self, name: &str, value: String) {
        if let Some(setting) = name.strip_prefix("options[").and_then(|it| it.strip_suffix(']')) {
            let value = value.replace('\\', r"\\").replace(' ', r"\ ");
            return self.add("options", format!("-c {setting}={value}"));
        }
        let name = match name {
            "ssl-mode" => "sslmode",
            "ssl-root-cert" | "ssl-ca" => "sslrootcert",
            "ssl-cert" => "sslcert",
            "ssl-key" => "sslkey",
            "keepalives_count" => "keepalives_retries",
            "statement-cache-capacity" | "fallback_application_name" => return,
            name => name,
        };
        let value = match (name, self.get(name)) {
            ("host" | "hostaddr" | "port", Some(earlier)) => format!("{earlier},{value}"),
            ("options", Some(earlier)) => format!("{earlier} {value}"),
            _ => value,
        };
        self.set(name, value);
    }

    pub(super) fn replaced_by(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Fills in the parameters that the URL does not set from the environment, which `variable`
    /// reads.
    pub(super) fn fill_in(&mut self, variable: impl Fn(&str) -> Option<String>) {
        for (name, source) in VARIABLES {
            if let (None, Some(value)) =
                (self.get(name), variable(source).filter(|it| !it.is_empty()))
            {
                let is_list = ["host", "hostaddr", "port"].contains(name);
                let items = || value.split(',').map(str::trim).collect::<Vec<_>>().join(",");
                self.set(name, if is_list { items() } else { value });
            }
        }
        if self.0.remove("requiressl").is_some_and(|it| it == "1") && self.get("sslmode").is_none()
        {
            self.set("sslmode", "require".to_owned());
        }
    }

    /// The parameters that the driver takes, as `name='value'` pairs.
    pub(super) fn for_driver(&self) -> Result<String> {
        let mut pairs = String::new();
        for (name, value) in &self.0 {
            if let Some((_, harmless)) = UNSUPPORTED.iter().find(|(known, _)| known == name) {
                if harmless.iter().any(|it| it.eq_ignore_ascii_case(value)) {
                    continue;
                }
                let variable = VARIABLES.iter().find(|(known, _)| known == name);
                let variable = variable.map(|(_, it)| format!(" ({it})")).unwrap_or_default();
                return Err(invalid_url(&format!("this `{name}`{variable} is not supported")));
            }
            if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
                return Err(invalid_url("a parameter's name is invalid"));
            }
            let value = match (name.as_str(), value.as_str()) {
                // The TLS connector reads these.
                ("sslmode" | "sslrootcert" | "sslcert" | "sslkey", _) => continue,
                ("target_session_attrs", "primary") => "read-write",
                ("target_session_attrs", "standby") => "read-only",
                ("target_session_attrs", "prefer-standby") => "any",
                (_, value) => value,
            };
            let _ = write!(pairs, "{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
        Ok(pairs)
    }
}

/// Takes `search_path` out of `options`, and returns it and the rest. The path is set in each
/// transaction instead, because a pooler may drop `options`, and the connection would then reach
/// another schema's queue.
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
