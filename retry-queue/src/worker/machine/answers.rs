//! Updates the machine with the stores' answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Machine;
use super::jobs::ClaimId;
use super::timers::Timer;
use crate::error::Result;
use crate::store::leases::take_over::Watched;
use crate::store::leases::timing;
use crate::store::schedules::Ticked;
use crate::store::worker::exchange::{Exchange, Receipt};
use crate::store::worker::peek::Outlook;
use crate::store::worker::settlement::Settled;
use crate::worker::request::Answer;

/// The pause before asking again for jobs that are due but could not be claimed.
const BACK_OFF: Duration = Duration::from_millis(20);
/// The schedules are checked at least this often, because the store's clock may step or drift from
/// ours.
const LONGEST_BETWEEN_TICKS: Duration = Duration::from_secs(1);
const RESEND_AFTER: Duration = Duration::from_millis(100);
const PRUNE_EVERY: Duration = Duration::from_secs(60);

impl Machine {
    pub(in crate::worker) fn receive(&mut self, store: usize, answer: Answer, now: Instant) {
        let handled = match answer {
            Answer::Peek(outlook) => self.peeked(store, outlook, now),
            Answer::Exchange(asked, receipt) => self.exchanged(store, &asked, receipt, now),
            Answer::Watch(watched) => self.watched(store, watched, now),
            Answer::Prune(pass) => {
                let state = &mut self.stores[store];
                let pause = if pass.as_ref().is_ok_and(|left| !left.is_empty()) {
                    BACK_OFF
                } else {
                    PRUNE_EVERY
                };
                state.timers[Timer::Prune].answered(Some(now + pause));
                pass.map(|left| state.prune_pass = left)
            }
            Answer::Unfreeze(ended) => {
                let pause = self.settings.lease.mul_f64(timing::REQUEST_LIMIT);
                self.stores[store].timers[Timer::Unfreeze].answered(Some(now + pause));
                if let Ok(transactions @ 1..) = ended {
                    tracing::warn!(
                        transactions,
                        "ended the transactions of a process that stands still"
                    );
                }
                // Ignore an error: a server may forbid ending other sessions, and that is no reason
                // to pause the claims.
                Ok(())
            }
            Answer::Tick(ticked) => self.ticked(store, ticked, now),
            Answer::Renew(asked, renewed) => return self.renewed(store, &asked, renewed),
        };
        if let Err(error) = handled {
            self.stores[store].note_failure(&error, now);
        }
    }

    fn ticked(&mut self, store: usize, ticked: Result<Ticked>, now: Instant) -> Result<()> {
        let state = &mut self.stores[store];
        let pause = ticked
            .as_ref()
            .map_or(Duration::ZERO, |ticked| ticked.until_next.min(LONGEST_BETWEEN_TICKS));
        state.timers[Timer::Tick].answered(Some(now + pause));
        let Ticked { pushed, skipped, .. } = ticked?;
        if !pushed.is_empty() {
            state.may_have_due_jobs = true;
            state.forget_quiet();
        }
        for (kind, last_job) in skipped {
            tracing::warn!(
                kind,
                last_job = last_job.0,
                "a schedule's tick was skipped, as its last job is unfinished"
            );
        }
        Ok(())
    }

    fn peeked(&mut self, store: usize, outlook: Result<Outlook>, now: Instant) -> Result<()> {
        let poll = self.poll_interval(store);
        let state = &mut self.stores[store];
        state.timers[Timer::Peek].answered(Some(now + poll));
        let Outlook { until_due, until_lapse, has_held_jobs } = outlook?;
        for wait in [until_due, until_lapse].into_iter().flatten().filter(|wait| !wait.is_zero()) {
            state.timers[Timer::Peek].bring_forward(now + wait.min(poll));
        }
        let is_due = until_due == Some(Duration::ZERO);
        state.may_have_due_jobs |= is_due;
        state.peeked(!is_due && until_lapse.is_none() && !has_held_jobs);
        if until_lapse == Some(Duration::ZERO) && state.timers[Timer::Watch].is_idle() {
            state.timers[Timer::Watch].bring_forward(now);
        }
        Ok(())
    }

    fn exchanged(
        &mut self,
        store: usize,
        asked: &Arc<Exchange>,
        receipt: Result<Receipt>,
        now: Instant,
    ) -> Result<()> {
        let state = &mut self.stores[store];
        if !state.end_exchange(asked) {
            return Ok(());
        }
        let claimed = receipt.as_ref().ok().and_then(|receipt| receipt.claimed.as_ref());
        if asked.request.is_some() {
            self.claiming.answered(store, claimed, self.settings.lease, now);
        } else if state.busy_since().is_none() {
            self.claiming.stop_waiting_for(store);
        }
        let Receipt { settled: Settled { refused, locked }, claimed, leased_at } =
            receipt.inspect_err(|_| state.lose(asked))?;
        state.note_success();
        for end in &asked.settlements {
            if refused.contains(&end.claim.id) {
                let id = end.claim.id.0;
                end.claim.in_span(|| {
                    tracing::warn!(id, "job's outcome was refused: its claim had ended");
                });
            }
            if locked.contains(&end.claim.id) {
                state.locked.push(end.clone());
                state.timers[Timer::Resend].bring_forward(now + RESEND_AFTER);
            } else {
                self.jobs.remove(ClaimId::of(store, &end.claim));
            }
        }
        let Some(claimed) = claimed else { return Ok(()) };
        state.share = claimed.share;
        // Due jobs that another worker has locked must not make this one spin.
        let did_nothing = claimed.claims.is_empty() && asked.settlements.is_empty();
        state.may_have_due_jobs |= claimed.may_have_more;
        if !state.may_have_due_jobs {
            state.timers[Timer::Peek].bring_forward(if did_nothing { now + BACK_OFF } else { now });
        }
        for claim in claimed.claims {
            self.jobs.add(store, claim, leased_at, now);
        }
        Ok(())
    }

    fn watched(&mut self, store: usize, watched: Result<Watched>, now: Instant) -> Result<()> {
        let state = &mut self.stores[store];
        let Some((token, _)) = state.watch_token.take() else { return Ok(()) };
        state.timers[Timer::Watch].answered(None);
        let mut watched = watched.inspect_err(|_| state.lost.add(token))?;
        state.note_success();
        state.lost.end_check();
        state.timers[Timer::Watch].answered(state.watcher.succeeded(&mut watched, now));
        for claim in watched.claims {
            self.jobs.add(store, claim, watched.leased_at, now);
        }
        Ok(())
    }
}
