//! The page before a change of many jobs, which says how many they are.

use axum::Extension;
use axum::extract::State as Shared;
use maud::{Markup, html};

use super::layout::{Frame, Page, Visit};
use super::parts::{capital, empty, jobs, line, number};
use super::{filters, forms};
use crate::__operator::{past_tense, side_effect};
use crate::Changed;
use crate::dashboard::changes::{Order, Verb};
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection::{self, FILTERS};
use crate::dashboard::{App, DashboardUser};

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    verb: Verb,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[FILTERS, &["back", "ticked"]])?;
    let (filter, back) = (parameters.only(FILTERS), visit.url(forms::back(&parameters)?));
    let title = capital(verb.name());
    let frame = Frame { title: &title, section: "jobs", refresh: None };
    if parameters.has("ticked") && !parameters.has("id") {
        let advice =
            html! { a href=(back) { "Go back" } ", and tick the jobs to " (verb.name()) "." };
        return Ok(visit.page(&frame, &empty("No job is ticked", &advice)));
    }
    let preview = Order::read(verb, None, &filter.with("dry_run", true))?;
    let changed = preview.run(&app, &DashboardUser::reader("")).await?.changed;
    let selected = selection::filter(&filter)?;
    let cause = match selected.causes.as_slice() {
        [id] => {
            let groups = app.counts.errors(&Parameters::default()).await?.value;
            groups.iter().find(|group| group.group == *id).map(|group| group.root_cause.clone())
        }
        _ => None,
    };
    let content = html! {
        section #confirm .card {
            @if changed.count == 0 { h1 { "There is nothing to " (verb.name()) } }
            @else { h1 { (title) " " (jobs(changed.count)) "?" } }
            p { (meaning(verb, &filter)) }
            @if let Some(effect) = side_effect(&verb.plain(), &selected.states) { p { (effect) } }
            (summary(&filter, cause.as_deref(), &changed))
            @if let Some(up_to) = changed.up_to.filter(|_| changed.count > 0 && visit.may_change()) {
                @let counted = parameters.without(&["ticked"]).with("up_to", up_to).with("all", true);
                (forms::form(&visit, verb.name(), &counted, &html! {
                    @if verb == Verb::Relaunch { (options()) }
                    div.buttons {
                        button.primary { (title) " " (jobs(changed.count)) }
                        a href=(back) { "Go back" }
                    }
                }))
            } @else {
                p {
                    @if changed.count > 0 { "You may only read, so they cannot be " (past_tense(&verb.plain())) ". " }
                    a href=(back) { "Go back" }
                }
            }
        }
    };
    Ok(visit.page(&frame, &content))
}

fn meaning(verb: Verb, filter: &Parameters) -> &'static str {
    match verb {
        Verb::Relaunch if filter.has("state") => {
            "The jobs that match run again, with the same ids and arguments."
        }
        Verb::Relaunch if filter.has("id") => {
            "Those of the jobs that are dead, cancelled or retrying run again, with the same ids and arguments."
        }
        Verb::Relaunch => "The dead jobs that match run again, with the same ids and arguments.",
        Verb::Cancel => {
            "The queued, retrying and running jobs that match are stopped. They can be relaunched later."
        }
        Verb::Purge => "The succeeded, dead and cancelled jobs that match are deleted for good.",
    }
}

fn summary(filter: &Parameters, cause: Option<&str>, changed: &Changed) -> Markup {
    let ids: Vec<&str> = filter.all("id").collect();
    html! {
        dl {
            @if filter.pairs().is_empty() { dt { "Filter" } dd { "none" } }
            @if !ids.is_empty() { dt { "Ids" } dd { (line(&ids.join(", "))) } }
            @for (name, value) in filter.without(&["id"]).pairs() { dt { (filters::label(name)) } dd { (line(value)) } }
            @if let Some(cause) = cause { dt { "Root cause" } dd { (line(cause)) } }
            @if changed.count > 0 {
                dt { "Jobs" }
                dd { @for (kind, count) in &changed.kinds { div { (number(*count)) " " (line(kind)) } } }
            }
            @if changed.skipped > 0 {
                dt { "Skipped" }
                dd { (jobs(changed.skipped)) ": an unfinished job has the same unique value" }
            }
        }
    }
}

fn options() -> Markup {
    let spreads = [("1m", "1 minute"), ("10m", "10 minutes"), ("1h", "1 hour"), ("6h", "6 hours")];
    html! {
        label {
            "Make them due"
            select name="spread" {
                option value="" { "all at once" }
                @for (value, name) in spreads { option value=(value) { "evenly over " (name) } }
            }
        }
        label.check { input type="checkbox" name="keep_tries" value="true"; "Keep their count of tries" }
        label.check { input type="checkbox" name="restart" value="true"; "Drop their checkpoints" }
    }
}
