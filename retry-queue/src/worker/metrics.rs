//! The queue's metrics, which docs/queue/overview.md lists. Without a `metrics` feature of retry-core, they
//! do nothing.

use std::time::Instant;

use retry_core::__private::metrics::{IS_ON, count, record};

use super::machine::JobEnd;
use crate::store::leases::{Claim, Purpose};
use crate::{State, time};

/// Counts one try when it is dropped, so that an interrupted try is counted too.
pub(super) struct TryMetrics {
    kind: &'static str,
    /// `None` if the claim only records how another worker's try ended.
    started: Option<Instant>,
    outcome: &'static str,
}

impl TryMetrics {
    pub(super) fn start(kind: &'static str, claim: &Claim) -> Self {
        let started = (IS_ON && claim.purpose == Purpose::Run).then(Instant::now);
        if started.is_some() {
            let delay = time::between(claim.entry.due_at, claim.batch.claimed_at);
            record("retry_job_start_delay_seconds", &[("kind", kind)], delay);
        }
        Self { kind, started, outcome: "interrupted" }
    }

    pub(super) fn end(mut self, end: &JobEnd) {
        let (JobEnd::Settled(end) | JobEnd::Cancelled(end)) = end else { return };
        self.outcome = match end.state {
            State::Succeeded => "succeeded",
            State::Dead => "dead",
            _ if end.failure.is_some() => "failed",
            _ => "postponed",
        };
    }
}

impl Drop for TryMetrics {
    fn drop(&mut self) {
        count("retry_job_tries_total", &[("kind", self.kind), ("outcome", self.outcome)]);
        if let Some(started) = self.started {
            record("retry_job_run_seconds", &[("kind", self.kind)], started.elapsed());
        }
    }
}
