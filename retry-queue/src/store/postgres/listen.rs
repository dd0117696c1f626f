//! Listens for other processes' pushes. Workers poll as well, so a missed notification only delays
//! a job.

use std::future::poll_fn;

use retry_core::{Class, Classify, retry};
use tokio::sync::watch;
use tokio_postgres::AsyncMessage;
use tokio_postgres::error::SqlState;

use super::connect::{Connector, last_value};
use super::error::{self, OrStorageError, timeout};
use crate::error::{Error, Result};

/// A setting that is sent when connecting, to detect a connection pooler, which refuses or drops
/// it. Through a pooler, `LISTEN` would stay active on a connection that other clients use.
const MARK: &str = "retry_queue.listener";

/// Runs until it is dropped, or finds that it has reached a pooler.
pub(super) async fn listen(connector: Connector, arrivals: watch::Sender<()>) {
    let _ = relay_notifications(&connector, &arrivals).await;
}

#[retry(tries = forever, backoff = "exp(100ms, max = 5s, jitter = equal)", reset_after = "10s")]
async fn relay_notifications(connector: &Connector, arrivals: &watch::Sender<()>) -> Result<()> {
    let (target, mut host) = (connector.target(), connector.preferred_host().clone());
    host.options(format!("{} -c {MARK}=on", host.get_options().unwrap_or_default()));
    let connected =
        tokio::time::timeout(target.connect_timeout, host.connect(target.tls.clone())).await;
    let connected = connected.map_err(|_| timeout("the server did not accept a connection"))?;
    let (client, mut connection) = match connected.or_storage_error() {
        Err(error) if is_refused_by_pooler(&error) => return Ok(()),
        connected => connected?,
    };
    let subscribe = async {
        let mark = client.simple_query(&format!("SELECT current_setting('{MARK}', true)")).await;
        if last_value(&mark.or_storage_error()?) != Some("on") {
            return Ok(false);
        }
        client.batch_execute("LISTEN retry_jobs").await.or_storage_error()?;
        Ok(true)
    };
    let subscribed = async {
        let in_time = tokio::time::timeout(target.connect_timeout, subscribe).await;
        if in_time.unwrap_or_else(|_| Err(timeout("the server did not answer")))? {
            // Something may have been pushed while no one listened.
            arrivals.send_replace(());
            std::future::pending::<()>().await;
        }
        Ok(())
    };
    let relay = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(_) = message.or_storage_error()? {
                arrivals.send_replace(());
            }
        }
        Err(Error::storage("the listening connection closed", Class::Disconnected.into()))
    };
    tokio::select! {
        ended = subscribed => ended,
        ended = relay => ended,
    }
}

fn is_refused_by_pooler(error: &Error) -> bool {
    let is_unsupported = matches!(
        error::server_error(error).map(tokio_postgres::error::DbError::code),
        Some(&SqlState::PROTOCOL_VIOLATION | &SqlState::FEATURE_NOT_SUPPORTED)
    );
    is_unsupported && !error.classes().contains(Class::Transient)
}
