//! The worker's loop. It never awaits the store itself, so a store that hangs delays neither the
//! other stores, nor a shutdown, nor the dropping of jobs whose leases run out.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::{self, JoinSet};

use super::Settings;
use super::handler::Crew;
use super::lane::{Lane, ask};
use super::running::{Admitted, CHECK_EVERY, Joined, Running};
use crate::error::Result;
use crate::store::exchange::{Demand, Exchange, Exchanged, Remainder, Settlement, Supply};
use crate::store::lease::{Look, Outlook, Prune, Renew, Renewed};
use crate::{JobId, Queue};

/// An exchange claims for half of a large worker, which keeps both it and the store busy. The
/// upper bound limits how long the store's locks are held.
const CLAIMS_AT_ONCE: (usize, usize) = (256, 4096);
/// The pause before asking again for jobs that are due but could not be had.
const BACK_OFF: Duration = Duration::from_millis(20);
const DRAIN_POLL: Duration = Duration::from_millis(50);
const PRUNE_EVERY: Duration = Duration::from_secs(60);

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
    Stopping,
    /// No job runs, and the stores have yet to hear of the last ones.
    Flushing {
        until: Instant,
    },
}

/// An answer from a lane's store.
enum Reply {
    Arrival(watch::Receiver<()>),
    Looked { ended: u64, outlook: Result<Outlook> },
    Exchanged { asked: Arc<Exchange>, at: Instant, answer: Result<Exchanged> },
    Renewed { asked: HashMap<(JobId, i64), task::Id>, at: Instant, answer: Result<Vec<Renewed>> },
    Pruned(Result<bool>),
}

pub(super) struct Dispatcher {
    crew: Arc<Crew>,
    settings: Settings,
    until: Until,
    phase: Phase,
    lanes: Vec<Lane>,
    running: Running,
    replies: JoinSet<(usize, Reply)>,
    /// The lane that is being served, and its claims so far.
    turn: (usize, usize),
    /// One lane at a time is offered the free places.
    claiming: bool,
    /// Set while the next job waits for the worker to be idle.
    hold_until: Instant,
    check_leases_at: Instant,
    /// How many jobs have ended. Any of them may have pushed to any lane.
    ended: u64,
}

impl Dispatcher {
    pub(super) fn new(
        queues: Vec<Queue>,
        crew: Arc<Crew>,
        settings: Settings,
        until: Until,
    ) -> Self {
        // Not tokio's `Instant`: leases pass in real time even if a test has paused that clock.
        let now = Instant::now();
        let lane = |queue| Lane::new(queue, settings.retry_share, now);
        Self {
            lanes: queues.into_iter().map(lane).collect(),
            running: Running::new(crew.clone(), settings.lease),
            crew,
            settings,
            until,
            phase: Phase::Working,
            replies: JoinSet::new(),
            turn: (0, 0),
            claiming: false,
            hold_until: now,
            check_leases_at: now,
            ended: 0,
        }
    }

