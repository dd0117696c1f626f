//! Drives the machines as the loop and the keeper do, one event at a time.

mod audit;
mod commands;
mod faults;
mod jobs;
mod limits;
mod network;
mod observe;
mod sabotage;
mod turns;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) use self::sabotage::Sabotage;
use super::database::Database;
use super::draw::{Command, Draw, Fault, LEASE, Millis, WORKERS};
use super::lease_rules::{Holder, Spells};
use super::promises::{Exclusive, Promises};
use super::{Counts, Verdict};
use crate::JobId;
use crate::store::leases::Claim;
use crate::store::{Began, Operation};
use crate::worker::machine::{ClaimId, JobEnd, Machine};
use crate::worker::request::{Answer, Request};

const CONCURRENCY: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Thread {
    Loop,
    Keeper,
}

enum Event {
    Fault(Fault),
    Command(Command),
    Audit,
    Start { slot: usize },
    Exit { process: usize },
    Turn { process: usize, thread: Thread },
    Arrive { process: usize, thread: Thread, request: Request, gives_up_at: Millis },
    Answer { process: usize, thread: Thread, answer: Answer },
    JobEnds { process: usize, id: ClaimId },
}

struct Process {
    /// The worker that this process belongs to.
    slot: usize,
    has_room_since: Option<Millis>,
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
    draw: Draw,
    origin: Instant,
    now: Millis,
    clock_offset: i64,
    /// Sorted by time, and then by the order in which they were made.
    events: BTreeMap<(Millis, u64), Event>,
    event_count: u64,
    processes: Vec<Process>,
    /// The latest process of each worker.
    slots: [usize; WORKERS],
    outages: Spells,
    steps_back: usize,
    /// The id that each push returned.
    pushed: Vec<JobId>,
    promises: Promises,
    holders: BTreeMap<JobId, Holder>,
    /// Until then a fault, an operator or a job that runs alone may have held any job up.
    last_disturbance: Millis,
    last_change: BTreeMap<JobId, Millis>,
    last_freed: BTreeMap<Exclusive, Millis>,
    counts: Counts,
    is_over: bool,
}

impl<'a> World<'a> {
    pub(super) fn new(database: &'a Database, seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let draw = Draw::new(&mut rng);
        let (events, processes, slots, outages, pushed, promises) = Default::default();
        let (holders, last_change, last_freed, counts) = Default::default();
        let origin = Instant::now();
        Self {
            database,
            sabotage,
            rng,
            draw,
            origin,
            now: 0,
            clock_offset: 0,
            events,
            event_count: 0,
            processes,
            slots,
            outages,
            steps_back: 0,
            pushed,
            promises,
            holders,
            last_disturbance: 0,
            last_change,
            last_freed,
            counts,
            is_over: false,
        }
    }

    pub(super) fn run(mut self) -> Result<Counts, String> {
        self.database.clear(self.began());
        for (time, command) in self.draw.commands.clone() {
            self.at(time, Event::Command(command));
        }
        (0..WORKERS).for_each(|slot| self.start(slot));
        for (time, fault) in self.draw.faults.clone() {
            self.at(time, Event::Fault(fault));
        }
        self.at(LEASE / 2, Event::Audit);
        while !self.is_over {
            let ((time, _), event) = self.events.pop_first().unwrap();
            self.now = time;
            self.handle(event)
                .map_err(|broken| format!("{broken}, after {:?}", self.draw.faults))?;
        }
        Ok(self.counts)
    }

    fn handle(&mut self, event: Event) -> Verdict {
        let (process, thread) = match event {
            Event::Fault(fault) => {
                self.strike(fault);
                return Ok(());
            }
            Event::Command(command) => return self.command(command),
            Event::Audit => return self.audit(),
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
                let end = JobEnd::Settled(self.outcome(process, claim.clone()));
                self.processes[process].machine.as_mut().unwrap().job_ended(id, end, instant);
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

    fn began(&self) -> Began {
        let now = (1_000_000_000 + self.now.cast_signed() + self.clock_offset) * 1000;
        Began { now, real_now: now, instant: self.instant() }
    }

    /// Runs an operation now, bypassing all injected faults.
    fn ask<O: Operation>(&self, operation: O) -> O::Output {
        self.database.run(operation.into(), self.began())
    }

    fn disturb_until(&mut self, end: Millis) {
        self.last_disturbance = self.last_disturbance.max(end);
    }

    fn count(&mut self, path: &'static str) {
        *self.counts.entry(path).or_default() += 1;
    }
}
