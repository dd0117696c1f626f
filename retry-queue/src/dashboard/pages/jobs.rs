//! The list of jobs.

use std::time::Instant;

use axum::Extension;
use axum::extract::State as Shared;
use maud::{Markup, html};

use super::filters;
use super::layout::{Frame, Page, REFRESH, Visit};
use super::parts::{badge, capital, empty, line, number, time};
use crate::__operator::{check_states, problem, when};
use crate::dashboard::App;
use crate::dashboard::changes::Verb;
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection::{self, FILTERS, PAGING};
use crate::{JobRecord, KindStats, State};

/// Viewers do not share a listing, so a costly one is refreshed seldom.
const WAIT_PER_COST: u32 = 400;

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[FILTERS, PAGING])?;
    let frame = Frame { title: "Jobs", section: "jobs", refresh: None };
    if let Some(page) = filters::refusal(&visit, &frame, &parameters) {
        return Ok(page);
    }
    let states = selection::filter(&parameters)?.states;
    let counts = app.counts.stats().await?;
    let began = Instant::now();
    let (jobs, next) = selection::page(&app.queue, &parameters).await?;
    let refresh = Some(REFRESH.max(WAIT_PER_COST * began.elapsed()));
    let url = |parameters: &Parameters| visit.url(format_args!("jobs{parameters}"));
    let content = html! {
        div.heading { h1 { "Jobs" } }
        (tabs(&visit, &parameters, &states, &counts.value))
        (filters::form(&visit, "jobs", &parameters))
        @if !jobs.is_empty() {
            form #jobs .card {
                @if visit.may_change() { (actions(&visit, &parameters, &states)) }
                (table(&visit, &jobs))
                @if next.is_some() || parameters.has("before") {
                    nav.footer aria-label="Pages of jobs" {
                        @if parameters.has("before") { a.button href=(url(&parameters.without(&["before"]))) { "Newest" } }
                        @if let Some(next) = &next { a.button rel="next" href=(url(next)) { "Older" } }
                    }
                }
            }
        } @else if parameters.without(&["limit"]).pairs().is_empty() {
            (empty("There are no jobs yet", &html! {
                "Push one with " code { "queue.push(…)" } ", and it will show up here."
            }))
        } @else {
            (empty("No jobs match", &html! { a href=(visit.url("jobs")) { "Clear the filters" } }))
        }
    };
    Ok(visit.page(&Frame { refresh, ..frame }, &content))
}

fn tabs(visit: &Visit, parameters: &Parameters, chosen: &[State], stats: &[KindStats]) -> Markup {
    let others = parameters.without(&["state", "before"]);
    // The counts know kinds, and no other filter.
    let has_counts = others.without(&["kind", "limit"]).pairs().is_empty();
    let is_shown =
        |it: &&KindStats| !others.has("kind") || others.all("kind").any(|kind| kind == it.kind);
    html! {
        nav #states .tabs aria-label="States" {
            a href=(visit.url(format_args!("jobs{others}"))) aria-current=[chosen.is_empty().then_some("true")] { "All" }
            @for &state in State::ALL {
                a href=(visit.url(format_args!("jobs{}", others.with("state", state))))
                    aria-current=[chosen.contains(&state).then_some("true")] {
                    span.badge.(state) { (capital(state.as_str())) }
                    @if has_counts { " " small { (number(stats.iter().filter(is_shown).map(|it| it.count(state)).sum())) } }
                }
            }
        }
    }
}

/// Each leads to a page that says how many jobs it would change.
fn actions(visit: &Visit, parameters: &Parameters, states: &[State]) -> Markup {
    let back = format!("jobs{parameters}");
    let verbs = || Verb::ALL.into_iter().filter(|verb| check_states(&verb.plain(), states).is_ok());
    let matching = parameters.only(FILTERS).with("back", &back);
    html! {
        div.actions {
            input type="hidden" name="ticked" value="true";
            input type="hidden" name="back" value=(back);
            @for state in states { input type="hidden" name="state" value=(state); }
            div #ticked role="group" aria-label="The ticked jobs" {
                span.quiet { "Ticked" }
                @for verb in verbs() {
                    button formaction=(visit.url(format_args!("jobs/{}", verb.name()))) { (capital(verb.name())) "…" }
                }
            }
            div #matching role="group" aria-label="All jobs that match" {
                span.quiet { "All that match" }
                @for verb in verbs() {
                    a.button href=(visit.url(format_args!("jobs/{}{matching}", verb.name()))) { (capital(verb.name())) "…" }
                }
            }
        }
    }
}

fn table(visit: &Visit, jobs: &[JobRecord]) -> Markup {
    html! {
        table {
            thead {
                tr {
                    @if visit.may_change() { th.tick { input #tick-all type="checkbox" aria-label="Tick all on this page"; } }
                    th { "Job" } th { "State" } th.count { "Tries" } th { "When" } th { "Arguments and root cause" }
                }
            }
            tbody {
                @for job in jobs {
                    @let (event, moment) = when(job);
                    tr id={ "job-" (job.id) } {
                        @if visit.may_change() {
                            td.tick { input type="checkbox" name="id" value=(job.id) aria-label={ "Job " (job.id) }; }
                        }
                        th scope="row" {
                            a href=(visit.url(format_args!("jobs/{}", job.id))) { (line(&job.kind)) " " span.quiet { (job.id) } }
                        }
                        td { (badge(job.state)) }
                        td.count data-label="Tries" { (job.tries) }
                        td { (event) " " (time(moment)) }
                        td.text {
                            code { (line(job.args.as_str())) }
                            @if let Some(problem) = problem(job) { span { (line(&problem)) } }
                        }
                    }
                }
            }
        }
    }
}