    pub(super) async fn run(mut self, shutdown: impl Future) {
        let mut shutdown = pin!(shutdown);
        for lane in 0..self.lanes.len() {
            self.await_arrival(lane, self.lanes[lane].queue.store().arrivals());
        }
        loop {
            let now = Instant::now();
            while let Some(joined) = self.running.try_next() {
                self.finish(joined);
            }
            if self.advance_phase(now) {
                return;
            }
            self.check_leases(now);
            self.send_requests(now);
            // After the requests, so that the store works on one batch while another starts.
            self.running.start_admitted();
            let pause = self.next_deadline(now).saturating_duration_since(now);
            tokio::select! {
                biased;
                _ = &mut shutdown, if self.phase == Phase::Working => {
                    self.phase = Phase::Grace { until: Instant::now() + self.settings.grace };
                }
                Some(reply) = self.replies.join_next() => match reply.map_err(task::JoinError::try_into_panic) {
                    Ok((lane, reply)) => self.receive(lane, reply),
                    Err(Ok(panic)) => std::panic::resume_unwind(panic),
                    Err(Err(_runtime_is_shutting_down)) => return,
                },
                Some(joined) = self.running.next() => self.finish(joined),
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Returns whether the worker is done.
    fn advance_phase(&mut self, now: Instant) -> bool {
        if matches!(self.phase, Phase::Grace { until } if now >= until) {
            self.phase = Phase::Stopping;
            for (lane, settlement) in self.running.stop_all() {
                self.lanes[lane].unsettled.push(settlement);
            }
        }
        if !self.running.is_empty() {
            return false;
        }
        let settled = self.lanes.iter().all(Lane::is_settled);
        match self.phase {
            Phase::Working => {
                let quiet = |lane: &Lane| lane.quiet_since == Some(self.ended) && !lane.pruning;
                self.until == Until::Drained && settled && self.lanes.iter().all(quiet)
            }
            Phase::Grace { .. } | Phase::Stopping => {
                self.phase = Phase::Flushing { until: now + self.settings.lease };
                settled
            }
            // By then the leases have lapsed, and the jobs will run again.
            Phase::Flushing { until } => settled || now >= until,
        }
    }

    /// The earliest time at which there is something to do, if nothing happens before.
    fn next_deadline(&self, now: Instant) -> Instant {
        let phase_end = match self.phase {
            Phase::Grace { until } | Phase::Flushing { until } => Some(until),
            Phase::Working | Phase::Stopping => None,
        };
        let leases = (!self.running.is_empty()).then_some(self.check_leases_at);
        let lanes =
            self.lanes.iter().flat_map(|lane| [lane.look_at, lane.prune_at, lane.rest_until]);
        let deadlines = lanes.chain(phase_end).chain(leases).chain([self.hold_until]);
        deadlines.filter(|deadline| *deadline > now).min().unwrap_or(now + PRUNE_EVERY)
    }

    fn finish(&mut self, joined: Joined) {
        self.ended += 1;
        if let Some((lane, settlement)) = self.running.finish(joined) {
            let lane = &mut self.lanes[lane];
            lane.unsettled.push(settlement);
            // It may have freed a key, or be due again at once.
            lane.promising = true;
        }
    }

    fn check_leases(&mut self, now: Instant) {
        if now < self.check_leases_at {
            return;
        }
        let lease = self.settings.lease;
        self.check_leases_at = now + lease.mul_f64(CHECK_EVERY);
        self.running.drop_expiring(now);
        for (index, lane) in self.lanes.iter_mut().enumerate().filter(|(_, lane)| !lane.renewing) {
            let asked = self.running.to_renew(index, now);
            if !asked.is_empty() {
                lane.renewing = true;
                let renew = Renew { claims: asked.keys().copied().collect(), lease };
                let reply = move |_, answer| Reply::Renewed { asked, at: now, answer };
                self.replies.spawn(request(index, lane, renew, reply));
            }
        }
    }

    fn send_requests(&mut self, now: Instant) {
        let mut offer = self.offer(now);
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            if now < lane.rest_until {
                continue;
            }
            let demand = offer.take_if(|(chosen, _)| *chosen == index).map(|(_, demand)| demand);
            if lane.exchanges_in_flight == 0 && (demand.is_some() || !lane.unsettled.is_empty()) {
                self.claiming |= demand.is_some();
                for exchange in lane.begin_exchanges(demand) {
                    let reply = move |asked, answer| Reply::Exchanged { asked, at: now, answer };
                    self.replies.spawn(request(index, lane, exchange, reply));
                }
            }
            if self.phase != Phase::Working {
                continue;
            }
            if lane.is_dormant() && now >= lane.look_at {
                lane.looking = true;
                let ended = self.ended;
                let reply = move |_, outlook| Reply::Looked { ended, outlook };
                self.replies.spawn(request(index, lane, Look(self.crew.kinds.clone()), reply));
            }
            if !lane.pruning && now >= lane.prune_at {
                lane.pruning = true;
                let prune =
                    Prune { kinds: self.crew.kinds.clone(), retention: self.settings.retention };
                self.replies.spawn(request(index, lane, prune, |_, more| Reply::Pruned(more)));
            }
        }
    }

    /// Chooses the lane that is to fill the free places, if there are any.
    fn offer(&mut self, now: Instant) -> Option<(usize, Demand)> {
        let Settings { concurrency, lease, rotate_after, .. } = self.settings;
        let (room, worker_is_idle) = (self.running.room(concurrency), self.running.is_empty());
        let held = now < self.hold_until && !worker_is_idle;
        if self.phase != Phase::Working || self.claiming || room == 0 || held {
            return None;
        }
        let lanes = self.lanes.len();
        if self.turn.1 >= rotate_after {
            self.turn = ((self.turn.0 + 1) % lanes, 0);
        }
        let ready =
            |&lane: &usize| self.lanes[lane].promising && now >= self.lanes[lane].rest_until;
        let lane = (0..lanes).map(|step| (self.turn.0 + step) % lanes).find(ready)?;
        if lane != self.turn.0 {
            self.turn = (lane, 0);
        }
        let left_of_turn = if lanes == 1 { room } else { rotate_after - self.turn.1 };
        let demand = Demand {
            worker: self.crew.worker.clone(),
            kinds: self.crew.kinds.clone(),
            limit: room
                .min(left_of_turn)
                .min((concurrency / 2).clamp(CLAIMS_AT_ONCE.0, CLAIMS_AT_ONCE.1)),
            lease,
            share: self.lanes[lane].share,
            worker_is_idle,
        };
        Some((lane, demand))
    }

    fn receive(&mut self, index: usize, reply: Reply) {
        let lane = &mut self.lanes[index];
        match reply {
            Reply::Arrival(arrivals) => {
                lane.promising = true;
                self.await_arrival(index, arrivals);
            }
            Reply::Looked { ended, outlook } => {
                lane.looking = false;
                let Some(outlook) = lane.or_rest(outlook) else { return };
                let poll = match self.until {
                    Until::Shutdown => lane.queue.store().poll_interval(),
                    Until::Drained => DRAIN_POLL,
                };
                let due = outlook.next == Some(Duration::ZERO);
                lane.promising |= due;
                lane.quiet_since = (!due && !outlook.in_progress).then_some(ended);
                lane.look_at = Instant::now() + outlook.next.map_or(poll, |next| next.min(poll));
            }
            Reply::Exchanged { asked, at, answer } => {
                lane.exchanges_in_flight -= 1;
                self.claiming &= asked.demand.is_none();
                let Some(Exchanged { refused, supply }) = lane.or_rest(answer) else {
                    lane.unsettled.extend(asked.settlements.iter().cloned());
                    return;
                };
                for id in refused {
                    tracing::warn!(id = id.0, "job's outcome was refused: its claim had ended");
                }
                if let Some(supply) = supply {
                    self.admit_jobs(index, supply, at, !asked.settlements.is_empty());
                }
            }
            Reply::Renewed { asked, at, answer } => {
                lane.renewing = false;
                if let Some(granted) = lane.or_rest(answer) {
                    self.running.renewed(asked, at, granted);
                }
            }
            Reply::Pruned(more) => {
                lane.pruning = false;
                let pause = if lane.or_rest(more) == Some(true) { BACK_OFF } else { PRUNE_EVERY };
                lane.prune_at = Instant::now() + pause;
            }
        }
    }

    fn admit_jobs(&mut self, index: usize, supply: Supply, asked_at: Instant, settled_some: bool) {
        let now = Instant::now();
        let lane = &mut self.lanes[index];
        lane.share = supply.share;
        lane.promising |= supply.remainder != Remainder::Nothing;
        // Due jobs that another worker has locked must not make this one spin.
        lane.look_at = if supply.claims.is_empty() && !settled_some { now + BACK_OFF } else { now };
        if supply.remainder == Remainder::NeedsIdleWorker {
            self.hold_until = now + lane.queue.store().poll_interval();
        }
        self.turn.1 += supply.claims.len();

        // After a long wait for the store, there is no telling how much of the lease is left.
        let usable = self.phase == Phase::Working && now - asked_at < self.settings.lease / 2;
        for claim in supply.claims.into_iter().map(Arc::new) {
            if usable || claim.lapsed_worker.is_some() {
                let leased_at = if usable { asked_at } else { now };
                let max_result_bytes = lane.queue.max_json_bytes();
                self.running.admit(Admitted { lane: index, claim, leased_at, max_result_bytes });
            } else {
                lane.unsettled.push(Settlement::hand_back(claim));
                lane.promising = true;
            }
        }
    }

    fn await_arrival(&mut self, lane: usize, mut arrivals: watch::Receiver<()>) {
        self.replies.spawn(async move {
            // The lane's queue keeps the sender alive.
            let _ = arrivals.changed().await;
            (lane, Reply::Arrival(arrivals))
        });
    }
}

fn request<O: crate::store::Operation, R: FnOnce(Arc<O>, Result<O::Output>) -> Reply>(
    index: usize,
    lane: &Lane,
    operation: O,
    reply: R,
) -> impl Future<Output = (usize, Reply)> + use<O, R> {
    let (queue, operation) = (lane.queue.clone(), Arc::new(operation));
    async move {
        let answer = ask(&queue, &operation).await;
        (index, reply(operation, answer))
    }
}
