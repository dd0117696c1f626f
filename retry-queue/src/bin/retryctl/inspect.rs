//! The commands that only read: `stats`, `errors`, `list` and `show`.

use std::time::Duration;

use anyhow::{Result, bail};
use retry_queue::__operator::{exactly, roughly};
use retry_queue::{Filter, JobId, JobRecord, Queue};

use crate::arguments::Selection;
use crate::output::{Output, spinner};
use crate::store::{checked, find};
use crate::{Refusal, job_view, tables};

pub async fn stats(queue: &Queue, max_lag: Option<Duration>, output: &mut Output) -> Result<()> {
    let stats = queue.stats().await?;
    let layout = output.layout();
    output.print(&stats, || tables::stats(&stats, layout))?;
    output.flush()?;
    match stats.iter().max_by_key(|kind| kind.lag).zip(max_lag) {
        Some((worst, limit)) if worst.lag > limit => {
            let (kind, lag, limit) = (&worst.kind, roughly(worst.lag), exactly(limit));
            bail!(Refusal::Lag(format!("`{kind}` lags by {lag}, which is over {limit}")))
        }
        _ => Ok(()),
    }
}

pub async fn errors(
    queue: &Queue,
    selection: &Selection,
    limit: u32,
    output: &mut Output,
) -> Result<()> {
    let filter = checked(queue, selection, output).await?;
    let progress = spinner("Reading failures");
    let mut groups = queue.errors(filter).await?;
    drop(progress);
    let (left_out, layout) = (groups.split_off(groups.len().min(limit as usize)), output.layout());
    output.print(&groups, || tables::errors(&groups, layout))?;
    if !left_out.is_empty() {
        output.note(&format!("Groups left out: {}. Raise --limit to see them.", left_out.len()))?;
    }
    Ok(())
}

pub async fn list(
    queue: &Queue,
    selection: &Selection,
    limit: u32,
    before: Option<JobId>,
    output: &mut Output,
) -> Result<()> {
    let filter = checked(queue, selection, output).await?.newest_first();
    let filter = before.into_iter().fold(filter, Filter::after);
    let jobs = queue.list(filter.limit(limit.saturating_add(1))).await?;
    let mut jobs: Vec<JobRecord> = jobs.into_iter().map(JobRecord::masked).collect();
    let (is_cut, layout) = (jobs.len() > limit as usize, output.layout());
    jobs.truncate(limit as usize);
    output.print(&jobs, || tables::list(&jobs, layout))?;
    if let Some(last) = jobs.last().filter(|_| is_cut) {
        output.note(&format!("There are more: add --before {}, or raise --limit.", last.id))?;
    }
    Ok(())
}

pub async fn show(queue: &Queue, id: JobId, output: &mut Output) -> Result<()> {
    let job = find(queue, id).await?.masked();
    output.print(&job, || job_view::show(&job))
}
