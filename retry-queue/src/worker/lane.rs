//! A worker's dealings with one of its queues.

use std::sync::Arc;
use std::time::{Duration, Instant};

use retry_core::retry;

use crate::Queue;
use crate::error::Result;
use crate::store::exchange::{Demand, Exchange, Settlement};
use crate::store::{Operation, RetryShare};

/// The pause after a store has failed several times in a row.
const REST: Duration = Duration::from_millis(500);

/// From this many settlements, a second connection saves more than its commit costs.
const WORTH_SPLITTING: usize = 128;

#[allow(clippy::struct_excessive_bools, reason = "each is a request that may be in flight")]
pub(super) struct Lane {
    pub(super) queue: Queue,
    pub(super) share: RetryShare,
    /// Ended jobs that the store has yet to hear of.
    pub(super) unsettled: Vec<Settlement>,
    /// Whether there is reason to think that a job is due.
    pub(super) promising: bool,
    /// How many jobs the worker had seen end when it last found nothing due or running here.
    pub(super) quiet_since: Option<u64>,
    pub(super) look_at: Instant,
    pub(super) prune_at: Instant,
    pub(super) rest_until: Instant,
    pub(super) exchanges_in_flight: usize,
    pub(super) looking: bool,
    pub(super) renewing: bool,
    pub(super) pruning: bool,
}

impl Lane {
    pub(super) fn new(queue: Queue, retry_share: f64, now: Instant) -> Self {
        Self {
            queue,
            share: RetryShare::new(retry_share),
            unsettled: Vec::new(),
            promising: true,
            quiet_since: None,
            look_at: now,
            prune_at: now,
            rest_until: now,
            exchanges_in_flight: 0,
            looking: false,
            renewing: false,
            pruning: false,
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.unsettled.is_empty() && self.exchanges_in_flight == 0
    }

    /// Whether only a look can tell that there is work.
    pub(super) fn is_dormant(&self) -> bool {
        self.is_settled() && !self.promising && !self.looking
    }

    /// Hands in what has ended and asks for `demand`: in one exchange, or in two side by side.
    pub(super) fn begin_exchanges(&mut self, demand: Option<Demand>) -> Vec<Exchange> {
        // Cleared first, so that an arrival during the exchange is not forgotten.
        self.promising &= demand.is_none();
        self.quiet_since = None;
        let settlements = std::mem::take(&mut self.unsettled);
        // A freed key should pass to its next job in the same transaction.
        let split = self.queue.store().writes_in_parallel()
            && settlements.len() >= WORTH_SPLITTING
            && settlements.iter().all(|end| end.claim.key.is_none());
        let exchanges = match demand {
            Some(demand) if split => {
                // A job that runs alone could take the unrecorded outcomes down with it.
                let demand = Some(Demand { worker_is_idle: false, ..demand });
                let claims = Exchange { settlements: Vec::new(), demand };
                vec![claims, Exchange { settlements, demand: None }]
            }
            demand => vec![Exchange { settlements, demand }],
        };
        self.exchanges_in_flight = exchanges.len();
        exchanges
    }

    /// Passes a success on. After a failure, the other queues get the worker for a while.
    pub(super) fn or_rest<T>(&mut self, result: Result<T>) -> Option<T> {
        let rest = |error: &crate::Error| {
            let (queue, error) = (self.queue.name(), error.to_string());
            tracing::error!(queue, ?error, "the queue's store failed; the worker carries on");
            self.rest_until = Instant::now() + REST;
            self.look_at = self.rest_until;
            self.promising = false;
            self.quiet_since = None;
        };
        result.inspect_err(rest).ok()
    }
}

/// Every operation of a worker is safe to repeat: its writes are fenced, and a claim whose answer
/// was lost lapses.
#[retry(tries = 3, backoff = "exp(20ms, jitter = equal)")]
pub(super) async fn ask<O: Operation>(queue: &Queue, operation: &Arc<O>) -> Result<O::Output> {
    queue.store().run(operation.clone()).await
}
