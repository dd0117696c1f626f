//! One job in full, for `retryctl show`.

use std::iter::once;
use std::time::SystemTime;

use retry_queue::__operator::{
    describe_hold, holds_of, relative, timestamp, users_frames, version_of,
};
use retry_queue::{Failure, JobRecord, Postponement, State};

use crate::output::printable;

pub fn show(job: &JobRecord) -> String {
    let fields = [
        ("Job", Some(job.id.to_string())),
        ("Kind", Some(job.kind.clone())),
        ("State", Some(job.state.to_string())),
        ("Version", version_of(job).map(|version| version.to_string())),
        ("Died of", job.death_reason.clone()),
        ("Tries", Some(job.tries.to_string())),
        ("Arguments", Some(job.args.to_string())),
        ("Checkpoint", job.checkpoint.as_ref().map(ToString::to_string)),
        ("Key", job.key.clone()),
        ("Order", job.ordered.then(|| "after the earlier jobs of its kind and key".to_owned())),
        ("Priority", (job.priority != 0).then(|| job.priority.to_string())),
        ("Unique", job.unique.clone()),
        ("Tags", (!job.tags.is_empty()).then(|| job.tags.join(", "))),
        ("Follows", job.follows.map(|id| format!("job {id}"))),
        ("Reports", job.on_death_of.map(|id| format!("the death of job {id}"))),
        ("Pushed", Some(moment(job.created_at))),
        ("Started", job.started_at.map(moment)),
        ("Due", job.due_at.map(moment)),
        ("Ended", job.finished_at.map(moment)),
        ("Worker", job.worker.clone()),
        ("Result", (job.state == State::Succeeded).then(|| job.result.to_string())),
    ];
    let actions = job
        .actions
        .iter()
        .map(|it| ("Action", Some(format!("{} by {} at {}", it.kind, it.by, moment(it.at)))));
    let meta = job.meta.iter().map(|(name, value)| ("Metadata", Some(format!("{name}: {value}"))));
    let holds = holds_of(job).iter().map(|hold| ("Held by", Some(describe_hold(hold))));
    let endings = job.earlier_endings.iter().map(|it| {
        let reason = it.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        ("Earlier", Some(format!("{} at {}{reason}", it.state, moment(it.at))))
    });
    let fields = fields
        .into_iter()
        .chain(holds)
        .chain(meta)
        .chain(endings)
        .chain(actions)
        .filter_map(|(name, value)| Some(format!("{name:11}{}", printable(&value?))));
    let log =
        (!job.log.is_empty()).then(|| section("The latest try's log", job.log.iter().cloned()));
    let latest_first = job.failures.iter().rev().enumerate();
    let failures = latest_first.map(|(age, failure)| describe(failure, age == 0));
    fields
        .chain(job.postponement.as_ref().map(postponement))
        .chain(log)
        .chain(failures)
        .collect::<Vec<_>>()
        .join("\n")
}

fn postponement(Postponement { count, at, reason, causes, .. }: &Postponement) -> String {
    section(&format!("Postponement {count} was at {}", moment(*at)), chain(reason, causes))
}

fn describe(failure: &Failure, with_backtrace: bool) -> String {
    let Failure {
        attempt,
        at,
        worker,
        error,
        causes,
        backtrace,
        error_type,
        classes,
        location,
        log,
        ..
    } = failure;
    let backtrace = backtrace.iter().filter(|_| with_backtrace);
    let parts = chain(error, causes)
        .chain(location.iter().map(|place| format!("at: {place}")))
        .chain(error_type.iter().map(|name| format!("type: {name}")))
        .chain((!classes.is_empty()).then(|| format!("classes: {}", classes.join(", "))))
        .chain(log.iter().map(|line| format!("log: {line}")))
        .chain(backtrace.map(|frames| format!("backtrace:\n{}", users_frames(frames))));
    section(&format!("Try {attempt} failed at {} on {}", moment(*at), printable(worker)), parts)
}

fn chain(error: &str, causes: &[String]) -> impl Iterator<Item = String> {
    once(error.to_owned()).chain(causes.iter().map(|cause| format!("caused by: {cause}")))
}

fn section(heading: &str, parts: impl Iterator<Item = String>) -> String {
    let mut lines = vec![String::new(), heading.to_owned()];
    // Indented, so that no stored line can pass for one of ours.
    for part in parts {
        lines.extend(part.lines().map(|line| format!("    {}", line.replace('\t', "    "))));
    }
    lines.join("\n")
}

fn moment(time: SystemTime) -> String {
    format!("{} ({})", timestamp(time), relative(time))
}
