//! What the queue has promised so far, and the check of each claim against it. It learns only from what was
//! asked of the store and what came back.

use std::collections::{BTreeMap, BTreeSet};

use super::Verdict;
use super::draw::{INTERVAL, Millis, Plan};
use crate::JobId;
use crate::store::leases::Claim;
use crate::time::Micros;

/// A lock that only one job may hold: `("", key)`, or `(kind, unique value)`.
pub(super) type Exclusive = (&'static str, &'static str);

impl Plan {
    pub(super) fn value(&self) -> Option<Exclusive> {
        Some((self.kind, self.unique?))
    }

    pub(super) fn exclusives(&self) -> impl Iterator<Item = Exclusive> + use<> {
        self.key.map(|key| ("", key)).into_iter().chain(self.value())
    }
}

/// A push whose run has yet to start.
#[derive(Debug)]
pub(super) struct Owed {
    pub(super) args: String,
    pub(super) value: Option<Exclusive>,
    /// Only a claim with a higher number counts.
    pub(super) claims_before: u64,
}

#[derive(Default)]
pub(super) struct Job {
    /// Its own failures and its lapses.
    pub(super) tries: u32,
    /// How many of its plan's endings it has had.
    pub(super) endings: usize,
    pub(super) not_before: Micros,
    /// The latest that the store accepted.
    pub(super) checkpoint: Option<String>,
    pub(super) is_cancelled: bool,
    pub(super) claim_number: u64,
    /// Those of its last claim.
    pub(super) args: Option<String>,
    /// If it has been relaunched: the highest id then, and the count of such relaunches.
    pub(super) sent_back: Option<(JobId, u64)>,
}

#[derive(Default)]
pub(super) struct Promises {
    pub(super) owed: Vec<Owed>,
    pub(super) jobs: BTreeMap<JobId, Job>,
    pub(super) claims: u64,
    pub(super) paused: BTreeSet<&'static str>,
    /// The end of each kind and key's hold, by the store's clock.
    pub(super) holds: BTreeMap<(&'static str, &'static str), Micros>,
    /// When each kind and key may next start under its `key_rate`.
    pub(super) key_turns: BTreeMap<(&'static str, &'static str), Micros>,
    /// The arguments that the next run with each unique value is to have.
    pub(super) replacements: BTreeMap<Exclusive, String>,
    /// The arguments of the follow-ups that a failure or a cancel is to drop.
    pub(super) dropped: BTreeSet<String>,
    pub(super) jobs_sent_back: u64,
    pub(super) last_rated_start: Option<Millis>,
    pub(super) last_clock_step: Option<Millis>,
}

impl Promises {
    pub(super) fn job(&mut self, id: JobId) -> &mut Job {
        self.jobs.entry(id).or_default()
    }

    pub(super) fn clock_has_stepped_since(&self, time: Millis) -> bool {
        self.last_clock_step >= Some(time)
    }

    pub(super) fn owe(&mut self, args: &str, plan: &Plan) {
        self.owed.push(Owed {
            args: args.to_owned(),
            value: plan.value(),
            claims_before: self.claims,
        });
    }

    /// A run with these arguments or this unique value has started from this claim, or has been cancelled.
    pub(super) fn discharge(&mut self, args: &str, plan: &Plan, claim_number: u64) {
        let is_for_it =
            |owed: &Owed| owed.args == args || (owed.value.is_some() && owed.value == plan.value());
        self.owed.retain(|owed| !(is_for_it(owed) && claim_number > owed.claims_before));
    }

    pub(super) fn hold_end(&self, plan: &Plan) -> Micros {
        plan.key.and_then(|key| self.holds.get(&(plan.kind, key))).copied().unwrap_or(0)
    }

    pub(super) fn key_turn(&self, plan: &Plan) -> Micros {
        plan.key.and_then(|key| self.key_turns.get(&(plan.kind, key))).copied().unwrap_or(0)
    }

    /// The job's position. Of two ordered jobs with one kind and key, the one with the lower
    /// position goes first.
    pub(super) fn turn_in_order(&self, id: JobId) -> (JobId, u64) {
        self.jobs.get(&id).and_then(|job| job.sent_back).unwrap_or((id, 0))
    }

    pub(super) fn check_claim(&mut self, claim: &Claim, plan: &Plan, now: Millis) -> Verdict {
        self.claims += 1;
        let earlier = if plan.kind == "rated" { self.last_rated_start.replace(now) } else { None };
        // A start may come up to 20 ms early, to make up for the previous one being late.
        let is_too_soon =
            earlier.is_some_and(|it| now - it + 20 < INTERVAL && !self.clock_has_stepped_since(it));
        // What had come due stays due when the clock steps back.
        let time =
            if self.last_clock_step.is_some() { Micros::MAX } else { claim.batch.claimed_at };
        let (is_held, is_paused, number) =
            (time < self.hold_end(plan), self.paused.contains(plan.kind), self.claims);
        let is_before_keys_turn = time < self.key_turn(plan);
        if let Some(key) = plan.key.filter(|_| plan.options.has_key_rate) {
            self.key_turns
                .insert((plan.kind, key), claim.batch.claimed_at + INTERVAL.cast_signed() * 1000);
        }
        let replacement = plan
            .value()
            .filter(|_| !claim.entry.undecodable)
            .and_then(|it| self.replacements.remove(&it));
        let job = self.job(claim.id);
        job.claim_number = number;
        let has_changed = job.args.replace(claim.args.clone()).is_some_and(|it| it != claim.args);
        if has_changed {
            (job.tries, job.endings, job.not_before, job.checkpoint) = (0, 0, 0, None);
        }
        let complaints = [
            (is_too_soon, "started, and the rate was broken"),
            (is_before_keys_turn, "started, and its key's rate was broken"),
            (replacement.is_some_and(|it| it != claim.args), "was not replaced"),
            (has_changed && !plan.replaces, "has the arguments of a push that does not replace"),
            (is_held, "started under a hold"),
            (is_paused, "started while its kind was paused"),
            (time < job.not_before, "started before it was due"),
            (job.is_cancelled, "started after its cancel"),
            (claim.checkpoint != job.checkpoint, "lost its checkpoint"),
            (claim.tries != job.tries + 1, "has used tries that were not its own fault"),
        ];
        match complaints.into_iter().find(|(is_broken, _)| *is_broken) {
            Some((_, complaint)) => Err(format!("at {now} job {} {complaint}", claim.id)),
            None => Ok(()),
        }
    }
}
