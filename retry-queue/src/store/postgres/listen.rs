//! Hears of other processes' pushes. Workers poll as well, so a missed one only delays a job.

use std::future::poll_fn;

use retry_core::{Class, retry};
use tokio::sync::watch;
use tokio_postgres::AsyncMessage;

use super::Target;
use super::error::OrStorageError;
use crate::error::{Error, Result};

/// Runs until it is dropped.
pub(super) async fn listen(target: Target, arrivals: watch::Sender<()>) {
    let _ = relay_notifications(&target, &arrivals).await;
}

#[retry(tries = forever, backoff = "exp(100ms, max = 5s, jitter = equal)", reset_after = "10s")]
async fn relay_notifications(target: &Target, arrivals: &watch::Sender<()>) -> Result<()> {
    let connected = target.config.connect(target.tls.clone()).await;
    let (client, mut connection) = connected.or_storage_error()?;
    let subscribe = async {
        client.batch_execute("LISTEN retry_jobs").await.or_storage_error()?;
        // Something may have been pushed while no one listened.
        arrivals.send_replace(());
        Ok(())
    };
    let relay = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(_) = message.or_storage_error()? {
                arrivals.send_replace(());
            }
        }
        Err::<(), _>(Error::storage("the listening connection closed", Class::Disconnected.into()))
    };
    tokio::try_join!(subscribe, relay).map(drop)
}
