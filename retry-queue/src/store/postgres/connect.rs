//! Makes connections, to whichever of a URL's hosts answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use deadpool::managed::{self, Metrics, RecycleError, RecycleResult};
use tokio::task::JoinSet;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::{Client, Config, SimpleQueryMessage};

use super::Target;
use super::error::{OrStorageError, timeout};
use crate::error::{Error, Result};

pub(super) struct Connection {
    pub(super) client: Client,
    /// Aborted on drop, which closes the socket even if the server is silent.
    _task: JoinSet<()>,
}

/// Clones share what they learn of the hosts.
#[derive(Clone)]
pub(super) struct Connector(Arc<Hosts>);

struct Hosts {
    target: Target,
    /// The host to try first: the last that worked, or the one after a host that was silent.
    preferred: AtomicUsize,
}

impl Connector {
    pub(super) fn new(target: Target) -> Self {
        let preferred = AtomicUsize::new(target.first_host());
        Self(Arc::new(Hosts { target, preferred }))
    }

    pub(super) fn target(&self) -> &Target {
        &self.0.target
    }

    pub(super) fn preferred_host(&self) -> &Config {
        &self.0.target.hosts[self.0.preferred.load(Relaxed)]
    }

    async fn connect_to(&self, host: &Config) -> Result<(Connection, bool)> {
        let (client, connection) =
            host.connect(self.0.target.tls.clone()).await.or_storage_error()?;
        let mut task = JoinSet::new();
        task.spawn(async { drop(connection.await) });
        // A queue needs to write, so among several hosts a read-only standby is the last choice.
        let has_choice = self.0.target.hosts.len() > 1
            && host.get_target_session_attrs() == TargetSessionAttrs::Any;
        let is_standby = has_choice && {
            let messages =
                client.simple_query("SHOW transaction_read_only").await.or_storage_error()?;
            last_value(&messages) == Some("on")
        };
        Ok((Connection { client, _task: task }, is_standby))
    }
}

/// The first column of a script's last row.
pub(super) fn last_value(messages: &[SimpleQueryMessage]) -> Option<&str> {
    messages.iter().rev().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row.get(0)),
        _ => None,
    })?
}

/// Makes the next host the preferred one if a connection attempt is dropped, as when the caller's
/// time limit ends first.
struct SkipHostOnDrop<'a>(&'a Hosts, usize);

impl Drop for SkipHostOnDrop<'_> {
    fn drop(&mut self) {
        let Self(hosts, position) = *self;
        hosts.preferred.store((position + 1) % hosts.target.hosts.len(), Relaxed);
    }
}

impl managed::Manager for Connector {
    type Type = Connection;
    type Error = Error;

    async fn create(&self) -> Result<Connection> {
        let Hosts { target, preferred } = &*self.0;
        let (first, count) = (preferred.load(Relaxed), target.hosts.len());
        let mut last_resort = None;
        for position in (0..count).map(|step| (first + step) % count) {
            let trying = SkipHostOnDrop(&self.0, position);
            // The driver's own limit covers TCP, but not a server that accepts and says nothing.
            let connecting = self.connect_to(&target.hosts[position]);
            let connected = tokio::time::timeout(target.connect_timeout, connecting).await;
            std::mem::forget(trying);
            match connected
                .unwrap_or_else(|_| Err(timeout("the server did not accept a connection")))
            {
                Ok((connection, false)) => {
                    preferred.store(position, Relaxed);
                    return Ok(connection);
                }
                _ if matches!(last_resort, Some(Ok(_))) => {}
                other => last_resort = Some(other.map(|(standby, _)| standby)),
            }
        }
        last_resort.expect("a target has a host")
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Error> {
        if connection.client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}
