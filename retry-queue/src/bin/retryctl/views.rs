//! Jobs and counts as text for people.

use std::iter::once;
use std::time::{Duration, SystemTime};

use retry_grammar::DurationText;
use retry_queue::{Failure, JobId, JobRecord, KindStats, State};

use crate::output::{printable, table};

pub fn jobs(count: u64) -> String {
    format!("{count} job{}", if count == 1 { "" } else { "s" })
}

pub fn imported(ids: &[JobId], renumbered: bool) -> String {
    let count = jobs(ids.len() as u64);
    match ids {
        [only] => format!("{count} imported, with id {only}."),
        [first, .., last] if renumbered => format!("{count} imported, with ids {first} to {last}."),
        _ => format!("{count} imported."),
    }
}

pub fn stats(stats: &[KindStats]) -> String {
    if stats.is_empty() {
        return "No jobs.".to_owned();
    }
    let header =
        ["KIND", "QUEUED", "RUNNING", "RETRYING", "SUCCEEDED", "DEAD", "CANCELLED", "NEXT DUE"];
    let rows = stats.iter().map(|kind| {
        [
            kind.kind.clone(),
            kind.queued.to_string(),
            kind.running.to_string(),
            kind.retrying.to_string(),
            kind.succeeded.to_string(),
            kind.dead.to_string(),
            kind.cancelled.to_string(),
            kind.next_due_at.map(relative).unwrap_or_default(),
        ]
    });
    table(once(header.map(String::from)).chain(rows))
}

pub fn list(jobs: &[JobRecord]) -> String {
    if jobs.is_empty() {
        return "No jobs match.".to_owned();
    }
    let header = ["ID", "KIND", "STATE", "TRIES", "WHEN", "ARGUMENTS", "LAST ERROR"];
    let rows = jobs.iter().map(|job| {
        let (event, time) = match (job.due_at, job.finished_at) {
            (Some(due_at), _) => ("due", due_at),
            (_, Some(finished_at)) => ("ended", finished_at),
            _ => ("started", job.started_at.unwrap_or(job.created_at)),
        };
        let failure = job.failures.last().filter(|_| job.state != State::Succeeded);
        [
            job.id.to_string(),
            shorten(&job.kind),
            job.state.to_string(),
            job.tries.to_string(),
            format!("{event} {}", relative(time)),
            shorten(job.args.as_str()),
            failure.map(|failure| shorten(&failure.error)).unwrap_or_default(),
        ]
    });
    table(once(header.map(String::from)).chain(rows))
}

pub fn show(job: &JobRecord) -> String {
    let fields = [
        ("Job", Some(job.id.to_string())),
        ("Kind", Some(job.kind.clone())),
        ("State", Some(job.state.to_string())),
        ("Tries", Some(job.tries.to_string())),
        ("Arguments", Some(job.args.to_string())),
        ("Key", job.key.clone()),
        ("Tags", (!job.tags.is_empty()).then(|| job.tags.join(", "))),
        ("Pushed", Some(moment(job.created_at))),
        ("Started", job.started_at.map(moment)),
        ("Due", job.due_at.map(moment)),
        ("Ended", job.finished_at.map(moment)),
        ("Worker", job.worker.clone()),
        ("Result", (job.state == State::Succeeded).then(|| job.result.to_string())),
    ];
    let fields = fields
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name:11}{}", printable(&value?))));
    let latest_first = job.failures.iter().rev().enumerate();
    let failures = latest_first.flat_map(|(age, failure)| describe(failure, age == 0));
    fields.chain(failures).collect::<Vec<_>>().join("\n")
}

fn describe(failure: &Failure, with_backtrace: bool) -> Vec<String> {
    let Failure { attempt, at, worker, error, causes, backtrace, .. } = failure;
    let heading = format!("Try {attempt} failed at {} on {}", moment(*at), printable(worker));
    let causes = causes.iter().map(|cause| format!("caused by: {cause}"));
    let backtrace = backtrace.iter().filter(|_| with_backtrace);
    let parts = once(error.clone())
        .chain(causes)
        .chain(backtrace.map(|frames| format!("backtrace:\n{frames}")));
    let mut lines = vec![String::new(), heading];
    // Indented, so that no stored line can pass for one of ours.
    for part in parts {
        lines.extend(part.lines().map(|line| format!("    {}", line.replace('\t', "    "))));
    }
    lines
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(48) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn moment(time: SystemTime) -> String {
    let timestamp = jiff::Timestamp::try_from(time).unwrap_or_default();
    format!("{timestamp:.0} ({})", relative(time))
}

fn relative(time: SystemTime) -> String {
    match time.duration_since(SystemTime::now()) {
        Ok(ahead) => format!("in {}", roughly(ahead)),
        Err(behind) => format!("{} ago", roughly(behind.duration())),
    }
}

/// To the second under ten minutes, to the minute under a day, then to the hour.
fn roughly(span: Duration) -> String {
    let unit = match span.as_secs() {
        0..600 => 1,
        600..86_400 => 60,
        _ => 3600,
    };
    let rounded = (span + Duration::from_secs(unit) / 2).as_secs() / unit * unit;
    exactly(Duration::from_secs(rounded))
}

pub fn exactly(span: Duration) -> String {
    u64::try_from(span.as_nanos())
        .map_or_else(|_| "over 584 years".to_owned(), |nanos| DurationText(nanos).to_string())
}
