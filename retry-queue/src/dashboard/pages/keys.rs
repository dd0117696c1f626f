//! The keys whose jobs are held back or failing.

use std::time::SystemTime;

use axum::Extension;
use axum::extract::State;
use maud::{Markup, html};

use super::layout::{Frame, Page, Visit};
use super::parts::{as_of, empty, line, number, time_from};
use crate::__operator::{KeyStats, describe_hold};
use crate::dashboard::App;
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection;
use crate::hold::Hold;

pub(super) async fn page(
    State(app): State<App>,
    Extension(visit): Extension<Visit>,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[&["key", "limit"]])?;
    let (keys, size) = (app.counts.keys(&parameters).await?, selection::page_size(&parameters)?);
    let content = html! {
        div.heading { h1 { "Keys" } (as_of("Counted", keys.age)) }
        form #filters .card role="search" autocomplete="off" action=(visit.url("keys")) {
            div.fields {
                label { "Key" input name="key" value=[parameters.all("key").next()] placeholder="any" autocapitalize="off" spellcheck="false"; }
                div.buttons { button { "Filter" } @if parameters.has("key") { a href=(visit.url("keys")) { "Clear" } } }
            }
        }
        @if keys.value.is_empty() {
            (empty(if parameters.has("key") { "This key is neither held nor failing" } else { "No key is held or failing" }, &html! {
                "A key is listed while due jobs wait for it, or while jobs that have it are dead or failing."
            }))
        } @else {
            section #keys .card {
                table {
                    thead { tr { th { "Key" } th.count { "Dead" } th.count { "Failing" } th.count { "Held" } th { "Held by" } } }
                    tbody { @for key in &keys.value { (row(&visit, key, keys.age.at)) } }
                }
                @if keys.value.len() >= size as usize {
                    p.footer.quiet { "These are the longest held and the most failing. Use the filter to see another." }
                }
            }
        }
    };
    Ok(visit.page(
        &Frame { title: "Keys", section: "keys", refresh: Some(keys.age.refresh()) },
        &content,
    ))
}

fn row(visit: &Visit, key: &KeyStats, counted_at: SystemTime) -> Markup {
    let filter = Parameters::default().with("kind", &key.kind).with("key", &key.key);
    let counts = [
        ("Dead", key.dead, format!("errors{}", filter.with("state", "dead"))),
        ("Failing", key.failing, format!("errors{filter}")),
        ("Held", key.held, format!("jobs{}", filter.with("state", "queued,retrying"))),
    ];
    html! {
        tr id={ "key" (filter) } {
            th scope="row" { a href=(visit.url(format_args!("jobs{filter}"))) { (line(&key.key)) } small { (line(&key.kind)) } }
            @for (label, count, path) in counts {
                td.count.none[count == 0] data-label=(label) {
                    @if count == 0 { "0" } @else { a href=(visit.url(path)) { (number(count)) } }
                }
            }
            td.holds data-label=[(!key.held_by.is_empty()).then_some("Held by")] {
                @for it in &key.held_by { div { (hold(visit, it)) } }
                @if let Some(since) = key.held_since { small { "The first fell due " (time_from(since, counted_at)) } }
            }
        }
    }
}

/// Describes a hold, with a link to the blocking job if there is one.
pub(super) fn hold(visit: &Visit, hold: &Hold) -> Markup {
    html! {
        @match hold {
            Hold::Order { job } | Hold::Key { job } | Hold::Unique { job } => {
                a href=(visit.url(format_args!("jobs/{job}"))) { (describe_hold(hold)) }
            }
            _ => (describe_hold(hold)),
        }
    }
}
