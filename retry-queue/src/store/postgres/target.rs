//! Turns a URL and the environment into the servers to connect to.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, LoadBalanceHosts, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::{describe, invalid_url};
use super::parameters::split_search_path;
use super::tls::{self, Verify};
use crate::error::Result;
use crate::store::leases::random_token;

const DEFAULT_PORT: u16 = 5432;

/// The servers of a URL, and the settings for connecting to them. `Display` leaves out the
/// password.
pub(crate) struct Target {
    /// One for each host, of which there is at least one.
    pub(super) hosts: Vec<Config>,
    pub(super) tls: MakeRustlsConnect,
    /// The time limit for each host, from the first packet to the login.
    pub(super) connect_timeout: Duration,
    pub(super) search_path: Option<String>,
    is_balanced: bool,
}

impl Target {
    /// `variable` reads the environment.
    pub(crate) fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut parameters = super::url::parse(url)?;
        parameters.fill_in(variable);
        let parsed = parameters.for_driver()?.parse::<Config>();
        let mut config = parsed.map_err(|error| match describe(&error) {
            // Hide the driver's message: after an `&` in the password, it would print the rest of
            // the password as a parameter's name.
            _ if url.to_ascii_lowercase().contains("password=") => {
                invalid_url("a port or a parameter is invalid")
            }
            message => invalid_url(message.trim_start_matches("invalid connection string: ")),
        })?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid_url("it names no host, and PGHOST is not set"));
        }
        let (mode, verify) = security(parameters.get("sslmode"), parameters.get("sslrootcert"))?;
        config.ssl_mode(mode);
        let (search_path, options) = split_search_path(config.get_options().unwrap_or_default());
        Ok(Self {
            hosts: each_host(&config, &options)?,
            tls: tls::connector(verify, &parameters, mode == SslMode::Disable)?,
            connect_timeout: connect_timeout(&config),
            search_path,
            is_balanced: config.get_load_balance_hosts() == LoadBalanceHosts::Random,
        })
    }

    /// Where version 0.1 would have connected with this URL and environment, if that differs from
    /// this target.
    pub(super) fn as_in_version_0_1(
        &self,
        url: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Option<Self> {
        let written = super::url::parse(url).ok()?;
        let has_host = written.get("host").or(written.get("hostaddr")).is_some();
        let was_ignored = |name: &str| match name {
            "PGOPTIONS" | "PGHOSTADDR" => true,
            "PGHOST" | "PGPORT" | "PGUSER" | "PGDATABASE" => has_host,
            _ => false,
        };
        let released =
            Self::parse(url, |name| variable(name).filter(|_| !was_ignored(name))).ok()?;
        (released.database() != self.database() || released.search_path != self.search_path)
            .then_some(released)
    }

    /// The addresses, the ports and the database's name, which defaults to the user's name.
    pub(super) fn database(&self) -> (Vec<(&[IpAddr], u16)>, Option<&str>) {
        let servers = self.hosts.iter().map(|host| {
            (host.get_hostaddrs(), host.get_ports().first().copied().unwrap_or(DEFAULT_PORT))
        });
        (servers.collect(), self.hosts[0].get_dbname().or(self.hosts[0].get_user()))
    }

    /// The position of the host to try first.
    pub(super) fn first_host(&self) -> usize {
        if self.is_balanced {
            usize::try_from(random_token() >> 32).unwrap_or(0) % self.hosts.len()
        } else {
            0
        }
    }
}

fn connect_timeout(config: &Config) -> Duration {
    config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(10))
}

/// Makes one configuration for each host, so that each gets its own time limit. The driver would
/// wait for ever on a host that does not answer.
fn each_host(all: &Config, options: &str) -> Result<Vec<Config>> {
    let (names, addresses, ports) = (all.get_hosts(), all.get_hostaddrs(), all.get_ports());
    let count = names.len().max(addresses.len());
    if [names.len(), addresses.len()].iter().any(|n| ![0, count].contains(n))
        || ![0, 1, count].contains(&ports.len())
    {
        return Err(invalid_url("it has different numbers of hosts, addresses and ports"));
    }
    let host = |position: usize| {
        let mut one = Config::new();
        match names.get(position) {
            Some(Host::Tcp(name)) => _ = one.host(name),
            #[cfg(unix)]
            Some(Host::Unix(directory)) => _ = one.host_path(directory),
            None => {}
        }
        addresses.get(position).map(|address| one.hostaddr(*address));
        ports.get(position).or(ports.first()).map(|port| one.port(*port));
        all.get_user().map(|user| one.user(user));
        all.get_password().map(|password| one.password(password));
        all.get_dbname().map(|name| one.dbname(name));
        (!options.is_empty()).then(|| one.options(options));
        all.get_tcp_user_timeout().map(|limit| one.tcp_user_timeout(*limit));
        all.get_keepalives_interval().map(|interval| one.keepalives_interval(interval));
        all.get_keepalives_retries().map(|count| one.keepalives_retries(count));
        // Half the limit, so that a name with two addresses has time to try the second.
        one.connect_timeout(connect_timeout(all) / 2)
            .application_name(all.get_application_name().unwrap_or("retry-queue"))
            .ssl_mode(all.get_ssl_mode())
            .ssl_negotiation(all.get_ssl_negotiation())
            .channel_binding(all.get_channel_binding())
            .target_session_attrs(all.get_target_session_attrs())
            .load_balance_hosts(all.get_load_balance_hosts())
            .keepalives(all.get_keepalives())
            // The usual two hours would leave a dead listening connection unnoticed.
            .keepalives_idle(all.get_keepalives_idle().min(Duration::from_secs(60)));
        // The server has no TLS on a socket, and libpq asks for none.
        #[cfg(unix)]
        if let ([Host::Unix(_)], []) = (one.get_hosts(), one.get_hostaddrs()) {
            one.ssl_mode(SslMode::Disable);
        }
        one
    };
    Ok((0..count).map(host).collect())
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
        // Anyone can get a certificate from a public CA, so with the system's roots the host name
        // must be checked too.
        Some("verify-ca" | "verify-full") => (SslMode::Require, Verify::IssuerAndName),
        Some(_) => {
            let modes = "disable, prefer, require, verify-ca or verify-full";
            return Err(invalid_url(&format!("`sslmode` must be {modes}")));
        }
    })
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = &self.hosts[0];
        f.write_str("postgres://")?;
        if let Some(user) = config.get_user() {
            write!(f, "{user}@")?;
        }
        match config.get_hosts().first() {
            Some(Host::Tcp(name)) => f.write_str(name)?,
            #[cfg(unix)]
            Some(Host::Unix(directory)) => directory.display().fmt(f)?,
            None => {}
        }
        if let Some(port) = config.get_ports().first() {
            write!(f, ":{port}")?;
        }
        write!(f, "/{}", self.database().1.unwrap_or_default())
    }
}
