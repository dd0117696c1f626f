//! What must hold, judged from what the simulation knows and no worker does.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, Range};

use super::database::Stored;
use super::schedule::{INTERVAL, LEASE, Millis, PERIOD};

pub(super) type Verdict = Result<(), String>;

/// How often the rarer paths were taken.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) take_overs: u64,
    pub(super) hand_backs: u64,
    pub(super) lost_claims: u64,
    pub(super) refunds: u64,
    pub(super) resumptions: u64,
    pub(super) refused_saves: u64,
    pub(super) twins: u64,
    pub(super) ticks: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.take_overs += other.take_overs;
        self.hand_backs += other.hand_backs;
        self.lost_claims += other.lost_claims;
        self.refunds += other.refunds;
        self.resumptions += other.resumptions;
        self.refused_saves += other.refused_saves;
        self.twins += other.twins;
        self.ticks += other.ticks;
    }
}

/// When something was so.
#[derive(Default)]
pub(super) struct Spells(Vec<Range<Millis>>);

impl Spells {
    pub(super) fn add(&mut self, spell: Range<Millis>) {
        self.0.push(spell);
    }

    /// The end of a spell that `now` is in.
    pub(super) fn until(&self, now: Millis) -> Option<Millis> {
        self.0.iter().filter(|spell| spell.contains(&now)).map(|spell| spell.end).max()
    }

    pub(super) fn total_within(&self, span: &Range<Millis>) -> Millis {
        self.0
            .iter()
            .map(|spell| spell.end.min(span.end).saturating_sub(spell.start.max(span.start)))
            .sum()
    }
}

/// The process that holds a job, by the store.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub(super) process: usize,
    pub(super) last_heard: Millis,
    /// It has shut down, and so has given the try back.
    pub(super) owes_no_try: bool,
}

#[derive(Default)]
pub(super) struct Rules {
    pub(super) holders: BTreeMap<i64, Holder>,
    /// The lapses that were recorded, for each job.
    pub(super) charges: BTreeMap<i64, u32>,
    pub(super) clock_steps: Vec<Millis>,
    /// The latest that the store accepted, for each job.
    pub(super) checkpoints: BTreeMap<i64, String>,
    pub(super) last_rated_start: Option<Millis>,
    pub(super) counts: Counts,
}

impl Rules {
    pub(super) fn clock_has_stepped_since(&self, time: Millis) -> bool {
        self.clock_steps.iter().any(|step| *step >= time)
    }

    /// A job loses a try only when its process dies, or is silent for a lease while others reach the
    /// store. `silence` is when that process was dead, paused or cut off.
    pub(super) fn check_charge(&self, job: i64, silence: &Spells, now: Millis) -> Verdict {
        let holder = self.holders[&job];
        let span = holder.last_heard..now;
        // A clock that has stepped leaves only the watch.
        let least = if self.clock_has_stepped_since(span.start) { LEASE / 2 } else { LEASE };
        // The watch takes half a lease. The holder may spend a part of that on a request that hangs.
        let was_silent = silence.total_within(&span) >= LEASE / 5;
        if was_silent && now - span.start >= least && !holder.owes_no_try {
            return Ok(());
        }
        Err(format!(
            "job {job} was charged at {now}; process {} was last heard at {}",
            holder.process, span.start
        ))
    }

    /// A claim brings the latest checkpoint, and keeps to its kind's rate.
    pub(super) fn check_claim(
        &mut self,
        job: i64,
        checkpoint: Option<&String>,
        is_rated: bool,
        now: Millis,
    ) -> Verdict {
        if checkpoint != self.checkpoints.get(&job) {
            return Err(format!("job {job} lost its checkpoint at {now}"));
        }
        self.counts.resumptions += u64::from(checkpoint.is_some());
        let earlier = if is_rated { self.last_rated_start.replace(now) } else { None };
        // A start may make up for 20 ms that the one before it was late.
        match earlier.filter(|earlier| {
            now - earlier + 20 < INTERVAL && !self.clock_has_stepped_since(*earlier)
        }) {
            Some(earlier) => Err(format!("the rate was broken by starts at {earlier} and {now}")),
            None => Ok(()),
        }
    }

    /// The first jobs have ended, and each has used one try besides those of its lapses. Each death has
    /// made one job, and so has each tick.
    pub(super) fn check_end(&mut self, pushed: usize, stored: &[Stored]) -> Verdict {
        let (first, later) = stored
            .split_at(stored.partition_point(|job| usize::try_from(job.id).unwrap() <= pushed));
        if first.len() != pushed {
            return Err(format!("{pushed} jobs were pushed, and these are left: {first:?}"));
        }
        let mut ticks = BTreeSet::new();
        for job in later.iter().filter(|job| job.kind == "tick") {
            if !ticks.insert(job.created_at / 1000 / PERIOD.cast_signed()) {
                return Err(format!("a tick made two jobs: {later:?}"));
            }
            self.counts.ticks += 1;
        }
        for job in first {
            if job.state != "succeeded" && job.state != "dead" {
                return Err(format!("{job:?} never ended"));
            }
            let reports = later.iter().filter(|other| other.on_death_of == Some(job.id)).count();
            if reports != usize::from(job.state == "dead") {
                return Err(format!("{job:?} was reported dead {reports} times"));
            }
            if job.tries != 1 + self.charges.get(&job.id).unwrap_or(&0) {
                return Err(format!("{job:?} was charged, with these lapses: {:?}", self.charges));
            }
        }
        Ok(())
    }
}
