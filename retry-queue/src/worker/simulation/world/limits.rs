//! The checks of who goes next: priority, `concurrency` and `ordered`.

use super::super::Verdict;
use super::World;
use crate::store::leases::Claim;
use crate::{JobRecord, State, time};

impl World<'_> {
    /// The last worker stands for another version of the program, whose limit is one higher.
    pub(super) fn concurrency(&self, slot: usize, kind: &str) -> Option<u32> {
        self.draw.kinds[kind].concurrency.map(|limit| limit + u32::from(slot == 2))
    }

    pub(super) fn places_left(&self, slot: usize, kind: &str, all: &[JobRecord]) -> Option<i64> {
        let running = all.iter().filter(|job| job.kind == kind && job.state == State::Running);
        Some(i64::from(self.concurrency(slot, kind)?) - i64::try_from(running.count()).unwrap())
    }

    pub(super) fn is_behind_another(&self, job: &JobRecord, all: &[JobRecord]) -> bool {
        let is_ahead = |other: &JobRecord| {
            (&other.kind, &other.key) == (&job.kind, &job.key)
                && !other.state.is_finished()
                && self.promises.turn_in_order(other.id) < self.promises.turn_in_order(job.id)
        };
        self.plan(job.args.as_str()).options.is_ordered && all.iter().any(is_ahead)
    }

    /// `all` are the jobs just after the claim.
    pub(super) fn check_limits(
        &mut self,
        claim: &Claim,
        slot: usize,
        all: &[JobRecord],
    ) -> Verdict {
        let (job, plan) =
            (all.iter().find(|job| job.id == claim.id).unwrap(), self.plan(&claim.args));
        // A duplicate may have raised the priority, and a job that runs alone has had its turn kept for it.
        let priority = if plan.unique.is_some() { job.priority } else { plan.priority };
        let is_more_urgent = |other: &JobRecord| {
            self.plan(other.args.as_str()).priority > priority && self.is_free_to_start(other, slot)
        };
        let places_left = self.places_left(slot, plan.kind, all);
        let complaints = [
            (places_left.is_some_and(|left| left < 0), "started past its kind's concurrency"),
            (self.is_behind_another(job, all), "started out of order"),
            (!claim.entry.alone && all.iter().any(is_more_urgent), "passed a more urgent job"),
        ];
        let paths = [
            (places_left == Some(0), "full kinds"),
            (
                all.iter().any(|it| it.key == job.key && self.is_behind_another(it, all)),
                "jobs behind another",
            ),
            (plan.options.has_key_rate, "key rates"),
        ];
        paths.into_iter().filter(|(is_taken, _)| *is_taken).for_each(|(_, path)| self.count(path));
        match complaints.into_iter().find(|(is_broken, _)| *is_broken) {
            Some((_, complaint)) => {
                Err(format!("at {} job {} {complaint}: {all:?}", self.now, job.id))
            }
            None => Ok(()),
        }
    }

    /// Whether it is due, and has no option that could hold it back from this worker.
    fn is_free_to_start(&self, job: &JobRecord, slot: usize) -> bool {
        let plan = self.plan(job.args.as_str());
        job.due_at.is_some_and(|due_at| time::from_system(due_at) <= self.began().now)
            && job.progress.as_ref().is_none_or(|progress| !progress.alone)
            && plan.exclusives().next().is_none()
            && plan.kind != "rated"
            && plan.options.concurrency.is_none()
            && !self.promises.paused.contains(plan.kind)
            && self.draw.unknown_kinds[slot] != Some(plan.kind)
    }
}
