//! A worker's decisions: what to claim, start, renew, drop and take over. No I/O, and no clock but
//! the time that it is handed.
//!
//! Two drivers share it. The worker's loop calls [`Machine::poll`], and the keeper
//! [`Machine::keeper_request`]. Both bring back what the stores answer.

mod answers;
mod claiming;
mod jobs;
mod keeping;
mod store;
mod timers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::claiming::Claiming;
pub(super) use self::jobs::ClaimId;
use self::jobs::Jobs;
use self::store::StoreState;
use self::timers::Timer;
use super::Settings;
use super::request::Request;
use crate::store::leases::take_over::{Scope, Watch};
use crate::store::leases::{Claim, Claimant, Token, timing};
use crate::store::schedules::Tick;
use crate::store::schedules::schedule::Schedule;
use crate::store::worker::claim::ClaimRequest;
use crate::store::worker::exchange::Exchange;
use crate::store::worker::peek::Peek;
use crate::store::worker::prune::Prune;
use crate::store::worker::settlement::Settlement;
use crate::store::{TimeLimits, Traits};

const DRAIN_POLL: Duration = Duration::from_millis(50);
/// The token that cancels a job may fire a moment before the worker hears of its own shutdown.
const SHUTDOWN_MAY_LAG: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    Shutdown,
    Drained,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Working,
    Grace {
        until: Instant,
    },
    /// Jobs have been told to stop, and the last outcomes have yet to be recorded.
    Stopping {
        until: Instant,
    },
    /// The loop has returned. The keeper renews the leases of sync jobs that are still running, and
    /// records the remaining outcomes.
    Returned,
    Dropped,
}

pub(super) enum Action {
    Send {
        store: usize,
        request: Request,
        limits: TimeLimits,
    },
    Start {
        id: ClaimId,
        claim: Arc<Claim>,
        is_blocking: bool,
    },
    /// Drop an async job, or a sync one that has no thread yet.
    Stop(ClaimId),
}

/// How a job that was started has ended.
pub(super) enum JobEnd {
    Settled(Settlement),
    /// It failed with an error of class `Cancelled`, which uses up no try during a shutdown.
    Cancelled(Settlement),
    Dropped,
    /// Its outcome could not be worked out, so its lease is left to lapse.
    Unknown,
}

pub(super) struct Machine {
    claimant: Arc<Claimant>,
    settings: Settings,
    until: Until,
    phase: Phase,
    stores: Vec<StoreState>,
    jobs: Jobs,
    /// The schedules push to the first store.
    schedules: Arc<[Schedule]>,
    claiming: Claiming,
    /// Outcomes of class `Cancelled`, each with the time at which it counts as a failure unless a
    /// shutdown has begun.
    cancelled: Vec<(Instant, ClaimId, Settlement)>,
    last_token: Token,
    last_turn: Instant,
    last_end: Instant,
    check_leases_at: Instant,
    report_stall_at: Instant,
}

impl Machine {
    /// `blocking` says which of the claimant's kinds are sync. `first_token` is random.
    pub(super) fn new(
        (claimant, blocking): (Claimant, Vec<bool>),
        stores: impl IntoIterator<Item = (String, Traits)>,
        (settings, until): (Settings, Until),
        first_token: Token,
        now: Instant,
    ) -> Self {
        let store = |(name, traits)| StoreState::new(name, traits, settings.retry_share, now);
        Self {
            stores: stores.into_iter().map(store).collect(),
            jobs: Jobs::new(blocking, settings.lease),
            claimant: claimant.into(),
            schedules: Arc::default(),
            settings,
            until,
            phase: Phase::Working,
            claiming: Claiming::default(),
            cancelled: Vec::new(),
            last_token: first_token,
            last_turn: now,
            last_end: now,
            check_leases_at: now,
            report_stall_at: now,
        }
    }

    pub(super) fn with_schedules(mut self, schedules: Vec<Schedule>) -> Self {
        if !schedules.is_empty() {
            self.stores[0].timers[Timer::Tick].bring_forward(self.last_turn);
        }
        Self { schedules: schedules.into(), ..self }
    }

