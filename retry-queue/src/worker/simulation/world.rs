//! Drives the machines as the loop and the keeper do, one event at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use retry_core::Class;

use super::database::{Database, Fate};
use super::rules::{Counts, Holder, Rules, Spells, Verdict};
use super::schedule::{Fault, LEASE, Millis, Schedule, WORKERS};
use crate::State;
use crate::error::Error;
use crate::progress::JobProgress;
use crate::store::claim::{Claim, Claimant, Purpose};
use crate::store::insert::{Insert, NewJob};
use crate::store::renew::{Lease, Renew, Standing};
use crate::store::settlement::Settlement;
use crate::store::watch::Scope;
use crate::store::{Began, TimeLimits, Traits};
use crate::worker::Settings;
use crate::worker::machine::{Action, ClaimId, JobEnd, Machine, Until};
use crate::worker::request::{Answer, Request, Runner};

const KINDS: [&str; 2] = ["async", "sync"];
const LAST_MOMENT: Millis = 60 * LEASE;

/// A way to break a worker on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sabotage {
    HurryTheWatch,
    ForgetLostClaims,
    SkipRefunds,
    NeverStopJobs,
    NeverWatch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Thread {
    Loop,
    Keeper,
}

enum Event {
    Fault(Fault),
    Start { slot: usize },
    Exit { process: usize },
    Turn { process: usize, thread: Thread },
    Arrive { process: usize, thread: Thread, request: Request, gives_up_at: Millis },
    Answer { process: usize, thread: Thread, answer: Answer },
    JobEnds { process: usize, id: ClaimId },
}

struct Process {
    /// `None` once it is dead.
    machine: Option<Machine>,
    has_returned: bool,
    running: BTreeMap<ClaimId, (Arc<Claim>, bool)>,
    /// When each thread next turns, unless the keeper is waiting for an answer.
    turns: [Option<Millis>; 2],
    paused: Spells,
    blocked: Spells,
    cut_off: Spells,
    /// Dead, paused or cut off.
    silent: Spells,
}

pub(super) struct World<'a> {
    database: &'a Database,
    sabotage: Option<Sabotage>,
    rng: fastrand::Rng,
    schedule: Schedule,
    origin: Instant,
    now: Millis,
    clock_offset: i64,
    /// By time, and then in the order they were made.
    events: BTreeMap<(Millis, u64), Event>,
    event_count: u64,
    processes: Vec<Process>,
    /// The latest process of each worker.
    slots: [usize; WORKERS],
    outages: Spells,
    succeeded: usize,
    rules: Rules,
}

impl<'a> World<'a> {
    pub(super) fn new(database: &'a Database, seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let schedule = Schedule::draw(&mut rng);
        let (events, processes, slots, outages, rules) = Default::default();
        let origin = Instant::now();
        Self {
            database,
            sabotage,
            rng,
            schedule,
            origin,
            now: 0,
            clock_offset: 0,
            events,
            event_count: 0,
            processes,
            slots,
            outages,
            succeeded: 0,
            rules,
        }
    }

    pub(super) fn run(mut self) -> Result<Counts, String> {
        self.database.clear();
        let jobs = self.schedule.jobs.iter().map(|job| {
            let kind = KINDS[usize::from(job.is_sync)].to_owned();
            NewJob::new(kind, "{}".to_owned(), job.key.map(str::to_owned), &[]).unwrap()
        });
        self.store().run(Arc::new(Insert(jobs.collect()))).now_or_never().unwrap().unwrap();
        (0..WORKERS).for_each(|slot| self.start(slot));
        for (time, fault) in self.schedule.faults.clone() {
            self.at(time, Event::Fault(fault));
        }
        let pushed = self.schedule.jobs.len();
        let mut verdict = Ok(());
        while verdict.is_ok() && self.succeeded < pushed && self.now < LAST_MOMENT {
            let ((time, _), event) = self.events.pop_first().unwrap();
            self.now = time;
            verdict = self.handle(event);
        }
        let verdict = verdict.and_then(|()| self.rules.check_end(pushed, &self.database.jobs()));
        verdict
            .map(|()| self.rules.counts)
            .map_err(|broken| format!("{broken}, after {:?}", self.schedule.faults))
    }

