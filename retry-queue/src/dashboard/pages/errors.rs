//! The failing jobs, grouped by their root cause.

use axum::Extension;
use axum::extract::State;
use maud::{Markup, html};

use super::filters;
use super::layout::{Frame, Page, REFRESH, Visit};
use super::parts::{counted, empty, jobs, line, number, time};
use crate::ErrorGroup;
use crate::dashboard::App;
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection::{self, FILTERS};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Brief,
    Full,
}

pub(super) async fn page(
    State(app): State<App>,
    Extension(visit): Extension<Visit>,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[FILTERS, &["limit"]])?;
    let filter = parameters.only(FILTERS);
    let frame = Frame { title: "Errors", section: "errors", refresh: Some(REFRESH) };
    if let Some(page) = filters::refusal(&visit, &frame, &parameters) {
        return Ok(page);
    }
    let size = selection::page_size(&parameters)? as usize;
    let groups = app.counts.errors(&filter).await?;
    let total: u64 = groups.value.iter().map(|group| group.count).sum();
    let content = html! {
        div.heading { h1 { "Errors" } (counted(groups.at)) }
        (filters::form(&visit, "errors", &parameters))
        @if !groups.value.is_empty() {
            section #groups .card {
                div.heading { h2 { (jobs(total)) " failing, by root cause" } }
                (list(&visit, &groups.value, size, &filter, Detail::Full))
                @if groups.value.len() > size {
                    p.footer.quiet {
                        "These are the largest " (size) " of " (number(groups.value.len() as u64))
                        " groups. Use a filter to see others."
                    }
                }
            }
        } @else if filter.pairs().is_empty() {
            (empty("Nothing is failing", &html! {
                "Dead, retrying and postponed jobs would be grouped here. "
                a href=(visit.url("jobs")) { "See all jobs" }
            }))
        } @else {
            (empty("No failing jobs match", &html! { a href=(visit.url("errors")) { "Clear the filters" } }))
        }
    };
    Ok(visit.page(&frame, &content))
}

pub(super) fn list(
    visit: &Visit,
    groups: &[ErrorGroup],
    size: usize,
    filter: &Parameters,
    detail: Detail,
) -> Markup {
    html! {
        ol.groups {
            @for group in groups.iter().take(size) {
                @let of_group = filter.with("cause", &group.group);
                @let retrying = group.count - group.dead - group.postponed;
                li id={ "group-" (group.group) } {
                    strong.size { (number(group.count)) }
                    div.about {
                        a.cause href=(visit.url(format_args!("jobs{of_group}"))) { (line(&group.root_cause)) }
                        p.facts {
                            span.kind { (line(&group.kind)) }
                            @if group.dead > 0 { span.badge.dead { (number(group.dead)) " dead" } }
                            @if retrying > 0 && !filter.has("state") { span.badge.retrying { (number(retrying)) " retrying" } }
                            @if group.postponed > 0 { span.badge.queued { (number(group.postponed)) " postponed" } }
                            span { "last " (time(group.last_seen)) }
                            @if detail == Detail::Full {
                                span { "first " (time(group.first_seen)) }
                                code title="For retryctl's --cause" { (group.group) }
                            }
                        }
                        @if detail == Detail::Full {
                            p.example {
                                a href=(visit.url(format_args!("jobs/{}", group.example_id))) { "Job " (group.example_id) }
                                ": " (line(&group.example))
                            }
                        }
                    }
                    @if visit.may_change() && group.dead + retrying > 0 {
                        @let chosen = if group.dead > 0 || filter.has("state") { of_group } else { of_group.with("state", "retrying") };
                        a.button href=(visit.url(format_args!("jobs/relaunch{chosen}"))) { "Relaunch…" }
                    }
                }
            }
        }
    }
}
