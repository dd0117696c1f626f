//! The keeper's side of the machine.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::store::StoreState;
use super::timers::Timer;
use super::{Machine, Phase};
use crate::error::Result;
use crate::store::TimeLimits;
use crate::store::leases::renew::{Renew, Renewed};
use crate::store::leases::timing::{MAX_STALL_LEASES, RENEWAL_LIMIT};
use crate::worker::request::Request;

impl Machine {
    /// What the keeper is to ask of this store now. It asks one thing at a time.
    pub(in crate::worker) fn keeper_request(
        &mut self,
        store: usize,
        now: Instant,
    ) -> Option<(Request, TimeLimits)> {
        if self.phase == Phase::Dropped || (self.phase != Phase::Returned && self.has_stalled(now))
        {
            return None;
        }
        if let Some(renew) = self.renewal(store, now) {
            let limit = self
                .settings
                .lease
                .mul_f64(RENEWAL_LIMIT)
                .clamp(Duration::from_millis(100), Duration::from_secs(10));
            return Some((Request::Renew(renew), TimeLimits { connect: limit, statement: limit }));
        }
        if self.phase != Phase::Returned || now < self.stores[store].retry_at {
            return None;
        }
        self.settle_cancelled(now);
        for id in self.jobs.start_waiting(now, false, 0).1 {
            self.job_ended(id, super::JobEnd::Dropped, now);
        }
        let exchange = self.begin_exchanges(store, None, now).pop();
        let request = exchange.or_else(|| self.watch_request(store, now))?;
        Some((request, self.stores[store].limits(self.settings.lease)))
    }

    pub(in crate::worker) fn keeper_is_done(&self, now: Instant) -> bool {
        let is_settled = self.jobs.is_empty() && self.stores.iter().all(StoreState::is_settled);
        let since = self.last_turn.max(self.last_end);
        let is_given_up =
            self.jobs.running() == 0 && now - since >= self.settings.lease * MAX_STALL_LEASES;
        self.phase == Phase::Dropped
            || (self.phase == Phase::Returned && (is_settled || is_given_up))
    }

    /// Whether the keeper has work that cannot wait for its next periodic check.
    pub(in crate::worker) fn needs_keeper(&self) -> bool {
        self.is_stopping() && self.jobs.owes_refunds()
    }

    fn has_stalled(&mut self, now: Instant) -> bool {
        let (lease, stalled_for) =
            (self.settings.lease, now.saturating_duration_since(self.last_turn));
        if stalled_for >= lease && now >= self.report_stall_at {
            self.report_stall_at = now + lease;
            tracing::error!(
                ?stalled_for,
                leases_are_kept_for = ?lease * MAX_STALL_LEASES,
                "the worker's loop is not running: is a job blocking the runtime?",
            );
        }
        stalled_for >= lease * MAX_STALL_LEASES
    }

    fn renewal(&mut self, store: usize, now: Instant) -> Option<Arc<Renew>> {
        let next = now + self.check_interval();
        let state = &mut self.stores[store];
        if !state.timers[Timer::Renewal].is_due(now) {
            return None;
        }
        let jobs = self.jobs.to_renew(store, now);
        let unanswered = state.unanswered(|sent_at| self.jobs.is_due_for_renewal(sent_at, now));
        if jobs.is_empty() && unanswered.is_empty() {
            return None;
        }
        state.timers[Timer::Renewal].send();
        // Count from now and not from the answer, so that a request that timed out is repeated at
        // once.
        state.timers[Timer::Renewal].bring_forward(next);
        Some(Renew { claimant: self.claimant.clone(), jobs, unanswered }.into())
    }

    pub(super) fn renewed(&mut self, store: usize, asked: &Renew, renewed: Result<Renewed>) {
        let state = &mut self.stores[store];
        state.timers[Timer::Renewal].answered(None);
        match renewed {
            Ok(Renewed { statuses, at }) => {
                state.renewal_error = None;
                for (lease, status) in asked.jobs.iter().zip(statuses) {
                    self.jobs.renewed(store, *lease, status, at);
                }
            }
            Err(error) => {
                if state.renewal_error.is_none() {
                    state.log(&error, false);
                }
                state.renewal_error = Some(error);
            }
        }
    }
}