    fn handle(&mut self, event: Event) -> Verdict {
        let (process, thread) = match event {
            Event::Fault(fault) => return Ok(self.strike(fault)),
            Event::Start { slot } => return Ok(self.start(slot)),
            Event::Exit { process } => return Ok(self.kill(process)),
            Event::Arrive { process, thread, request, gives_up_at } => {
                return self.arrive(process, thread, request, gives_up_at);
            }
            Event::Turn { process, thread } | Event::Answer { process, thread, .. } => {
                (process, thread)
            }
            Event::JobEnds { process, id } => match self.processes[process].running.get(&id) {
                Some((_, is_sync)) => {
                    (process, if *is_sync { Thread::Keeper } else { Thread::Loop })
                }
                None => return Ok(()),
            },
        };
        let (now, instant) = (self.now, self.instant());
        let this = &mut self.processes[process];
        let is_stale = matches!(event, Event::Turn { .. })
            && this.turns[thread as usize].is_none_or(|time| time > now);
        let Some(machine) = this
            .machine
            .as_mut()
            .filter(|_| !is_stale && !(thread == Thread::Loop && this.has_returned))
        else {
            return Ok(());
        };
        if let Some(resumes) =
            this.paused.until(now).or(this.blocked.until(now).filter(|_| thread == Thread::Loop))
        {
            return Ok(self.at(resumes, event));
        }
        match event {
            Event::Answer { answer, .. } => machine.receive(0, answer, instant),
            Event::JobEnds { id, .. } => {
                let (claim, _) = this.running.remove(&id).unwrap();
                machine.job_ended(id, JobEnd::Settled(outcome(claim)), instant);
                self.wake(process, Thread::Loop, 0);
                return Ok(());
            }
            _ => {}
        }
        self.processes[process].turns[thread as usize] = None;
        match thread {
            Thread::Loop => self.turn_loop(process),
            Thread::Keeper => Ok(self.turn_keeper(process)),
        }
    }

    fn turn_loop(&mut self, process: usize) -> Verdict {
        let instant = self.instant();
        let machine = self.processes[process].machine.as_mut().unwrap();
        let (actions, pause) = (machine.poll(instant), machine.next_deadline(instant) - instant);
        let Some(actions) = actions else {
            self.processes[process].has_returned = true;
            // It had the time, unless something else was wrong.
            if self.processes[process].silent.total_within(&(0..self.now))
                + self.outages.total_within(&(0..self.now))
                == 0
            {
                let running: Vec<i64> =
                    self.processes[process].running.keys().map(|id| id.id.0).collect();
                let holders = self.rules.holders.iter_mut();
                holders
                    .filter(|(job, holder)| holder.process == process && running.contains(job))
                    .for_each(|(_, holder)| holder.owes_no_try = true);
            }
            let lives_on = self.rng.u64(..2 * LEASE);
            return Ok(self.at(self.now + lives_on, Event::Exit { process }));
        };
        self.wake(process, Thread::Loop, pause.as_micros().div_ceil(1000).try_into().unwrap());
        for action in actions {
            match action {
                Action::Send { request, limits, .. } => {
                    self.send(process, Thread::Loop, request, limits)
                }
                Action::Start { id, claim, is_blocking } => {
                    self.start_job(process, id, claim, is_blocking)?
                }
                Action::Stop(_) if self.sabotage == Some(Sabotage::NeverStopJobs) => {}
                Action::Stop(id) => {
                    let this = &mut self.processes[process];
                    if this.running.get(&id).is_some_and(|(_, is_sync)| !is_sync) {
                        this.running.remove(&id);
                        this.machine.as_mut().unwrap().job_ended(id, JobEnd::Dropped, instant);
                        self.rules.counts.hand_backs += 1;
                        self.wake(process, Thread::Loop, 0);
                    }
                }
            }
        }
        Ok(())
    }

    fn turn_keeper(&mut self, process: usize) {
        let instant = self.instant();
        match self.processes[process].machine.as_mut().unwrap().keeper_request(0, instant) {
            Some((request, limits)) => self.send(process, Thread::Keeper, request, limits),
            None => self.wake(process, Thread::Keeper, LEASE / 20),
        }
    }

    fn start_job(
        &mut self,
        process: usize,
        id: ClaimId,
        claim: Arc<Claim>,
        is_sync: bool,
    ) -> Verdict {
        let mut takes = 1;
        if claim.purpose == Purpose::Run {
            self.check_key(&claim)?;
            takes += self.schedule.jobs[usize::try_from(claim.id.0 - 1).unwrap()].takes;
        }
        self.processes[process].running.insert(id, (claim, is_sync));
        Ok(self.at(self.now + takes, Event::JobEnds { process, id }))
    }

