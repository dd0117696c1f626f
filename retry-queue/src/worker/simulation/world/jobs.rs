//! What the jobs do. A job's arguments are the position of its plan, and a number that tells pushes apart.

use std::sync::Arc;
use std::time::Duration;

use super::super::Verdict;
use super::super::draw::{Ending, Plan};
use super::{Sabotage, World};
use crate::__private::Labels;
use crate::State;
use crate::progress::JobProgress;
use crate::store::jobs::checkpoint::SaveCheckpoint;
use crate::store::jobs::{NewJob, When};
use crate::store::leases::{Claim, Purpose};
use crate::store::worker::settlement::Settlement;

impl World<'_> {
    pub(super) fn plan(&self, args: &str) -> Plan {
        self.draw.plans[serde_json::from_str::<(usize, u64)>(args).unwrap().0].clone()
    }

    pub(super) fn new_job(&self, position: usize, number: u64) -> NewJob {
        let plan = &self.draw.plans[position];
        let unique = plan.unique.filter(|_| !self.is(Sabotage::ForgetUniqueValues));
        let priority = if self.is(Sabotage::ForgetPriorities) { 0 } else { plan.priority };
        let labels =
            Labels::new(plan.key.map(str::to_owned), [], unique.map(str::to_owned), priority);
        let job =
            NewJob::new(plan.kind.to_owned(), format!("[{position},{number}]"), labels).unwrap();
        let job = job.ordered(plan.options.is_ordered && !self.is(Sabotage::ForgetOrder)).unwrap();
        let replaces = plan.replaces && unique.is_some() && !self.is(Sabotage::ForgetReplacements);
        let mut job = job.replacing(replaces).unwrap();
        job.due = When::After(Duration::from_millis(plan.delay));
        job
    }

    /// The first worker cannot decode a job of the new format, until the job has been postponed
    /// twice in a row.
    pub(super) fn can_decode(&self, process: usize, claim: &Claim) -> bool {
        let attempts = claim.progress.as_ref().map_or(0, |progress| progress.postponements);
        self.processes[process].slot != 0
            || !self.plan(&claim.args).is_of_new_format
            || attempts >= 2
    }

    /// Only the process that holds a job may save for it.
    pub(super) fn save_checkpoint(&mut self, process: usize, claim: &Claim) -> Verdict {
        let is_cut_off =
            self.outages.until(self.now).or(self.processes[process].cut_off.until(self.now));
        if claim.purpose != Purpose::Run || is_cut_off.is_some() {
            return Ok(());
        }
        let (id, json) = (claim.id, Some(self.now.to_string()));
        let stored = json.clone().filter(|_| !self.is(Sabotage::ForgetCheckpoints));
        if !self.ask(SaveCheckpoint { id, version: claim.version, json: stored }) {
            self.count("refused saves");
            return Ok(());
        }
        self.promises.job(id).checkpoint = json;
        if self.holders[&id].process == process {
            Ok(())
        } else {
            Err(format!("job {id} was saved by a process that had lost it"))
        }
    }

    /// Every job has tries to spare for its lapses.
    pub(super) fn outcome(&mut self, process: usize, claim: Arc<Claim>) -> Settlement {
        let earlier = claim.progress.clone().unwrap_or_default();
        if claim.purpose != Purpose::Run {
            // Run a job alone sooner than a real worker would, so that this path is tested often.
            let progress = JobProgress {
                lapses: earlier.lapses + 1,
                alone: self.rng.bool(),
                ..JobProgress::default()
            };
            return Settlement {
                progress: Some(progress.into()),
                ..Settlement::new(claim, State::Retrying)
            };
        }
        let plan = self.plan(&claim.args);
        let postpone = |claim, wait, undecodable| {
            let postponements = earlier.postponements + 1;
            let progress = JobProgress { postponements, undecodable, ..JobProgress::default() };
            let due = When::After(Duration::from_millis(wait));
            Settlement { due, progress: Some(progress.into()), ..Settlement::hand_back(claim) }
        };
        if !self.can_decode(process, &claim) {
            return postpone(claim, 1000, true);
        }
        let number = self.rng.u64(..1 << 50);
        let follow_ups = Vec::from_iter(plan.follow_up.map(|next| self.new_job(next, number)));
        let end = match plan.endings.get(self.promises.job(claim.id).endings) {
            None => return Settlement { follow_ups, ..Settlement::new(claim, State::Succeeded) },
            Some(&Ending::Postpone(wait)) => postpone(claim, wait, false),
            Some(&Ending::Retry(wait)) => Settlement {
                due: When::After(Duration::from_millis(wait)),
                ..Settlement::new(claim, State::Retrying)
            },
            Some(&Ending::Die(report)) => {
                let number = self.rng.u64(..1 << 50);
                let mut report = Box::new(self.new_job(report, number));
                report.on_death_of = Some(claim.id);
                Settlement { on_dead: Some(report), ..Settlement::new(claim, State::Dead) }
            }
        };
        Settlement { follow_ups, key_hold: plan.slow_down.map(Duration::from_millis), ..end }
    }
}
