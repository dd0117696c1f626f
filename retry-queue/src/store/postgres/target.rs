//! Reads a `postgres://` URL. No message here repeats any part of one that did not parse.

use std::fmt;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::describe;
use super::tls::{self, Verify};
use crate::error::{Error, ErrorKind, Result};

/// A server and the way to it. It displays without the password.
#[derive(Clone)]
pub(crate) struct Target {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Target {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        // Like the driver, take everything up to an `@` for credentials. Were that ambiguous, a
        // piece of the password could pass for a host or a parameter, and be printed.
        let host_start = url.find('@').unwrap_or(0);
        let at_in_query =
            url[..host_start].split_once('?').is_some_and(|(_, rest)| rest.contains('='));
        if url.matches('@').count() > 1 || at_in_query {
            return Err(invalid("write `@` as %40 and `?` as %3F in a user name or password"));
        }
        // After a wrong separator, `password=…` would be the tail of a name that is printed.
        let lowercase = url.to_ascii_lowercase();
        let in_query = |at: usize| {
            lowercase.find('?').is_some_and(|query| {
                at == query + 1 || (at > query && lowercase[..at].ends_with('&'))
            })
        };
        if lowercase.match_indices("password=").any(|(at, _)| at > host_start && !in_query(at)) {
            return Err(invalid("parameters follow one `?`, with `&` between them"));
        }
        let query_start = url[host_start..].find('?').map_or(url.len(), |at| host_start + at);
        let (address, query) = url.split_at(query_start);

        // The driver knows neither `sslrootcert` nor the modes that verify.
        let (mut mode, mut root, mut others) = (None, None, Vec::new());
        for pair in query.trim_start_matches('?').split('&') {
            match form_urlencoded::parse(pair.as_bytes()).next() {
                Some((name, value)) if name == "sslmode" => mode = Some(value),
                Some((name, value)) if name == "sslrootcert" => root = Some(value),
                Some(_) => others.push(pair),
                None => {}
            }
        }
        let parsed = format!("{address}?{}", others.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| match describe(&error) {
            _ if lowercase.contains("password=") => invalid("a port or a parameter is invalid"),
            message => invalid(message.trim_start_matches("invalid connection string: ")),
        })?;
        let (mode, verify) = security(mode.as_deref(), root.as_deref())?;
        config.ssl_mode(mode);
        fill_in_defaults(&mut config)?;
        Ok(Self { config, tls: tls::connector(verify, root.as_deref())? })
    }
}

/// Follows libpq, where naming a root certificate asks for it to be used.
fn security(mode: Option<&str>, root: Option<&str>) -> Result<(SslMode, Verify)> {
    let implied = match root {
        None => Verify::Nothing,
        Some("system") => Verify::IssuerAndName,
        Some(_) => Verify::Issuer,
    };
    Ok(match mode.map(str::to_ascii_lowercase).as_deref() {
        Some("disable") => (SslMode::Disable, Verify::Nothing),
        None | Some("allow" | "prefer") if root != Some("system") => (SslMode::Prefer, implied),
        None | Some("allow" | "prefer" | "require") => (SslMode::Require, implied),
        Some("verify-ca") if implied == Verify::Issuer => (SslMode::Require, implied),
        // Anyone can get a certificate from a public authority, so there the name must count.
        Some("verify-ca" | "verify-full") => (SslMode::Require, Verify::IssuerAndName),
        Some(_) => {
            let modes = "disable, prefer, require, verify-ca or verify-full";
            return Err(invalid(&format!("`sslmode` must be {modes}")));
        }
    })
}

fn fill_in_defaults(config: &mut Config) -> Result<()> {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("it names no host"));
    }
    if config.get_user().is_some_and(|user| user.contains(':')) {
        return Err(invalid("the `:` between the user and the password must not be encoded"));
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("retry-queue");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(10));
    }
    // The usual two hours would leave a dead listening connection unnoticed.
    config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_secs(60)));
    Ok(())
}

fn invalid(problem: &str) -> Error {
    Error::new(ErrorKind::InvalidLocation, format!("invalid PostgreSQL URL: {problem}"))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        if let Some(user) = self.config.get_user() {
            write!(f, "{user}@")?;
        }
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => f.write_str(name)?,
            #[cfg(unix)]
            Some(Host::Unix(directory)) => directory.display().fmt(f)?,
            None => {}
        }
        if let Some(port) = self.config.get_ports().first() {
            write!(f, ":{port}")?;
        }
        write!(f, "/{}", self.config.get_dbname().unwrap_or_default())
    }
}
