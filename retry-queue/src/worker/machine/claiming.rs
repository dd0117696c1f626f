//! Chooses which store fills the worker's free slots, and makes way for a job that must run alone.

use std::time::{Duration, Instant};

use super::jobs::{ClaimId, Jobs};
use super::{Machine, Phase};
use crate::store::leases::timing;
use crate::store::worker::claim::{Alone, ClaimRequest, Claimed, Reservation};

/// One exchange claims up to half of the worker's concurrency, clamped to this range, which keeps
/// both the worker and the store busy. The upper bound limits how long the store's locks are held.
const CLAIMS_AT_ONCE: (usize, usize) = (256, 4096);
/// A store that has not answered within this time loses its turn. Claims that it returns later wait
/// for a free slot.
const STORE_TURN_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Claiming {
    /// The store that is being served, and its claims so far.
    turn: (usize, usize),
    /// The store that was asked last, and until when the free slots are kept for it.
    asked_until: Option<(usize, Instant)>,
    solo: Solo,
}

/// A job that must run alone holds the worker up for one lease: up to half of it for the other jobs to
/// end, and the rest for itself.
#[derive(Clone, Copy, Default)]
enum Solo {
    #[default]
    None,
    Reserved {
        store: usize,
        job: Reservation,
        start_by: Instant,
        until: Instant,
    },
    Claiming {
        until: Instant,
    },
    Running {
        id: ClaimId,
        until: Instant,
    },
}

impl Claiming {
    pub(super) fn end_solo_if_over(&mut self, jobs: &Jobs, now: Instant) {
        self.solo = match self.solo {
            Solo::Running { id, .. } if !jobs.is_unfinished(id) => Solo::None,
            Solo::Reserved { until, .. }
            | Solo::Claiming { until }
            | Solo::Running { until, .. }
                if now >= until =>
            {
                Solo::None
            }
            solo => solo,
        };
    }

    pub(super) fn stop_waiting_for(&mut self, store: usize) {
        self.asked_until.take_if(|(asked, _)| *asked == store);
    }

    pub(super) fn has_reserved(&self) -> bool {
        matches!(self.solo, Solo::Reserved { .. })
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = Instant> {
        let solo = match self.solo {
            Solo::None => [None; 2],
            Solo::Reserved { start_by, until, .. } => [Some(start_by), Some(until)],
            Solo::Claiming { until } | Solo::Running { until, .. } => [Some(until), None],
        };
        solo.into_iter().chain([self.asked_until.map(|(_, until)| until)]).flatten()
    }

    /// `claimed` is `None` if the request failed.
    pub(super) fn answered(
        &mut self,
        store: usize,
        claimed: Option<&Claimed>,
        lease: Duration,
        now: Instant,
    ) {
        self.stop_waiting_for(store);
        let until = match self.solo {
            Solo::None => now + lease,
            Solo::Claiming { until } => until,
            // A late answer from another store. A job that it reserved becomes visible again when
            // the reservation expires.
            Solo::Reserved { .. } | Solo::Running { .. } => return,
        };
        let Some(Claimed { claims, reserved, .. }) = claimed else { return self.solo = Solo::None };
        self.turn.1 += if self.turn.0 == store { claims.len() } else { 0 };
        self.solo = match (claims.first().filter(|claim| claim.runs_alone()), *reserved) {
            (Some(claim), _) => Solo::Running { id: ClaimId::of(store, claim), until },
            (None, Some(job)) => Solo::Reserved {
                store,
                job,
                start_by: now + lease.mul_f64(timing::WAIT_FOR_IDLE),
                until,
            },
            (None, None) => Solo::None,
        };
    }
}

impl Machine {
    /// Chooses the store that is to fill the free slots, if there are any.
    pub(super) fn offer(&mut self, now: Instant) -> Option<(usize, ClaimRequest)> {
        let room = self.settings.concurrency.saturating_sub(self.jobs.unfinished());
        let is_promised = self.claiming.asked_until.is_some_and(|(_, until)| now < until);
        if self.phase != Phase::Working || room == 0 || is_promised {
            return None;
        }
        let (store, limit, alone) = match self.claiming.solo {
            Solo::None => {
                let (store, left_of_turn) = self.next_store(now)?;
                let at_once =
                    (self.settings.concurrency / 2).clamp(CLAIMS_AT_ONCE.0, CLAIMS_AT_ONCE.1);
                let alone = if self.jobs.unfinished() == 0 { Alone::Claim } else { Alone::Reserve };
                (store, room.min(left_of_turn).min(at_once), alone)
            }
            Solo::Reserved { store, job, start_by, .. }
                if now >= start_by || self.has_only_long_jobs(now) =>
            {
                (store, 1, Alone::ClaimReserved(job))
            }
            _ => return None,
        };
        let state = &self.stores[store];
        if let Some(since) = state.busy_since() {
            self.claiming.asked_until = Some((store, since + STORE_TURN_TIMEOUT));
            return None;
        }
        // Outcomes that pile up must be recorded before more are made.
        if now < state.retry_at || !state.outcomes_fit_one_batch() {
            return None;
        }
        if let Solo::Reserved { until, .. } = self.claiming.solo {
            self.claiming.solo = Solo::Claiming { until };
        }
        self.claiming.asked_until = Some((store, now + STORE_TURN_TIMEOUT));
        let share = state.share;
        Some((store, ClaimRequest { token: self.new_token(), limit, share, alone }))
    }

    /// The next store that may have due jobs, and how many claims are left of its turn.
    fn next_store(&mut self, now: Instant) -> Option<(usize, usize)> {
        let (count, rotate_after, turn) =
            (self.stores.len(), self.settings.rotate_after, &mut self.claiming.turn);
        if turn.1 >= rotate_after {
            *turn = ((turn.0 + 1) % count, 0);
        }
        let is_ready = |&store: &usize| {
            let state = &self.stores[store];
            let hangs = state.busy_since().is_some_and(|since| now >= since + STORE_TURN_TIMEOUT);
            state.may_have_due_jobs && now >= state.retry_at && !hangs
        };
        let store = (0..count).map(|step| (turn.0 + step) % count).find(is_ready)?;
        if store != turn.0 {
            *turn = (store, 0);
        }
        Some((store, if count == 1 { usize::MAX } else { rotate_after - turn.1 }))
    }

    /// A job that has run for a lease may run for hours, so it is not waited for.
    fn has_only_long_jobs(&self, now: Instant) -> bool {
        let has_young_job = now
            .checked_sub(self.settings.lease)
            .map_or(self.jobs.running() > 0, |then| self.jobs.has_started_since(then));
        self.jobs.unfinished() == self.jobs.running() && !has_young_job
    }
}