    /// No key is held twice by workers that could know.
    fn check_key(&self, starting: &Claim) -> Verdict {
        let recently = self.now.saturating_sub(LEASE)..self.now + 1;
        for (number, process) in self.processes.iter().enumerate() {
            let stood_still = process.paused.total_within(&recently)
                + process.blocked.total_within(&recently)
                > 0;
            let could_know = !stood_still && !self.rules.clock_has_stepped_since(recently.start);
            for (claim, is_sync) in process.running.values() {
                let has_key = claim.purpose == Purpose::Run
                    && claim.key.is_some()
                    && claim.key == starting.key;
                // Nothing stops a sync job, but it keeps its key for as long as its process is heard.
                let is_stoppable = !is_sync || process.silent.total_within(&(0..self.now)) == 0;
                if has_key && could_know && is_stoppable {
                    return Err(format!(
                        "a key is held twice at {}: job {} is on process {number}",
                        self.now, claim.id
                    ));
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, process: usize, thread: Thread, mut request: Request, limits: TimeLimits) {
        match (self.sabotage, &mut request) {
            (Some(Sabotage::HurryTheWatch), Request::Watch(watch)) => watch.credit.elapsed *= 100,
            (Some(Sabotage::ForgetLostClaims), Request::Watch(watch)) => watch.lost.clear(),
            (Some(Sabotage::NeverWatch), Request::Watch(watch)) => watch.scope = Scope::None,
            (Some(Sabotage::SkipRefunds), Request::Renew(renew)) => {
                let leases =
                    renew.leases.iter().map(|lease| Lease { refund: false, ..*lease }).collect();
                *renew = Renew {
                    claimant: renew.claimant.clone(),
                    leases,
                    unanswered: renew.unanswered.clone(),
                }
                .into();
            }
            _ => {}
        }
        let gives_up_at = self.now + Millis::try_from(limits.connect.as_millis()).unwrap();
        let arrives = self.now + self.rng.u64(1..20);
        self.at(arrives, Event::Arrive { process, thread, request, gives_up_at });
    }

    fn arrive(
        &mut self,
        process: usize,
        thread: Thread,
        request: Request,
        gives_up_at: Millis,
    ) -> Verdict {
        let timeout = || Error::storage("no answer", Class::Timeout.into());
        let is_cut_off = |world: &Self, time| {
            world.outages.until(time).or(world.processes[process].cut_off.until(time))
        };
        let answered = self.now + self.rng.u64(1..20);
        if let Some(end) = is_cut_off(self, self.now)
            .filter(|_| !(self.schedule.is_file && matches!(request, Request::Peek(_))))
        {
            if self.schedule.is_file {
                // The waiters get the lock in any order.
                let gets_the_lock = end + self.rng.u64(..200);
                return Ok(
                    self.at(gets_the_lock, Event::Arrive { process, thread, request, gives_up_at })
                );
            }
            let answer = request.run(Fate::Fails(timeout())).now_or_never().unwrap();
            let fails = if self.rng.bool() { answered } else { gives_up_at };
            return Ok(self.at(fails, Event::Answer { process, thread, answer }));
        }
        let answer = request.run(self.store()).now_or_never().unwrap();
        self.observe(process, &answer)?;
        if self.schedule.is_file
            || is_cut_off(self, answered + 20).is_none() && self.rng.u8(..40) > 0
        {
            return Ok(self.at(answered, Event::Answer { process, thread, answer }));
        }
        // The commit has happened, and its answer is lost.
        let answer = match answer {
            Answer::Peek(_) => Answer::Peek(Err(timeout())),
            Answer::Exchange(asked, _) => Answer::Exchange(asked, Err(timeout())),
            Answer::Watch(_) => Answer::Watch(Err(timeout())),
            Answer::Prune(_) => Answer::Prune(Err(timeout())),
            Answer::Renew(asked, _) => Answer::Renew(asked, Err(timeout())),
        };
        Ok(self.at(answered, Event::Answer { process, thread, answer }))
    }

    /// Notes what the store has just done.
    fn observe(&mut self, process: usize, answer: &Answer) -> Verdict {
        let holder = Holder { process, last_heard: self.now, owes_no_try: false };
        match answer {
            Answer::Exchange(asked, Ok(receipt)) => {
                for end in
                    asked.settlements.iter().filter(|end| !receipt.refused.contains(&end.claim.id))
                {
                    self.succeeded += usize::from(end.state == State::Succeeded);
                    let is_lapse = end.state == State::Retrying && end.tries == end.claim.tries;
                    *self.rules.charges.entry(end.claim.id.0).or_default() += u32::from(is_lapse);
                }
                let claims = receipt.claimed.iter().flat_map(|claimed| &claimed.claims);
                self.rules.holders.extend(claims.map(|claim| (claim.id.0, holder)));
            }
            Answer::Renew(asked, Ok(renewed)) => {
                for (lease, _) in asked
                    .leases
                    .iter()
                    .zip(&renewed.standings)
                    .filter(|(_, standing)| **standing == Standing::Renewed)
                {
                    self.rules.holders.get_mut(&lease.id.0).unwrap().last_heard = self.now;
                    self.rules.counts.refunds += u64::from(lease.refund);
                }
            }
            Answer::Watch(Ok(watched)) => {
                for claim in &watched.claims {
                    let earlier = self.rules.holders[&claim.id.0].process;
                    if claim.purpose != Purpose::HandBack {
                        self.rules.check_charge(
                            claim.id.0,
                            &self.processes[earlier].silent,
                            self.now,
                        )?;
                        self.rules.counts.take_overs += 1;
                    }
                    if earlier == process && claim.purpose == Purpose::HandBack {
                        self.rules.counts.lost_claims += 1;
                    } else {
                        self.rules.holders.insert(claim.id.0, holder);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn strike(&mut self, fault: Fault) {
        let (now, instant) = (self.now, self.instant());
        match fault {
            Fault::Crash(slot) => self.kill(self.slots[slot]),
            Fault::Deploy(slot) => {
                let process = &mut self.processes[self.slots[slot]];
                if let Some(machine) =
                    process.machine.as_mut().filter(|machine| !machine.is_stopping())
                {
                    machine.shut_down(instant);
                    self.wake(self.slots[slot], Thread::Loop, 0);
                }
            }
            Fault::Pause(slot, length) | Fault::Partition(slot, length) => {
                let process = &mut self.processes[self.slots[slot]];
                let spells = if matches!(fault, Fault::Pause(..)) {
                    &mut process.paused
                } else {
                    &mut process.cut_off
                };
                spells.add(now..now + length);
                process.silent.add(now..now + length);
            }
            Fault::BlockRuntime(slot, length) => {
                self.processes[self.slots[slot]].blocked.add(now..now + length)
            }
            Fault::Outage(length) => self.outages.add(now..now + length),
            Fault::StepClock(by) => {
                self.clock_offset += by;
                self.rules.clock_steps.push(now);
            }
        }
    }

    fn start(&mut self, slot: usize) {
        let (process, lease) = (self.processes.len(), Duration::from_millis(LEASE));
        let claimant = Claimant { worker: process.to_string(), kinds: KINDS.into(), lease };
        let traits = Traits { poll_interval: lease / 2, has_one_writer: self.schedule.is_file };
        let settings = Settings { concurrency: 2, lease, grace: lease / 10, ..Settings::DEFAULT };
        let token = self.rng.i64(0..1 << 62);
        let machine = Machine::new(
            (claimant, vec![false, true]),
            [(String::new(), traits)],
            (settings, Until::Shutdown),
            token,
            self.instant(),
        );
        let (running, turns, paused, blocked, cut_off, silent) = Default::default();
        self.processes.push(Process {
            machine: Some(machine),
            has_returned: false,
            running,
            turns,
            paused,
            blocked,
            cut_off,
            silent,
        });
        self.slots[slot] = process;
        self.wake(process, Thread::Loop, 0);
        self.wake(process, Thread::Keeper, 0);
    }

    fn kill(&mut self, process: usize) {
        let this = &mut self.processes[process];
        if this.machine.take().is_some() {
            this.running.clear();
            this.silent.add(self.now..Millis::MAX);
            let (slot, delay) = (
                self.slots.iter().position(|latest| *latest == process).unwrap(),
                self.rng.u64(..LEASE),
            );
            self.at(self.now + delay, Event::Start { slot });
        }
    }

    fn wake(&mut self, process: usize, thread: Thread, after: Millis) {
        let (time, turn) = (self.now + after, &mut self.processes[process].turns[thread as usize]);
        if turn.is_none_or(|planned| time < planned) {
            *turn = Some(time);
            self.at(time, Event::Turn { process, thread });
        }
    }

    fn at(&mut self, time: Millis, event: Event) {
        self.event_count += 1;
        self.events.insert((time.max(self.now), self.event_count), event);
    }

    fn instant(&self) -> Instant {
        self.origin + Duration::from_millis(self.now)
    }

    fn store(&self) -> Fate<'a> {
        let now = (1_000_000_000 + self.now.cast_signed() + self.clock_offset) * 1000;
        Fate::Runs(self.database, Began { now, real_now: now, instant: self.instant() })
    }
}

/// Every job succeeds, and has tries to spare.
fn outcome(claim: Arc<Claim>) -> Settlement {
    if claim.purpose == Purpose::Run {
        return Settlement::new(claim, State::Succeeded);
    }
    let lapses = claim.progress.unwrap_or_default().lapses + 1;
    // Sooner than a real job would, so that the turn of one that runs alone is tried often.
    let progress = JobProgress {
        lapses,
        alone: (claim.id.0 + i64::from(lapses)) % 2 == 0,
        ..JobProgress::default()
    };
    Settlement { progress: Some(progress), ..Settlement::new(claim, State::Retrying) }
}
