//! The page that confirms a change of many jobs, and says how many it would change.

use axum::Extension;
use axum::extract::State as Shared;
use maud::{Markup, html};

use super::forms;
use super::layout::{Frame, Page, Visit};
use super::parts::{capital, empty, jobs, line, number, prose};
use crate::__operator::{Audience, Field, Mode, Note, past_tense};
use crate::dashboard::changes::{self, Verb};
use crate::dashboard::parameters::Parameters;
use crate::dashboard::problem::Result;
use crate::dashboard::selection::FILTERS;
use crate::dashboard::{App, DashboardUser};
use crate::{Changed, Filter, State};

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    Extension(user): Extension<DashboardUser>,
    verb: Verb,
    parameters: Parameters,
) -> Page {
    let parameters = parameters.check_form(&[&FILTERS, &["back", "ticked"]])?;
    let filter = parameters.only(&FILTERS);
    let go_back = html! { a.back href=(visit.url(forms::back(&parameters)?)) { "Go back" } };
    let title = capital(verb.name());
    let frame = Frame { title: &title, section: "jobs", refresh: None };
    if parameters.has("ticked") && !parameters.has("id") {
        let advice = html! { (go_back) ", and tick the jobs to " (verb.name()) "." };
        return Ok(visit.page(&frame, &empty("No job is ticked", &advice)));
    }
    let mut request = changes::read(verb, None, &filter.with("dry_run", true), Audience::Page)?;
    if !user.may_change {
        request.mode = Mode::Count;
    }
    let selected = request.filter.clone();
    let report = changes::run(&app, &user, request).await?;
    let (changed, cause) = (&report.changed, root_cause(&app, &selected).await?);
    let content = html! {
        section #confirm .card {
            @if changed.count == 0 { h1 { "There is nothing to " (verb.name()) } }
            @else { h1 { (title) " " (jobs(changed.count)) "?" } }
            p { (meaning(verb, &selected)) }
            @for (note, remark) in report.notes.iter().zip(report.remarks()) {
                p.remark {
                    (prose(&remark))
                    @if matches!(note, Note::RetryingLeft(_)) {
                        " " a href=(parameters.with("state", "dead,retrying")) { "Include them" }
                    }
                }
            }
            (summary(&filter, cause.as_deref(), changed))
            @if let Some(token) = report.counted.as_ref().filter(|_| changed.count > 0) {
                (forms::form(&visit, verb.name(), &parameters.without(&["ticked"]).with("counted", token), &html! {
                    @if verb == Verb::Relaunch { (options()) }
                    div.buttons { button.primary { (title) " " (jobs(changed.count)) } (go_back) }
                }))
            } @else {
                p {
                    @if changed.count > 0 && !user.may_change { "You may only read, so they cannot be " (past_tense(&report.change)) ". " }
                    (go_back)
                }
            }
        }
    };
    Ok(visit.page(&frame, &content))
}

/// The root cause of the error group that the filter names, if it names exactly one.
async fn root_cause(app: &App, filter: &Filter) -> Result<Option<String>> {
    let [group] = &filter.causes[..] else { return Ok(None) };
    let groups = app.counts.errors(&Parameters::default().with("cause", group)).await?;
    Ok(groups.value.first().map(|group| group.root_cause.clone()))
}

fn meaning(verb: Verb, filter: &Filter) -> &'static str {
    match verb {
        Verb::Relaunch if filter.states.contains(&State::Succeeded) => {
            "The jobs that match run again, with the same ids and arguments, even those that have succeeded already."
        }
        Verb::Relaunch if filter.ids.is_some() => {
            "Those of the jobs that are dead, cancelled, retrying or queued for later run now, with the same ids and arguments."
        }
        Verb::Relaunch if !filter.states.is_empty() => {
            "The jobs that match run again, with the same ids and arguments."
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
            @for (name, value) in filter.without(&["id"]).pairs() { dt { (Field::named(name).map_or(&**name, |field| field.label)) } dd { (line(value)) } }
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
