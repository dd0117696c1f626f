//! The failing jobs, grouped by their root cause.

use axum::Extension;
use axum::extract::State as Shared;
use maud::{Markup, html};

use super::filters;
use super::layout::{Frame, Page, Visit};
use super::parts::{as_of, empty, jobs, line, number, time};
use crate::__operator::why_state_is_skipped;
use crate::dashboard::App;
use crate::dashboard::changes::Verb;
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection::{self, FILTERS};
use crate::{ErrorGroup, State};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Brief,
    Full,
}

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[&FILTERS, &["limit"]])?;
    let filter = parameters.only(&FILTERS);
    let frame = Frame { title: "Errors", section: "errors", refresh: None };
    if let Some(page) = filters::error_page(&visit, &frame, &parameters) {
        return Ok(page);
    }
    let size = selection::page_size(&parameters)? as usize;
    let (survey, filtered);
    let (groups, age) = if filter.pairs().is_empty() {
        survey = app.counts.survey().await?;
        (&survey.value.groups, survey.age)
    } else {
        filtered = app.counts.errors(&filter).await?;
        (&filtered.value, filtered.age)
    };
    let total: u64 = groups.iter().map(|group| group.count).sum();
    let states: Vec<&str> =
        selection::filter(&filter)?.states.iter().map(|it| it.as_str()).collect();
    let content = html! {
        div.heading { h1 { "Errors" } (as_of("Counted", age)) }
        (filters::form(&visit, "errors", &parameters))
        @if !groups.is_empty() {
            section #groups .card {
                div.heading { h2 {
                    @if states.is_empty() { (jobs(total)) " failing, by root cause" }
                    @else { (jobs(total)) " now " (states.join(" or ")) ", by the root cause of the latest failure" }
                } }
                (list(&visit, groups, size, &filter, Detail::Full, &format!("errors{parameters}")))
                @if groups.len() > size {
                    p.footer.quiet {
                        "These are the largest " (size) " of " (number(groups.len() as u64))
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
    Ok(visit.page(&Frame { refresh: Some(age.refresh()), ..frame }, &content))
}

/// `here` is the page to come back to.
pub(super) fn list(
    visit: &Visit,
    groups: &[ErrorGroup],
    size: usize,
    filter: &Parameters,
    detail: Detail,
    here: &str,
) -> Markup {
    html! {
        ol.groups {
            @for group in groups.iter().take(size) {
                @let retrying = group.count - group.dead - group.postponed;
                li id={ "group-" (if group.group.is_empty() { &group.kind } else { &group.group }) } {
                    strong.size { (number(group.count)) }
                    div.about {
                        (cause(visit, group, filter))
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
                    @if let Some(chosen) = to_relaunch(group, filter).filter(|_| visit.may_change()) {
                        a.button href=(visit.url(format_args!("jobs/relaunch{}", chosen.with("back", here)))) { "Relaunch…" }
                    }
                }
            }
        }
    }
}

fn cause(visit: &Visit, group: &ErrorGroup, filter: &Parameters) -> Markup {
    let text = if group.root_cause.trim().is_empty() { "(no message)" } else { &group.root_cause };
    html! {
        // The group that sums up the remaining causes gets no link, because no filter selects it.
        @if group.group.is_empty() { span.cause { (line(text)) } }
        @else { a.cause href=(visit.url(format_args!("jobs{}", filter.with("cause", &group.group)))) { (line(text)) } }
    }
}

/// The filter of the group's jobs that a relaunch can take, if there may be any.
fn to_relaunch(group: &ErrorGroup, filter: &Parameters) -> Option<Parameters> {
    let mut states = selection::filter(filter).ok().filter(|_| !group.group.is_empty())?.states;
    let of_group = filter.with("cause", &group.group);
    if states.is_empty() {
        return match (group.dead, group.count - group.postponed) {
            (0, 0) => None,
            (0, _) => Some(of_group.with("state", State::Retrying)),
            _ => Some(of_group),
        };
    }
    states.retain(|state| {
        why_state_is_skipped(&Verb::Relaunch.plain(), *state, filter.has("id")).is_none()
    });
    states.retain(|state| *state != State::Dead || group.dead > 0);
    let names: Vec<&str> = states.iter().map(|state| state.as_str()).collect();
    (!names.is_empty()).then(|| of_group.with("state", names.join(",")))
}
