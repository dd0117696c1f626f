//! What the jobs, and the program that pushes them, do.

use std::sync::Arc;

use futures_util::FutureExt;

use super::super::rules::Verdict;
use super::World;
use crate::__private::Labels;
use crate::State;
use crate::progress::JobProgress;
use crate::store::checkpoint::SaveCheckpoint;
use crate::store::claim::{Claim, Purpose};
use crate::store::insert::{Insert, NewJob};
use crate::store::settlement::Settlement;
use crate::worker::request::Runner;

pub(super) fn new_job(kind: &str, key: Option<&str>, unique: Option<&str>) -> NewJob {
    let labels = Labels::new(key.map(str::to_owned), [], unique.map(str::to_owned));
    NewJob::new(kind.to_owned(), "{}".to_owned(), labels).unwrap()
}

impl World<'_> {
    pub(super) fn push_unique(&mut self) -> Verdict {
        let unfinished = || -> Vec<_> {
            let jobs = self.database.jobs().into_iter();
            jobs.filter(|job| job.kind == "unique" && job.state != "succeeded")
                .map(|job| job.id)
                .collect()
        };
        let before = unfinished();
        let push = Arc::new(Insert(vec![new_job("unique", None, Some("same"))]));
        let id = self.store().run(push).now_or_never().unwrap().unwrap()[0].0;
        self.rules.counts.twins += before.len() as u64;
        if unfinished() == [id] { Ok(()) } else { Err(format!("job {id} is a twin of {before:?}")) }
    }

    /// Only the process that holds a job may save for it.
    pub(super) fn save_checkpoint(&mut self, process: usize, claim: &Claim) -> Verdict {
        if claim.purpose != Purpose::Run
            || self
                .outages
                .until(self.now)
                .or(self.processes[process].cut_off.until(self.now))
                .is_some()
        {
            return Ok(());
        }
        let (id, json) = (claim.id, self.now.to_string());
        let save = Arc::new(SaveCheckpoint { id, fence: claim.fence, json: Some(json.clone()) });
        if !self.store().run(save).now_or_never().unwrap().unwrap() {
            self.rules.counts.refused_saves += 1;
            return Ok(());
        }
        self.rules.checkpoints.insert(id.0, json);
        if self.rules.holders[&id.0].process == process {
            Ok(())
        } else {
            Err(format!("job {id} was saved by a process that had lost it"))
        }
    }
}

/// Every job has tries to spare for its lapses.
pub(super) fn outcome(claim: Arc<Claim>, dies: bool) -> Settlement {
    if claim.purpose == Purpose::Run && dies {
        let mut report = Box::new(new_job("report", None, None));
        report.on_death_of = Some(claim.id);
        return Settlement { on_dead: Some(report), ..Settlement::new(claim, State::Dead) };
    }
    if claim.purpose == Purpose::Run {
        return Settlement::new(claim, State::Succeeded);
    }
    let lapses = claim.progress.as_ref().map_or(0, |progress| progress.lapses) + 1;
    // Sooner than a real job would, so that the turn of one that runs alone is tried often.
    let progress = JobProgress {
        lapses,
        alone: (claim.id.0 + i64::from(lapses)) % 2 == 0,
        ..JobProgress::default()
    };
    Settlement { progress: Some(progress.into()), ..Settlement::new(claim, State::Retrying) }
}
