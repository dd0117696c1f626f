//! What holds a job or a kind up, in words.

use std::time::{Duration, SystemTime};

use super::report::Audience;
use super::text::{relative, roughly, timestamp};
use crate::hold::Hold;
use crate::{JobRecord, KindStats, LongestWaits};

/// For a job from [`inspect`](super::inspect).
pub fn holds_of(job: &JobRecord) -> &[Hold] {
    &job.held_by
}

/// For a job from [`inspect`](super::inspect).
pub fn version_of(job: &JobRecord) -> Option<i64> {
    job.version
}

/// Completes "It is held by…".
pub fn describe_hold(hold: &Hold) -> String {
    let moment = |time: &SystemTime| format!("{} ({})", timestamp(*time), relative(*time));
    match hold {
        Hold::Pause => "the pause of its kind, until that is resumed".to_owned(),
        Hold::Decoder => "its arguments, until a worker can decode them".to_owned(),
        Hold::Order { job } => format!("its order, until job {job} and any between have ended"),
        Hold::Key { job } => format!("its key, until running job {job} lets go of it"),
        Hold::Unique { job } => format!("its unique value, until running job {job} lets go of it"),
        Hold::SlowDown { until } => format!("a server's \"slow down\", until {}", moment(until)),
        Hold::KeyRate { until } => format!("the rate of its key, until {}", moment(until)),
        Hold::Rate { next_start } => {
            format!("the rate of its kind, whose next start is at {}", moment(next_start))
        }
        Hold::LapsedLease => {
            "a lease that has lapsed, until its worker is back or another takes it over".to_owned()
        }
        Hold::Concurrency => "the concurrency of its kind, until one of those jobs ends".to_owned(),
    }
}

/// A remark on each way in which the kind's jobs have been held up for at least this long.
pub fn stalls(stats: &KindStats, at_least: Duration, audience: Audience) -> Vec<String> {
    let LongestWaits { key, rate, limit, decoder } = stats.waits;
    let is_long = |age: &Duration| *age >= at_least;
    let (due, mut remarks) = (audience.jobs(stats.due), Vec::new());
    if is_long(&stats.lag) {
        remarks.push(format!("{due} due; one has waited {} for a worker", roughly(stats.lag)));
    }
    for (age, what) in [
        (key, "its key or unique value"),
        (rate, "a rate"),
        (limit, "a place under `concurrency`"),
        (decoder, "a worker that can decode it"),
    ] {
        remarks
            .extend(is_long(&age).then(|| format!("a job has waited {} for {what}", roughly(age))));
    }
    if is_long(&stats.runtime) {
        remarks.push(format!("a job has been running for {}", roughly(stats.runtime)));
    }
    remarks
}
