//! Formats counts, times and errors for people.

use std::time::{Duration, SystemTime};

use retry_grammar::DurationText;
use thousands::Separable;

use crate::{JobRecord, State, failure};

pub fn jobs(count: u64) -> String {
    format!("{count} job{}", if count == 1 { "" } else { "s" })
}

pub fn jobs_with_commas(count: u64) -> String {
    format!("{} job{}", count.separate_with_commas(), if count == 1 { "" } else { "s" })
}

/// The most relevant time for a job in its state, with its label.
pub fn when(job: &JobRecord) -> (&'static str, SystemTime) {
    match (job.due_at, job.finished_at) {
        (Some(due_at), _) => ("due", due_at),
        (_, Some(finished_at)) => ("ended", finished_at),
        _ => ("started", job.started_at.unwrap_or(job.created_at)),
    }
}

/// The root cause of a job's latest failure or postponement.
pub fn problem(job: &JobRecord) -> Option<String> {
    if let Some(it) = job.postponement.as_ref().filter(|_| job.is_postponed()) {
        return Some(format!("postponed: {}", failure::root_cause(&it.reason, &it.causes)));
    }
    let failure = job.failures.last().filter(|_| job.state != State::Succeeded)?;
    Some(failure.root_cause().to_owned())
}

pub fn timestamp(time: SystemTime) -> String {
    format!("{:.0}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

pub fn relative(time: SystemTime) -> String {
    relative_to(time, SystemTime::now())
}

pub fn relative_to(time: SystemTime, now: SystemTime) -> String {
    match time.duration_since(now) {
        Ok(ahead) => format!("in {}", roughly(ahead)),
        Err(behind) => format!("{} ago", roughly(behind.duration())),
    }
}

/// To the second under ten minutes, to the minute under a day, then to the hour.
pub fn roughly(span: Duration) -> String {
    let unit = match span.as_secs() {
        0..600 => 1,
        600..86_400 => 60,
        _ => 3600,
    };
    let rounded = span.saturating_add(Duration::from_secs(unit) / 2).as_secs() / unit * unit;
    exactly(Duration::from_secs(rounded))
}

pub fn exactly(span: Duration) -> String {
    u64::try_from(span.as_nanos())
        .map_or_else(|_| "over 584 years".to_owned(), |nanos| DurationText(nanos).to_string())
}
