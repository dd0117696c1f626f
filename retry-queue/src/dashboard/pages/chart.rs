//! The chart of the jobs that ended lately, and of those that are coming due.

use maud::{Markup, html};

use super::parts::{capital, number};
use crate::__operator::{exactly, timestamp};
use crate::dashboard::parameters::Parameters;
use crate::dashboard::problem::Result;
use crate::store::operator::survey::{SCALES, Scale, Span, Survey};
use crate::{State, time};

const HEIGHT: u64 = 1000;
const BAR: usize = 10;

/// The style of each part of a bar, and its name, from the bottom to the top.
const SERIES: [(&str, &str); 6] = [
    ("succeeded", "succeeded"),
    ("cancelled", "cancelled"),
    ("dead", "died"),
    ("overdue", "due and waiting"),
    ("retrying", "retries to come"),
    ("queued", "first tries to come"),
];

type Bar = [u64; SERIES.len()];

#[derive(Clone, Copy)]
pub(super) struct Range {
    name: &'static str,
    scale: Scale,
}

const RANGES: [Range; 3] = [
    Range { name: "1h", scale: SCALES[0] },
    Range { name: "12h", scale: SCALES[1] },
    Range { name: "6d", scale: SCALES[2] },
];

impl Range {
    pub(super) fn read(parameters: &Parameters) -> Result<Self> {
        let named = |name: &str| {
            RANGES.into_iter().find(|it| it.name == name).ok_or("expected 1h, 12h or 6d")
        };
        Ok(parameters.one("range", named)?.unwrap_or(RANGES[1]))
    }
}

fn counts(span: &Span, due: u64) -> Bar {
    let [succeeded, cancelled, dead, retrying, queued] =
        [State::Succeeded, State::Cancelled, State::Dead, State::Retrying, State::Queued]
            .map(|it| span.count(it));
    [succeeded, cancelled, dead, due, retrying, queued]
}

pub(super) fn chart(range: Range, survey: &Survey) -> Markup {
    let (scale, spans) = (range.scale, survey.spans(range.scale));
    let (length, present) = (time::between(0, scale.span), usize::from(scale.before));
    // Overdue jobs go in the bar of the present, however long ago they fell due.
    let due = survey.stats.iter().map(|kind| kind.due).sum();
    let bars: Vec<Bar> = spans
        .iter()
        .enumerate()
        .map(|(index, span)| counts(span, if index == present { due } else { 0 }))
        .collect();
    let highest = bars.iter().map(|bar| bar.iter().sum()).max().unwrap_or(0);
    let now = present * BAR + BAR / 2;
    html! {
        section #activity .card {
            div.heading {
                h2 { "Ended, and coming due" }
                nav.tabs aria-label="Range of the chart" {
                    @for Range { name, .. } in RANGES {
                        a href={ "?range=" (name) "#activity" } data-in-place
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
                    @for (index, span) in spans.iter().enumerate() { (bar(index * BAR, span, bars[index], highest)) }
                }
                div.axis { span { (range.name) " ago" } span { "now" } span { "in " (exactly(length * u32::from(scale.after()))) } }
                figcaption {
                    @for (part, (style, name)) in SERIES.into_iter().enumerate() {
                        @let total: u64 = bars.iter().map(|bar| bar[part]).sum();
                        @if total > 0 { span.badge.(style) { (capital(name)) " " (number(total)) } }
                    }
                }
            }
        }
    }
}

fn bar(left: usize, span: &Span, counts: Bar, highest: u64) -> Markup {
    let (mut top, mut parts, mut title) = (HEIGHT, Vec::new(), timestamp(span.start));
    for ((style, name), jobs) in SERIES.into_iter().zip(counts).filter(|(_, jobs)| *jobs > 0) {
        // A minimum height, so that one dead job among thousands of successes still shows.
        let height = (jobs * (HEIGHT * 9 / 10) / highest).max(HEIGHT / 60);
        top -= height;
        parts.push(html! { rect.(style) x=(left + 1) y=(top) width=(BAR - 2) height=(height) {} });
        title = format!("{title}\n{} {name}", number(jobs));
    }
    html! { g { title { (title) } @for part in parts { (part) } } }
}
