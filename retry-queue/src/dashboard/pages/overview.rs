//! The overview: how many jobs there are, why they fail, and how each kind is doing.

use std::time::{Duration, SystemTime};

use axum::Extension;
use axum::extract::State as Shared;
use maud::{Markup, html};

use super::layout::{Frame, Page, Visit};
use super::parts::{as_of, capital, empty, jobs, line, number, prose, time_from};
use super::{chart, errors, forms};
use crate::__operator::{Audience, roughly, stalls};
use crate::dashboard::App;
use crate::dashboard::parameters::Parameters;
use crate::{ErrorGroup, KindStats, State};

const LARGEST_GROUPS: usize = 3;
/// A stall that has lasted this long goes to the top of the page. A shorter one is only in its kind's row.
const LONG_STALL: Duration = Duration::from_secs(60);
const STALLS_AT_THE_TOP: usize = 5;

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[&["range"]])?;
    let (range, survey) = (chart::Range::read(&parameters)?, app.counts.survey().await?);
    let (stats, here) = (&survey.value.stats, format!("overview{parameters}"));
    let content = html! {
        div.heading { h1 { "Overview" } (as_of("Counted", survey.age)) }
        @if stats.is_empty() {
            (empty("There are no jobs yet", &html! {
                "Push one with " code { "queue.push(…)" } ", and it will show up here."
            }))
        } @else {
            (totals(&visit, stats))
            (held_up(&visit, stats))
            (largest_groups(&visit, &survey.value.groups, &here))
            (chart::chart(range, &survey.value))
            (kinds(&visit, stats, survey.age.at, &here))
        }
    };
    let refresh = Some(survey.age.refresh());
    Ok(visit.page(&Frame { title: "Overview", section: "overview", refresh }, &content))
}

fn held_up(visit: &Visit, stats: &[KindStats]) -> Markup {
    let mut lines = Vec::new();
    for kind in stats {
        let paused =
            (kind.paused && kind.due > 0).then(|| format!("paused, with {} due", jobs(kind.due)));
        let lapsed =
            (kind.lapsed > 0).then(|| format!("{} with a lapsed lease", jobs(kind.lapsed)));
        let unattended = kind.schedules.iter().filter(|it| !it.has_worker);
        let unattended =
            unattended.map(|it| format!("no worker has the schedule `{}`", it.schedule));
        let remarks = paused.into_iter().chain(stalls(kind, LONG_STALL, Audience::Page));
        lines.extend(remarks.chain(lapsed).chain(unattended).map(|remark| (kind, remark)));
    }
    // The kinds with the most overdue jobs go first, as they are the likeliest to need someone.
    lines.sort_by_key(|(kind, _)| std::cmp::Reverse(kind.due));
    html! {
        @if !lines.is_empty() {
            section #held-up .card {
                div.heading {
                    h2 { "Held up" }
                    span {
                        @if stats.iter().any(|kind| !kind.waits.key.is_zero()) { a href=(visit.url("keys")) { "Which keys" } " " }
                        @if lines.len() > STALLS_AT_THE_TOP { a href="#kinds" { (lines.len() - STALLS_AT_THE_TOP) " more" } }
                    }
                }
                ol {
                    @for (kind, remark) in lines.iter().take(STALLS_AT_THE_TOP) {
                        @let filter = Parameters::default().with("kind", &kind.kind);
                        li { a href=(visit.url(format_args!("jobs{filter}"))) { (line(&kind.kind)) } ": " (prose(remark)) }
                    }
                }
            }
        }
    }
}

fn totals(visit: &Visit, stats: &[KindStats]) -> Markup {
    html! {
        nav #totals aria-label="Jobs by state" {
            @for &state in State::ALL {
                @let count: u64 = stats.iter().map(|kind| kind.count(state)).sum();
                a.card.(state).none[count == 0] href=(visit.url(format_args!("jobs?state={state}"))) {
                    span.badge.(state) { (capital(state.as_str())) }
                    strong { (number(count)) }
                }
            }
        }
    }
}

fn largest_groups(visit: &Visit, groups: &[ErrorGroup], here: &str) -> Markup {
    html! {
        @if !groups.is_empty() {
            section #failing .card {
                div.heading {
                    h2 { "Why jobs are failing" }
                    a href=(visit.url("errors")) {
                        @if groups.len() > LARGEST_GROUPS { "All " (number(groups.len() as u64)) " causes" }
                        @else { "Details" }
                    }
                }
                (errors::list(visit, groups, LARGEST_GROUPS, &Parameters::default(), errors::Detail::Brief, here))
            }
        }
    }
}

fn kinds(visit: &Visit, stats: &[KindStats], counted_at: SystemTime, here: &str) -> Markup {
    html! {
        section #kinds .card {
            div.heading { h2 { "Kinds" } }
            table {
                thead {
                    tr {
                        th { "Kind" }
                        @for state in State::ALL { th.count { (capital(state.as_str())) } }
                        th.count title="The age of the oldest job that could run" { "Lag" }
                        th { "Next due" }
                        @if visit.may_change() { th { span.unseen { "Pause or resume" } } }
                    }
                }
                tbody { @for kind in stats { (row(visit, kind, counted_at, here)) } }
            }
        }
    }
}

fn row(visit: &Visit, stats: &KindStats, counted_at: SystemTime, here: &str) -> Markup {
    let of_kind = Parameters::default().with("kind", &stats.kind);
    let jobs = |parameters: &Parameters| visit.url(format_args!("jobs{parameters}"));
    let is_lagging = stats.lag.as_secs() > 0;
    html! {
        tr id={ "kind" (of_kind) } {
            th scope="row" {
                a href=(jobs(&of_kind)) { (line(&stats.kind)) }
                @if stats.paused { " " span.flag { "paused" } }
                @if stats.lapsed > 0 { " " span.flag { (number(stats.lapsed)) " with a lapsed lease" } }
                @for it in &stats.schedules { small {
                    (line(&it.schedule)) @if it.has_worker { ", next " (time_from(it.next_tick_at, counted_at)) } @else { " " span.flag { "on no worker" } }
                } }
                // Leave out the lag, which has a column of its own.
                @for remark in stalls(&KindStats { lag: Duration::ZERO, ..stats.clone() }, Duration::from_secs(1), Audience::Page) {
                    small { (prose(&remark)) }
                }
            }
            @for &state in State::ALL {
                td.count.(state).none[stats.count(state) == 0] data-label=(capital(state.as_str())) {
                    @match stats.count(state) {
                        0 => "0",
                        count => a href=(jobs(&of_kind.with("state", state))) { (number(count)) },
                    }
                }
            }
            td.count.none[!is_lagging] data-label="Lag" { @if is_lagging { (roughly(stats.lag)) } @else { "–" } }
            td.none[stats.next_due_at.is_none()] data-label="Next due" {
                @if let Some(due) = stats.next_due_at { (time_from(due, counted_at)) } @else { "–" }
            }
            @if visit.may_change() {
                @let verb = if stats.paused { "resume" } else { "pause" };
                td.act {
                    (forms::form(visit, verb, &of_kind.with("back", here), &html! {
                        button aria-label={ (capital(verb)) " " (stats.kind) } { (capital(verb)) }
                    }))
                }
            }
        }
    }
}
