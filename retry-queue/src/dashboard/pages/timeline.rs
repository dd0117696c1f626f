//! A job's tries, and who did what to it, latest first.

use std::time::SystemTime;

use maud::{Markup, html};

use super::parts::{capital, line, stored, time_in_full};
use crate::__operator::users_frames;
use crate::{ActionKind, Failure, JobRecord, State, time};

struct Event {
    at: SystemTime,
    /// The state whose colour it has.
    colour: State,
    heading: Markup,
    body: Markup,
}

pub(super) fn timeline(job: &JobRecord) -> Markup {
    let mut events = events(job);
    // Stable, so that events of one instant stay in the order of a job's life.
    events.sort_by_key(|event| event.at);
    html! {
        section #timeline .card {
            div.heading { h2 { "Timeline" } }
            ol {
                @for (index, Event { at, colour, heading, body }) in events.iter().enumerate().rev() {
                    li.(colour) id={ "event-" (index) "-" (time::from_system(*at)) } {
                        div.event { h3 { (heading) } span.quiet { (time_in_full(*at)) } }
                        (body)
                    }
                }
            }
        }
    }
}

fn events(job: &JobRecord) -> Vec<Event> {
    let event = |at, colour, heading| Event { at, colour, heading, body: Markup::default() };
    let mut events = Vec::new();
    if !job.actions.iter().any(|action| action.kind == ActionKind::Pushed) {
        events.push(event(job.created_at, State::Queued, html! { "Pushed" }));
    }
    let ending = |state, tries: u32, reason: Option<&str>| match state {
        State::Dead => html! { "Died" @if let Some(reason) = reason { ": " (line(reason)) } },
        State::Succeeded => html! { "Try " (tries) " succeeded" },
        _ => html! { "Ended as cancelled" },
    };
    for action in &job.actions {
        let heading = html! { (capital(&action.kind.to_string())) " by " (line(&action.by)) };
        events.push(event(action.at, State::Queued, heading));
    }
    for (age, failure) in job.failures.iter().rev().enumerate().rev() {
        let heading = html! { "Try " (failure.attempt) " failed" };
        events.push(Event {
            body: details(failure, age == 0),
            ..event(failure.at, State::Retrying, heading)
        });
    }
    for it in &job.earlier_endings {
        events.push(event(it.at, it.state, ending(it.state, it.tries, it.reason.as_deref())));
    }
    if let Some(it) = &job.postponement {
        let heading = html! { "Postponed" @if it.count > 1 { ", " (it.count) " times so far" } };
        events.push(Event {
            body: chain(&it.reason, &it.causes),
            ..event(it.at, State::Queued, heading)
        });
    }
    let latest = match (job.state, job.started_at, job.finished_at) {
        (State::Running, Some(at), _) => Some((at, html! { "Try " (job.tries) " began" })),
        (state, _, Some(at)) => Some((at, ending(state, job.tries, job.death_reason.as_deref()))),
        (_, Some(at), _) if !job.log.is_empty() => Some((at, html! { "The latest try began" })),
        _ => None,
    };
    let log = || lines("Log", &job.log.join("\n"), true);
    events
        .extend(latest.map(|(at, heading)| Event { body: log(), ..event(at, job.state, heading) }));
    events
}

fn details(failure: &Failure, is_latest: bool) -> Markup {
    let facts = [&failure.error_type, &failure.location].into_iter().flatten().cloned();
    let facts = facts.chain([failure.classes.join(", "), failure.worker.clone()]);
    html! {
        (chain(&failure.error, &failure.causes))
        p.facts { @for fact in facts.filter(|fact| !fact.is_empty()) { span { (line(&fact)) } } }
        (lines("Log", &failure.log.join("\n"), is_latest))
        (lines("Backtrace", &users_frames(failure.backtrace.as_deref().unwrap_or_default()), is_latest))
    }
}

fn chain(error: &str, causes: &[String]) -> Markup {
    html! {
        p.error { (stored(error)) }
        @for cause in causes { p.error { span.quiet { "caused by " } (stored(cause)) } }
    }
}

fn lines(name: &str, text: &str, is_open: bool) -> Markup {
    html! { @if !text.is_empty() { details open[is_open] { summary { (name) } pre tabindex="0" { (stored(text)) } } } }
}
