//! Drives the machines as the loop and the keeper do, one event at a time.

mod faults;
mod jobs;
mod network;
mod turns;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use self::jobs::{new_job, outcome};
use super::database::{Database, Fate};
use super::rules::{Counts, Rules, Spells, Verdict};
use super::schedule::{Fault, LEASE, Millis, Schedule, WORKERS};
use crate::store::Began;
use crate::store::claim::Claim;
use crate::store::insert::Insert;
use crate::worker::machine::{ClaimId, JobEnd, Machine};
use crate::worker::request::{Answer, Request, Runner};

const LAST_MOMENT: Millis = 60 * LEASE;

/// A way to break a worker on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sabotage {
    HurryTheWatch,
    ForgetLostClaims,
    SkipRefunds,
    NeverStopJobs,
    NeverWatch,
    IgnoreTheRate,
    DropReports,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Thread {
    Loop,
    Keeper,
}

enum Event {
    Fault(Fault),
    PushUnique,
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
    /// How many of the schedule's jobs have ended.
    ended: usize,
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
            ended: 0,
            rules,
        }
    }

    pub(super) fn run(mut self) -> Result<Counts, String> {
        self.database.clear();
        let jobs = self.schedule.jobs.iter().map(|job| new_job(job.kind, job.key, None));
        self.store().run(Arc::new(Insert(jobs.collect()))).now_or_never().unwrap().unwrap();
        (0..WORKERS).for_each(|slot| self.start(slot));
        for (time, fault) in self.schedule.faults.clone() {
            self.at(time, Event::Fault(fault));
        }
        for time in self.schedule.unique_pushes.clone() {
            self.at(time, Event::PushUnique);
        }
        let pushed = self.schedule.jobs.len();
        let mut verdict = Ok(());
        while verdict.is_ok() && self.ended < pushed && self.now < LAST_MOMENT {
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
            Event::Fault(fault) => {
                self.strike(fault);
                return Ok(());
            }
            Event::PushUnique => return self.push_unique(),
            Event::Start { slot } => {
                self.start(slot);
                return Ok(());
            }
            Event::Exit { process } => {
                self.kill(process);
                return Ok(());
            }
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
        let is_gone = thread == Thread::Loop && this.has_returned;
        let Some(machine) = this.machine.as_mut().filter(|_| !is_stale && !is_gone) else {
            return Ok(());
        };
        if let Some(resumes) =
            this.paused.until(now).or(this.blocked.until(now).filter(|_| thread == Thread::Loop))
        {
            self.at(resumes, event);
            return Ok(());
        }
        match event {
            Event::Answer { answer, .. } => machine.receive(0, answer, instant),
            Event::JobEnds { id, .. } => {
                let (claim, _) = this.running.remove(&id).unwrap();
                let dies = self.schedule.job(claim.id).is_some_and(|job| job.dies);
                let mut end = outcome(claim.clone(), dies);
                end.on_dead.take_if(|_| self.sabotage == Some(Sabotage::DropReports));
                machine.job_ended(id, JobEnd::Settled(end), instant);
                self.wake(process, Thread::Loop, 0);
                return self.save_checkpoint(process, &claim);
            }
            _ => {}
        }
        self.processes[process].turns[thread as usize] = None;
        match thread {
            Thread::Loop => self.turn_loop(process),
            Thread::Keeper => {
                self.turn_keeper(process);
                Ok(())
            }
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
