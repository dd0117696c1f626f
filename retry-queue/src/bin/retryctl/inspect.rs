//! The commands that only read: `stats`, `keys`, `errors`, `list` and `show`.

use std::time::Duration;

use anyhow::{Result, ensure};
use retry_queue::__operator::{self, exactly, roughly};
use retry_queue::{Filter, JobId, JobRecord, KindStats, Queue};

use crate::output::{Output, spinner};
use crate::selection::Selection;
use crate::store::{checked, find};
use crate::{Refusal, job_view, tables};

pub async fn stats(
    queue: &Queue,
    max_lag: Option<Duration>,
    max_runtime: Option<Duration>,
    output: &mut Output,
) -> Result<()> {
    let stats = queue.stats().await?;
    let layout = output.layout();
    output.print(&stats, || tables::stats(&stats, layout))?;
    output.flush()?;
    let excess = |age: fn(&KindStats) -> Duration, limit: Option<Duration>, words: &str| {
        let (worst, limit) = stats.iter().max_by_key(|kind| age(kind)).zip(limit)?;
        let (kind, text) = (&worst.kind, roughly(age(worst)));
        (age(worst) > limit)
            .then(|| format!("`{kind}` {words} {text}, which is over {}", exactly(limit)))
    };
    let lag = excess(|kind| kind.lag, max_lag, "lags by");
    let runtime = excess(|kind| kind.runtime, max_runtime, "has a job that has been running for");
    let excesses: Vec<String> = lag.into_iter().chain(runtime).collect();
    ensure!(excesses.is_empty(), Refusal::Stall(excesses.join("; ")));
    Ok(())
}

pub async fn keys(queue: &Queue, key: Option<&str>, limit: u32, output: &mut Output) -> Result<()> {
    let (keys, layout) = (__operator::keys(queue, key, limit).await?, output.layout());
    output.print(&keys, || tables::keys(&keys, key.is_some(), layout))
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
    let job = find(queue, id).await?;
    output.print(&job, || job_view::show(&job))
}
