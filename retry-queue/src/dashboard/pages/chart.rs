//! The chart of the jobs that ended lately, and of those that are coming due.

use std::time::Duration;

use maud::{Markup, html};

use super::layout::Visit;
use super::parts::{capital, number};
use crate::__operator::{exactly, timestamp};
use crate::State;
use crate::dashboard::parameters::Parameters;
use crate::dashboard::problem::Result;
use crate::store::operator::activity::{CountActivity, Span};

const HEIGHT: u64 = 1000;
const BAR: usize = 10;

/// From the bottom of a bar to its top.
const SERIES: [(State, &str); 5] = [
    (State::Succeeded, "succeeded"),
    (State::Cancelled, "cancelled"),
    (State::Dead, "died"),
    (State::Retrying, "retries due"),
    (State::Queued, "first tries due"),
];

#[derive(Clone, Copy)]
pub(super) struct Range {
    name: &'static str,
    pub(super) spans: CountActivity,
}

/// A third as much of the future as of the past, which is where the style sheet puts "now".
const fn range(name: &'static str, minutes: u64, before: u16) -> Range {
    Range {
        name,
        spans: CountActivity { span: Duration::from_secs(minutes * 60), before, after: before / 3 },
    }
}

const RANGES: [Range; 3] = [range("1h", 1, 60), range("12h", 15, 48), range("6d", 180, 48)];

impl Range {
    pub(super) fn read(parameters: &Parameters) -> Result<Self> {
        let named = |name: &str| {
            RANGES.into_iter().find(|it| it.name == name).ok_or("expected 1h, 12h or 6d")
        };
        Ok(parameters.one("range", named)?.unwrap_or(RANGES[1]))
    }
}

fn count(span: &Span, state: State) -> u64 {
    span.jobs.iter().find(|(own, _)| *own == state).map_or(0, |(_, jobs)| *jobs)
}

pub(super) fn chart(visit: &Visit, range: Range, spans: &[Span]) -> Markup {
    let CountActivity { span: length, before, after } = range.spans;
    let highest =
        spans.iter().map(|span| span.jobs.iter().map(|(_, jobs)| jobs).sum()).max().unwrap_or(0);
    let now = usize::from(before) * BAR + BAR / 2;
    html! {
        section #activity .card {
            div.heading {
                h2 { "Ended, and coming due" }
                nav.tabs aria-label="Range of the chart" {
                    @for Range { name, .. } in RANGES {
                        a href=(visit.url(format_args!("overview?range={name}")))
                            aria-current=[(name == range.name).then_some("true")] { (name) }
                    }
                }
            }
            figure {
                p.quiet {
                    @if highest == 0 { "Nothing ended or comes due in this range." }
                    @else { "Up to " (number(highest)) " in " (exactly(length)) }
                }
                svg role="img" aria-label="Jobs over time. The totals follow."
                    viewBox={ "0 0 " (spans.len() * BAR) " " (HEIGHT) } preserveAspectRatio="none" {
                    line x1=(now) x2=(now) y1="0" y2=(HEIGHT) {}
                    @for (index, span) in spans.iter().enumerate() { (bar(index * BAR, span, highest)) }
                }
                div.axis { span { (range.name) " ago" } span { "now" } span { "in " (exactly(length * u32::from(after))) } }
                figcaption {
                    @for (state, name) in SERIES {
                        @let total: u64 = spans.iter().map(|span| count(span, state)).sum();
                        @if total > 0 { span.badge.(state) { (capital(name)) " " (number(total)) } }
                    }
                }
            }
        }
    }
}

fn bar(left: usize, span: &Span, highest: u64) -> Markup {
    let (mut top, mut parts, mut title) = (HEIGHT, Vec::new(), timestamp(span.start));
    for (state, name) in SERIES {
        let jobs @ 1.. = count(span, state) else { continue };
        // One death among thousands of successes still shows.
        let height = (jobs * (HEIGHT * 9 / 10) / highest).max(HEIGHT / 60);
        top -= height;
        parts.push(html! { rect.(state) x=(left + 1) y=(top) width=(BAR - 2) height=(height) {} });
        title = format!("{title}\n{} {name}", number(jobs));
    }
    html! { g { title { (title) } @for part in parts { (part) } } }
}
