//! The *keeper* renews leases from a thread of its own, so that a blocked user runtime cannot stop
//! the renewals.
//!
//! After a shutdown the keeper stays for as long as a sync job is still running, and records that
//! job's outcome.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use tokio::sync::{oneshot, watch};

use super::shared::Shared;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

/// Returns a channel that closes once the keeper has let go of the stores.
pub(super) fn start(shared: Arc<Shared>, stores: Vec<Store>) -> Result<oneshot::Receiver<()>> {
    let cannot_start = |error: std::io::Error| {
        Error::new(ErrorKind::InvalidWorker, format!("cannot start the worker's thread: {error}"))
            .caused_by(error)
    };
    let (has_ended, ended) = oneshot::channel();
    let log = tracing::dispatcher::get_default(Clone::clone);
    let runtime = BackgroundRuntime(Some(
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?,
    ));
    let keep = move || {
        tracing::dispatcher::with_default(&log, || runtime.block_on(keep_all(&shared, &stores)));
        drop((stores, runtime, has_ended));
    };
    std::thread::Builder::new()
        .name("retry-keeper".to_owned())
        .spawn(keep)
        .map_err(cannot_start)?;
    Ok(ended)
}

/// A runtime whose drop does not wait for a DNS look-up that hangs.
struct BackgroundRuntime(Option<tokio::runtime::Runtime>);

impl BackgroundRuntime {
    fn block_on(&self, future: impl Future<Output = ()>) {
        self.0.as_ref().expect("only the drop takes it").block_on(future);
    }
}

impl Drop for BackgroundRuntime {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}

async fn keep_all(shared: &Shared, stores: &[Store]) {
    let until_done = async {
        let mut woken = shared.wake_keeper.subscribe();
        while !shared.machine().keeper_is_done(Instant::now()) {
            rest(shared, &mut woken).await;
        }
    };
    // Concurrently, so that a store that hangs delays no other.
    let keep_each =
        join_all(stores.iter().enumerate().map(|(index, store)| keep(shared, index, store)));
    tokio::select! {
        () = until_done => {}
        _ = keep_each => {}
    }
}

async fn keep(shared: &Shared, index: usize, store: &Store) {
    let mut woken = shared.wake_keeper.subscribe();
    loop {
        let next = shared.machine().keeper_request(index, Instant::now());
        let Some((request, limits)) = next else {
            rest(shared, &mut woken).await;
            continue;
        };
        let answer = request.run((store, limits)).await;
        shared.machine().receive(index, answer, Instant::now());
        shared.wake_loop.notify_one();
        shared.wake_keeper.send_replace(());
        shared.recorded.notify_all();
    }
}

async fn rest(shared: &Shared, woken: &mut watch::Receiver<()>) {
    let interval = shared.machine().check_interval();
    let _ = tokio::time::timeout(interval, woken.changed()).await;
}
