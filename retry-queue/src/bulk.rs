//! Relaunching, cancelling and purging, in batches that are short enough for workers not to notice.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::Result;
pub use crate::store::change::Action;
use crate::store::change::{ChangeBatch, FindBatch};
use crate::store::claim::{Claimant, random_token};
use crate::store::exchange::Exchange;
use crate::store::settlement::Settlement;
use crate::store::watch::{Scope, Watch, Watcher};
use crate::worker::DEFAULT_LEASE;
use crate::{Filter, JobId, Queue, State};

const BATCH: u32 = 2000;

/// Says how far a change had come if it is dropped before its end.
struct Progress {
    action: Action,
    changed: u64,
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.changed > 0 {
            tracing::warn!(action = ?self.action, changed = self.changed, "a change of many jobs was interrupted");
        }
    }
}

/// Returns how many jobs it changed, and whether it got to the end: `should_stop` is asked between
/// batches.
///
/// # Errors
/// If the database fails.
pub async fn change(
    queue: &Queue,
    action: Action,
    filter: Filter,
    should_stop: impl Fn() -> bool,
) -> Result<(u64, bool)> {
    queue.store().check_writable()?;
    let mut progress = Progress { action, changed: 0 };
    let ended = in_batches(queue, filter, &mut progress, should_stop).await;
    match (std::mem::take(&mut progress.changed), ended) {
        (changed, Ok(is_complete)) => Ok((changed, is_complete)),
        (0, Err(error)) => Err(error),
        (changed, Err(error)) => {
            Err(error.context(format_args!("stopped after changing {changed} jobs")))
        }
    }
}

async fn in_batches(
    queue: &Queue,
    mut filter: Filter,
    progress: &mut Progress,
    should_stop: impl Fn() -> bool,
) -> Result<bool> {
    let (store, action, limit) = (queue.store(), progress.action, filter.limit);
    let (mut highest, mut lapsed) = (None, Vec::new());
    loop {
        let left = limit
            .map(|limit| limit.saturating_sub(progress.changed.try_into().unwrap_or(u32::MAX)));
        filter.limit = Some(left.map_or(BATCH, |left| left.min(BATCH)));
        let (ids, bound) = store.run(FindBatch { action, filter: filter.clone(), highest }).await?;
        let Some(&last) = ids.last() else { break };
        let is_last_batch = filter.limit > ids.len().try_into().ok();
        (highest, filter.after) = (Some(bound), Some(last));

        let began = Instant::now();
        let changed = store.run(ChangeBatch { action, filter: filter.clone(), ids }).await?;
        progress.changed += changed.count as u64;
        lapsed.extend(changed.lapsed);
        if is_last_batch {
            break;
        }
        if should_stop() {
            return Ok(false);
        }
        // Another program's connection may poll for the lock only every 100 ms, so it needs wide gaps.
        if store.traits().has_one_writer {
            tokio::time::sleep((began.elapsed() / 2).min(Duration::from_millis(100))).await;
        }
    }
    end_lapsed(queue, lapsed, should_stop).await
}

/// Ends the cancelled jobs whose workers stay away, as perhaps no other worker knows their kinds.
async fn end_lapsed(
    queue: &Queue,
    ids: Vec<JobId>,
    should_stop: impl Fn() -> bool,
) -> Result<bool> {
    let claimant =
        Arc::new(Claimant { worker: String::new(), kinds: Vec::new(), lease: DEFAULT_LEASE });
    let mut watcher = Watcher::default();
    let mut next = (!ids.is_empty()).then(Instant::now);
    while let Some(time) = next {
        tokio::time::sleep(time.saturating_duration_since(Instant::now())).await;
        if should_stop() {
            return Ok(false);
        }
        let (scope, credit) = (Scope::Cancelling(ids.clone()), watcher.credit(Instant::now()));
        let watch = Watch {
            claimant: claimant.clone(),
            token: random_token(),
            scope,
            lost: Vec::new(),
            credit,
        };
        let mut answer = queue.store().run(watch).await?;
        next = watcher.succeeded(&mut answer, Instant::now());
        let cancel = |claim| Settlement::new(Arc::new(claim), State::Cancelled);
        let settlements: Vec<_> = answer.claims.into_iter().map(cancel).collect();
        if !settlements.is_empty() {
            queue.store().run(Exchange { settlements, request: None }).await?;
        }
    }
    Ok(true)
}
