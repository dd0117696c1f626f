//! The list of jobs.

use axum::Extension;
use axum::extract::State as Shared;
use maud::{Markup, html};

use super::filters;
use super::layout::{Frame, Page, Visit};
use super::parts::{as_of, badge, capital, empty, line, number, time};
use crate::__operator::{problem, when, why_state_is_skipped};
use crate::dashboard::App;
use crate::dashboard::changes::Verb;
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection::{self, FILTERS, Listing, PAGING};
use crate::{JobRecord, KindStats, State};

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[&FILTERS, PAGING])?;
    let frame = Frame { title: "Jobs", section: "jobs", refresh: None };
    if let Some(page) = filters::error_page(&visit, &frame, &parameters) {
        return Ok(page);
    }
    let states = selection::filter(&parameters)?.states;
    let (survey, listing) = tokio::try_join!(app.counts.survey(), app.counts.listing(&parameters))?;
    let Listing { jobs, before, next } = &listing.value;
    let refresh = Some(listing.age.refresh().min(survey.age.refresh()));
    let first_page = parameters.without(&["before"]);
    let url = |parameters: &Parameters| visit.url(format_args!("jobs{parameters}"));
    // The counts can be filtered only by kind, so they are hidden under any other filter.
    let has_counts = first_page.without(&["state", "kind", "limit"]).pairs().is_empty();
    let count = |state| {
        has_counts.then(|| count(state, &parameters, &states, &listing.value, &survey.value.stats))
    };
    let content = html! {
        div.heading {
            h1 { "Jobs" }
            span.facts { (as_of("Listed", listing.age)) @if has_counts { (as_of("Counted", survey.age)) } }
        }
        (tabs(&visit, &parameters, &states, count))
        (filters::form(&visit, "jobs", &parameters))
        @if !jobs.is_empty() {
            // Without `autocomplete="off"`, Back would tick whichever rows are now where the ticked
            // ones were.
            form #jobs .card autocomplete="off" {
                @if visit.may_change() { (actions(&visit, &parameters, &states)) }
                (table(&visit, jobs))
                @if next.is_some() || before.is_some() {
                    nav.footer aria-label="Pages of jobs" {
                        @if before.is_some() { a.button href=(url(&first_page)) { "Newest" } }
                        @if let Some(next) = next { a.button rel="next" href=(url(&parameters.with("before", next))) { "Older" } }
                    }
                }
            }
        } @else if first_page.without(&["limit"]).pairs().is_empty() {
            (empty("There are no jobs yet", &html! {
                "Push one with " code { "queue.push(…)" } ", and it will show up here."
            }))
        } @else {
            (empty("No jobs match", &html! { a href=(visit.url("jobs")) { "Clear the filters" } }))
        }
    };
    Ok(visit.page(&Frame { refresh, ..frame }, &content))
}

/// The number on a state's tab. The list may be newer than the count, and must not be seen to contradict it.
fn count(
    state: State,
    parameters: &Parameters,
    chosen: &[State],
    listing: &Listing,
    kinds: &[KindStats],
) -> u64 {
    let listed = listing.jobs.iter().filter(|job| job.state == state).count() as u64;
    let is_whole = listing.before.is_none() && listing.next.is_none();
    if is_whole && (chosen.is_empty() || chosen.contains(&state)) {
        return listed;
    }
    let is_shown = |it: &&KindStats| {
        !parameters.has("kind") || parameters.all("kind").any(|kind| kind == it.kind)
    };
    listed.max(kinds.iter().filter(is_shown).map(|it| it.count(state)).sum())
}

fn tabs(
    visit: &Visit,
    parameters: &Parameters,
    chosen: &[State],
    count: impl Fn(State) -> Option<u64>,
) -> Markup {
    let others = parameters.without(&["state", "before"]);
    html! {
        nav #states .tabs aria-label="States" {
            a href=(visit.url(format_args!("jobs{others}"))) aria-current=[chosen.is_empty().then_some("true")] { "All" }
            @for &state in State::ALL {
                a href=(visit.url(format_args!("jobs{}", others.with("state", state))))
                    aria-current=[chosen.contains(&state).then_some("true")] {
                    span.badge.(state) { (capital(state.as_str())) }
                    @if let Some(count) = count(state) { " " small { (number(count)) } }
                }
            }
        }
    }
}

/// The buttons for changing many jobs. Each leads to a page that says how many jobs it would
/// change.
fn actions(visit: &Visit, parameters: &Parameters, states: &[State]) -> Markup {
    let back = format!("jobs{parameters}");
    let verbs = |by_id: bool| {
        let fits = move |verb: &Verb| {
            states.iter().all(|it| why_state_is_skipped(&verb.plain(), *it, by_id).is_none())
        };
        Verb::ALL.into_iter().filter(fits)
    };
    let matching = parameters.only(&FILTERS).with("back", &back);
    html! {
        div.actions {
            input type="hidden" name="ticked" value="true";
            input type="hidden" name="back" value=(back);
            @for state in states { input type="hidden" name="state" value=(state); }
            div #ticked role="group" aria-label="The ticked jobs" {
                span.quiet { "Ticked" }
                @for verb in verbs(true) {
                    button formaction=(visit.url(format_args!("jobs/{}", verb.name()))) { (capital(verb.name())) "…" }
                }
            }
            div #matching role="group" aria-label="All jobs that match" {
                span.quiet { "All that match" }
                @for verb in verbs(parameters.has("id")) {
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
                    @if visit.may_change() { th.tick { label.check { input #tick-all type="checkbox"; span { "All on this page" } } } }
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
                            @if job.priority != 0 { small { "priority " (job.priority) } }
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
