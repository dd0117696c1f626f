//! The overview: how many jobs there are, why they fail, and how each kind is doing.

use axum::Extension;
use axum::extract::State as Shared;
use maud::{Markup, html};

use super::layout::{Frame, Page, REFRESH, Visit};
use super::parts::{capital, counted, empty, line, number, time};
use super::{chart, errors, forms};
use crate::__operator::roughly;
use crate::dashboard::App;
use crate::dashboard::parameters::Parameters;
use crate::{ErrorGroup, KindStats, State};

const LARGEST_GROUPS: usize = 3;

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    parameters: Parameters,
) -> Page {
    let range = chart::Range::read(&parameters.check_form(&[&["range"]])?)?;
    let no_filter = Parameters::default();
    let (stats, groups, activity) = tokio::try_join!(
        app.counts.stats(),
        app.counts.errors(&no_filter),
        app.counts.activity(range.spans)
    )?;
    let content = html! {
        div.heading { h1 { "Overview" } (counted(stats.at)) }
        @if stats.value.is_empty() {
            (empty("There are no jobs yet", &html! {
                "Push one with " code { "queue.push(…)" } ", and it will show up here."
            }))
        } @else {
            (totals(&visit, &stats.value))
            (largest_groups(&visit, &groups.value))
            (chart::chart(&visit, range, &activity.value))
            (kinds(&visit, &stats.value))
        }
    };
    Ok(visit
        .page(&Frame { title: "Overview", section: "overview", refresh: Some(REFRESH) }, &content))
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

fn largest_groups(visit: &Visit, groups: &[ErrorGroup]) -> Markup {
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
                (errors::list(visit, groups, LARGEST_GROUPS, &Parameters::default(), errors::Detail::Brief))
            }
        }
    }
}

fn kinds(visit: &Visit, stats: &[KindStats]) -> Markup {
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
                tbody { @for kind in stats { (row(visit, kind)) } }
            }
        }
    }
}

fn row(visit: &Visit, stats: &KindStats) -> Markup {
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
                    (line(&it.schedule)) @if it.has_worker { ", next " (time(it.next_tick_at)) } @else { ", on no worker" }
                } }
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
                @if let Some(due) = stats.next_due_at { (time(due)) } @else { "–" }
            }
            @if visit.may_change() {
                @let verb = if stats.paused { "resume" } else { "pause" };
                td.act {
                    (forms::form(visit, verb, &of_kind, &html! {
                        button aria-label={ (capital(verb)) " " (stats.kind) } { (capital(verb)) }
                    }))
                }
            }
        }
    }
}
