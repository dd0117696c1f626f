//! The checks that read the whole store: progress, the counts, the ticks and the reports of deaths.

use std::collections::BTreeSet;

use super::super::Verdict;
use super::super::draw::{HORIZON, INTERVAL, LEASE, Millis, PERIOD};
use super::{Event, Sabotage, World};
use crate::store::operator::stats::Count;
use crate::store::simulated::Raw;
use crate::{JobRecord, State, time};

/// A job that must run alone takes a worker out for a lease, and a poll takes half of one.
const PROGRESS_WITHIN: Millis = 2 * LEASE;
const LAST_MOMENT: Millis = 150 * LEASE;

impl World<'_> {
    /// Ends the run once every job has.
    pub(super) fn audit(&mut self) -> Verdict {
        if self.is(Sabotage::DeleteEntries) {
            self.ask(Raw("DELETE FROM retry_waiting".to_owned(), None));
        }
        let jobs = self.records();
        self.check_counts(&jobs)?;
        jobs.iter().try_for_each(|job| self.check_progress(job, &jobs))?;
        self.at(self.now + LEASE, Event::Audit);
        match jobs.iter().find(|job| !job.state.is_finished() && job.kind != "tick") {
            Some(job) if self.now >= LAST_MOMENT => Err(format!("{job:?} never ended")),
            None if self.now > HORIZON => self.check_end(&jobs),
            _ => Ok(()),
        }
    }

    fn check_counts(&self, jobs: &[JobRecord]) -> Verdict {
        for it in self.ask(Count) {
            let count = |state| {
                jobs.iter().filter(|job| job.kind == it.kind && job.state == state).count() as u64
            };
            let counted = [it.queued, it.running, it.retrying, it.succeeded, it.dead, it.cancelled];
            if !State::ALL.iter().copied().map(count).eq(counted) {
                return Err(format!("the counts differ from the jobs: {it:?}, {jobs:?}"));
            }
        }
        Ok(())
    }

    /// A due job that nothing of its own holds back starts within a bound, if a worker has room for it.
    fn check_progress(&self, job: &JobRecord, all: &[JobRecord]) -> Verdict {
        let (Some(due_at), plan) = (job.due_at, self.plan(job.args.as_str())) else {
            return Ok(());
        };
        let shares_a_lock = |other: &JobRecord| {
            self.plan(other.args.as_str())
                .exclusives()
                .any(|held| plan.exclusives().any(|needed| needed == held))
        };
        if self.promises.paused.contains(plan.kind)
            || self.is_behind_another(job, all)
            || all.iter().any(|it| it.state == State::Running && shares_a_lock(it))
        {
            return Ok(());
        }
        let workers = self.slots.iter().map(|process| &self.processes[*process]);
        let workers = workers.filter(|it| {
            it.machine.is_some()
                && self.draw.unknown_kinds[it.slot] != Some(plan.kind)
                && self.places_left(it.slot, plan.kind, all).is_none_or(|left| left > 0)
        });
        let Some(has_room) = workers.filter_map(|process| process.has_room_since).min() else {
            return Ok(());
        };

        let may_start_at = time::from_system(due_at).max(self.promises.hold_end(&plan));
        // One worker has half the rate.
        let may_start_at =
            may_start_at.max(self.promises.key_turn(&plan) + INTERVAL.cast_signed() * 1000);
        let overdue_by =
            Millis::try_from(time::between(may_start_at, self.began().now).as_millis()).unwrap();
        let rate = self
            .promises
            .last_rated_start
            .filter(|_| plan.kind == "rated")
            .map(|it| it + 2 * INTERVAL);
        let place = plan.options.concurrency.map(|_| (plan.kind, ""));
        let locks =
            plan.exclusives().chain(place).filter_map(|lock| self.last_freed.get(&lock).copied());
        let own = locks.chain(rate).chain(self.last_change.get(&job.id).copied());
        let free_since = own.fold(
            has_room.max(self.last_disturbance).max(self.now.saturating_sub(overdue_by)),
            Millis::max,
        );
        if self.now > free_since + PROGRESS_WITHIN {
            return Err(format!(
                "at {} {job:?} has been free to start since {free_since}",
                self.now
            ));
        }
        Ok(())
    }

    fn check_end(&mut self, jobs: &[JobRecord]) -> Verdict {
        self.is_over = true;
        if let Some(owed) =
            self.promises.owed.iter().find(|owed| self.plan(&owed.args).kind != "tick")
        {
            return Err(format!("{owed:?} was never run"));
        }
        let (mut ticks, mut reports) = (BTreeSet::new(), BTreeSet::new());
        for job in jobs {
            let tick = time::from_system(job.created_at) / 1000 / PERIOD.cast_signed();
            // A clock that steps back by two ticks repeats them.
            if job.kind == "tick" && !ticks.insert(tick) && self.steps_back < 2 {
                return Err(format!("a tick made two jobs: {jobs:?}"));
            }
            if self.promises.dropped.contains(job.args.as_str()) {
                return Err(format!(
                    "the follow-up of a try that did not succeed was pushed: {job:?}"
                ));
            }
            if job.on_death_of.is_some() && !reports.insert(job.args.as_str()) {
                return Err(format!("a job was reported dead twice: {job:?}"));
            }
        }
        *self.counts.entry("ticks").or_default() += ticks.len() as u64;
        if self.pushed.iter().any(|id| {
            self.ask(crate::store::operator::list::List((*id).into())).iter().any(|it| it.id != *id)
        }) {
            self.count("merges");
        }
        Ok(())
    }
}