    /// What to do now, or `None` once the loop is to return.
    pub(super) fn poll(&mut self, now: Instant) -> Option<Vec<Action>> {
        self.last_turn = now;
        self.settle_cancelled(now);
        self.advance_phase(now);
        if now >= self.check_leases_at {
            self.check_leases_at = now + self.check_interval();
            self.jobs.stop_expiring(now, |store| self.stores[store].may_lose_jobs());
        }
        let may_start = self.phase == Phase::Working;
        self.claiming.end_solo_if_over(&self.jobs, now);
        let (starts, not_started) =
            self.jobs.start_waiting(now, may_start, self.settings.concurrency);
        for id in not_started {
            self.job_ended(id, JobEnd::Dropped, now);
        }
        if self.is_done(now) {
            self.leave();
            return None;
        }

        let mut actions: Vec<Action> = self.jobs.take_stops().map(Action::Stop).collect();
        let mut offer = self.offer(now);
        for store in 0..self.stores.len() {
            if now >= self.stores[store].retry_at {
                let request =
                    offer.take_if(|(chosen, _)| *chosen == store).map(|(_, request)| request);
                let mut requests = self.begin_exchanges(store, request, now);
                requests.extend(self.watch_request(store, now));
                requests.extend(self.routine_requests(store, now));
                let limits = self.stores[store].limits(self.settings.lease);
                actions.extend(requests.into_iter().map(|request| Action::Send {
                    store,
                    request,
                    limits,
                }));
            }
        }
        // After the requests, so that the store works on one batch while another starts.
        actions.extend(starts);
        Some(actions)
    }

    /// The earliest time at which there is something to do, if nothing happens before.
    pub(super) fn next_deadline(&self, now: Instant) -> Instant {
        let phase_end = match self.phase {
            Phase::Grace { until } | Phase::Stopping { until } => Some(until),
            _ => None,
        };
        let deadlines = (self.stores.iter().flat_map(StoreState::deadlines))
            .chain(self.claiming.deadlines())
            .chain(self.cancelled.first().map(|(until, ..)| *until))
            .chain((!self.jobs.is_empty()).then_some(self.check_leases_at))
            .chain(phase_end);
        // Wake up regularly even when idle, so that the keeper does not take the loop for stalled.
        deadlines
            .filter(|deadline| *deadline > now)
            .fold(now + self.settings.lease.mul_f64(timing::LONGEST_REST), Instant::min)
    }

    pub(super) fn shut_down(&mut self, now: Instant) {
        self.phase = Phase::Grace { until: now + self.settings.grace };
    }

    /// The loop was dropped before it returned, so the keeper must stop too.
    pub(super) fn abandon(&mut self) {
        if self.phase != Phase::Returned {
            self.phase = Phase::Dropped;
        }
    }

    pub(super) fn jobs_may_have_arrived(&mut self, store: usize) {
        self.stores[store].may_have_due_jobs = true;
    }

    pub(super) fn job_ended(&mut self, id: ClaimId, end: JobEnd, now: Instant) {
        let Some(ended) = self.jobs.end(id) else { return };
        self.last_end = now;
        // The job may have pushed to any store, freed a key, or be due again at once.
        self.stores.iter_mut().for_each(StoreState::forget_quiet);
        let store = &mut self.stores[id.store];
        store.may_have_due_jobs = true;
        match end {
            JobEnd::Settled(settlement) => store.outcomes.push_back(settlement),
            JobEnd::Cancelled(settlement) => {
                self.cancelled.push((now + SHUTDOWN_MAY_LAG, id, settlement));
            }
            JobEnd::Dropped if !ended.is_lost => {
                store.outcomes.push_back(Settlement::hand_back(ended.claim));
            }
            JobEnd::Dropped => self.jobs.remove(id),
            JobEnd::Unknown => self.jobs.abandon(id),
        }
        if let (Phase::Stopping { until }, true) = (&mut self.phase, ended.was_awaited) {
            *until = now + self.settings.lease.mul_f64(timing::FLUSH_FOR);
        }
    }

    /// Whether the process may end before this job's outcome is on disk.
    pub(super) fn is_left_to_keeper(&self, id: ClaimId) -> bool {
        self.is_stopping() && self.jobs.contains(id)
    }

    pub(super) fn is_stopping(&self) -> bool {
        matches!(self.phase, Phase::Stopping { .. } | Phase::Returned)
    }

    fn settle_cancelled(&mut self, now: Instant) {
        let is_working = self.phase == Phase::Working;
        for (_, id, failed) in
            self.cancelled.extract_if(.., |(until, ..)| !is_working || now >= *until)
        {
            if is_working && failed.state == crate::State::Dead {
                let error = failed.failure.as_ref().map(|failure| &failure.error);
                failed.claim.in_span(|| {
                    tracing::error!(id = id.id.0, ?error, reason = "cancelled", "job is dead");
                });
            }
            let settlement = if is_working { failed } else { Settlement::hand_back(failed.claim) };
            self.stores[id.store].outcomes.push_back(settlement);
        }
    }

