//! A relaunch, a cancel or a purge as an operator asks for it: guarded by a count or a version, and explained.

use super::report::{Audience, Note, Report};
use super::rules::{past_tense, verb, why_job_is_skipped};
use super::store::{inspect, paused_kinds};
use super::text::jobs;
use crate::counted::Counted;
use crate::store::operator::counts::{ReadCount, SaveCount};
use crate::{Change, Error, ErrorKind, Filter, JobId, JobRecord, Queue, Relaunch, State, bulk};

pub struct ChangeRequest {
    pub change: Change,
    pub filter: Filter,
    pub mode: Mode,
    /// The jobs that were named by id, which must exist. For each that is left unchanged, the
    /// report says why.
    pub named: Vec<JobId>,
    /// The version that the one named job must have.
    pub version: Option<i64>,
    pub audience: Audience,
}

#[derive(PartialEq, Eq)]
pub enum Mode {
    /// Changes the jobs that match. With the token of a dry run, only those that it counted.
    Change { counted: Option<String> },
    /// Counts them, and stores the count under a token.
    DryRun,
    /// Counts them and stores nothing, for a user who may only read.
    Count,
}

impl ChangeRequest {
    /// `should_stop` is called between batches, with the number of jobs changed so far. An error
    /// says how many jobs were changed before it.
    pub async fn run(
        self,
        queue: &Queue,
        should_stop: impl Fn(u64) -> bool,
    ) -> Result<Report, Error> {
        let mut report =
            Report::new(self.change.clone(), !matches!(self.mode, Mode::Change { .. }));
        report.audience = self.audience;
        let Err(error) = self.fill(queue, &mut report, should_stop).await else {
            return Ok(report);
        };
        let (done, count) = (past_tense(&self.change), report.changed.count);
        Err(match (error.kind(), count) {
            (ErrorKind::NotFound(_), _) => error,
            _ if report.is_dry_run => error,
            (ErrorKind::OutcomeUnknown, 0) => {
                error.context(format_args!("it is not known whether any job was {done}"))
            }
            (ErrorKind::OutcomeUnknown, _) => error.context(format_args!(
                "{} {done}, and it is not known whether more were",
                jobs(count)
            )),
            (_, 0) => error.context(format_args!("no job was {done}")),
            _ => error.context(format_args!("only {} {done}", jobs(count))),
        })
    }

    /// Whatever can fail comes before the change, so that a change which was made is never reported as failed.
    async fn fill(
        &self,
        queue: &Queue,
        report: &mut Report,
        should_stop: impl Fn(u64) -> bool,
    ) -> Result<(), Error> {
        let Self { change, filter, .. } = self;
        let mut named = Vec::new();
        for id in &self.named {
            named.push(inspect(queue, *id).await?);
        }
        let counted = self.counted(queue, &named).await?;
        report.notes = named.iter().filter_map(|job| self.why_left(job)).collect();
        if report.notes.iter().any(|note| matches!(note, Note::HasChanged(..))) {
            return Ok(());
        }
        let is_explained = !report.notes.is_empty();
        let mut paused = Vec::new();
        if matches!(change, Change::Relaunch(_)) {
            report.notes.extend(self.caveat(queue).await?);
            paused = paused_kinds(queue).await?;
        }

        if report.is_dry_run {
            report.changed = bulk::preview(queue.bulk_target(), change, filter).await?;
        } else {
            let applied =
                bulk::apply(queue.bulk_target(), change, filter, counted.as_ref(), should_stop)
                    .await;
            report.changed = applied.changed;
            report.is_complete = applied.is_complete?;
            if self.version.is_some() {
                // Nothing was counted, and a note says why the job was left.
                report.changed.stale = 0;
            }
        }

        if let ([job], 0, false) = (&named[..], report.changed.count, is_explained) {
            let reason = match report.changed.skipped {
                0 if filter.limit == Some(0) => "the limit is 0",
                0 => "it has just changed, or it does not match",
                _ => "an unfinished job has the same unique value",
            };
            report.notes.push(Note::Left(job.id, job.state, reason));
        }
        paused.retain(|kind| report.changed.kinds.contains_key(kind));
        report.notes.extend(paused.into_iter().map(Note::Paused));
        if let (Mode::DryRun, Some(counted)) = (&self.mode, report.changed.counted.clone()) {
            // A read-only database role cannot save the count, but still gets to see it.
            match queue.store().run(SaveCount { change: verb(change), counted }).await {
                Ok(token) => report.counted = Some(token),
                Err(error) => report.notes.push(Note::CountNotKept(error)),
            }
        }
        Ok(())
    }

    async fn counted(&self, queue: &Queue, named: &[JobRecord]) -> Result<Option<Counted>, Error> {
        let refuse = |why: String| Err(Error::new(ErrorKind::InvalidJob, why));
        let Mode::Change { counted } = &self.mode else { return Ok(None) };
        let token =
            match (counted, self.version, named) {
                (None, None, _) => return Ok(None),
                (None, Some(version), [job]) => {
                    return Ok(Some(Counted::new(vec![(job.id, Some(version))])));
                }
                (Some(token), None, _) => token.trim().to_lowercase(),
                _ => return refuse(
                    "`version` is for one job that is named by its id, and not beside `counted`"
                        .into(),
                ),
            };
        let is_token = token.bytes().all(|byte| byte.is_ascii_hexdigit());
        let found = if is_token { queue.store().run(ReadCount(token)).await? } else { None };
        match found {
            Some((change, counted)) if change == verb(&self.change) => Ok(Some(counted)),
            Some((change, _)) => {
                refuse(format!("those jobs were counted for a {change}; count again"))
            }
            None => refuse(
                "this store has no such count, which lasts a day at most; count again".into(),
            ),
        }
    }

    fn why_left(&self, job: &JobRecord) -> Option<Note> {
        if self.version.is_some() && self.version != job.version {
            return Some(Note::HasChanged(job.id, job.state));
        }
        match (&self.change, job.state) {
            (Change::Relaunch(_), State::Succeeded) if self.filter.states.is_empty() => {
                Some(Note::HasSucceeded(job.id))
            }
            _ => why_job_is_skipped(&self.change, job)
                .map(|reason| Note::Left(job.id, job.state, reason)),
        }
    }

    /// What someone who relaunches these jobs may not expect.
    async fn caveat(&self, queue: &Queue) -> Result<Option<Note>, Error> {
        let filter = &self.filter;
        if filter.states.contains(&State::Succeeded) {
            return Ok(Some(Note::FollowUpsAgain));
        }
        if !filter.is_about_errors() || !filter.states.is_empty() || filter.ids.is_some() {
            return Ok(None);
        }
        let retrying = Filter { limit: None, ..filter.clone() }.state(State::Retrying);
        let left =
            bulk::preview(queue.bulk_target(), &Relaunch::new().into(), &retrying).await?.count;
        Ok((left > 0).then_some(Note::RetryingLeft(left)))
    }
}