    fn advance_phase(&mut self, now: Instant) {
        if matches!(self.phase, Phase::Grace { until } if now >= until || self.jobs.running() == 0)
        {
            self.phase =
                Phase::Stopping { until: now + self.settings.lease.mul_f64(timing::FLUSH_FOR) };
            self.jobs.stop_all();
            self.stores
                .iter_mut()
                .for_each(|store| store.timers[Timer::Renewal].bring_forward(now));
        }
    }

    fn is_done(&self, now: Instant) -> bool {
        let is_settled = || self.stores.iter().all(StoreState::is_settled);
        match self.phase {
            Phase::Working => {
                self.until == Until::Drained
                    && self.jobs.is_empty()
                    && !self.claiming.has_reserved()
                    && is_settled()
                    && self.stores.iter().all(StoreState::is_quiet)
            }
            Phase::Grace { .. } => false,
            Phase::Stopping { until } => {
                !self.jobs.must_be_awaited()
                    && (now >= until || (is_settled() && !self.jobs.owes_refunds()))
            }
            Phase::Returned | Phase::Dropped => true,
        }
    }

    /// Marks the loop as returned. Its requests in flight are dropped with it, so the keeper must
    /// repeat them.
    fn leave(&mut self) {
        self.phase = Phase::Returned;
        self.stores.iter_mut().for_each(StoreState::lose_requests_in_flight);
    }

    /// Records the outcomes and asks for claims, in one exchange or in two concurrent ones.
    fn begin_exchanges(
        &mut self,
        store: usize,
        request: Option<ClaimRequest>,
        now: Instant,
    ) -> Vec<Request> {
        let exchange = |settlements: Vec<Settlement>, request| {
            let (claimant, ended_leases) =
                (self.claimant.clone(), self.jobs.leases_ended_by(store, &settlements));
            Exchange { claimant, settlements, ended_leases, request }
        };
        self.stores[store].begin_exchanges(request, exchange, now)
    }

    fn watch_request(&mut self, store: usize, now: Instant) -> Option<Request> {
        let is_working = self.phase == Phase::Working;
        let state = &self.stores[store];
        let is_due =
            state.lost.needs_check() || (is_working && state.timers[Timer::Watch].is_due(now));
        if !is_due || state.timers[Timer::Watch].is_in_flight() {
            return None;
        }
        let scope =
            if is_working { Scope::Kinds { except: self.jobs.ids_in(store) } } else { Scope::None };
        let (claimant, token) = (self.claimant.clone(), self.new_token());
        let state = &mut self.stores[store];
        state.timers[Timer::Watch].send();
        state.watch_token = Some((token, now));
        let (lost, credit) = (state.lost.begin_check(), state.watcher.credit(now));
        Some(Request::Watch(Watch { claimant, token, scope, lost, credit }))
    }

    fn routine_requests(&mut self, store: usize, now: Instant) -> Vec<Request> {
        let (mut requests, claimant) = (Vec::new(), &self.claimant);
        let state = &mut self.stores[store];
        if self.phase != Phase::Working {
            return requests;
        }
        if state.timers[Timer::Peek].is_due(now) {
            state.begin_peek();
            requests.push(Request::Peek(Peek {
                claimant: claimant.clone(),
                is_draining: self.until == Until::Drained,
                will_claim: state.will_claim(),
            }));
        }
        if state.timers[Timer::Tick].is_due(now) {
            state.timers[Timer::Tick].send();
            requests.push(Request::Tick(Tick(self.schedules.clone())));
        }
        if state.timers[Timer::Prune].is_due(now) {
            state.timers[Timer::Prune].send();
            requests.push(Request::Prune(Prune {
                claimant: claimant.clone(),
                retention: self.settings.retention,
                pass: std::mem::take(&mut state.prune_pass),
            }));
        }
        if state.timers[Timer::Unfreeze].is_due(now) {
            state.timers[Timer::Unfreeze].send();
            requests.push(Request::Unfreeze);
        }
        requests
    }

    /// Often enough to see each lease before it lapses.
    fn poll_interval(&self, store: usize) -> Duration {
        let usual = match self.until {
            Until::Shutdown => self.stores[store].traits.poll_interval,
            Until::Drained => DRAIN_POLL,
        };
        usual.min(self.settings.lease.mul_f64(timing::LONGEST_REST))
    }

    pub(super) fn check_interval(&self) -> Duration {
        self.settings.lease.mul_f64(timing::CHECK_EVERY)
    }

    fn new_token(&mut self) -> Token {
        self.last_token += 1;
        self.last_token
    }
}
