//! The page of one job, with its history.

use axum::Extension;
use axum::extract::State as Shared;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use maud::{Markup, html};

use super::layout::{Frame, Page, Visit};
use super::parts::{badge, capital, json, line, stored, time_in_full};
use super::{forms, keys, timeline};
use crate::__operator::{inspect, json_line, problem, why_job_is_skipped};
use crate::dashboard::App;
use crate::dashboard::counts::REFRESH;
use crate::dashboard::parameters::{Parameters, Segment};
use crate::dashboard::problem::{Problem, Result};
use crate::{Change, Error, JobId, JobRecord, Relaunch, State};

pub(super) async fn page(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    id: Segment,
) -> Page {
    let job = inspect(&app.queue, id.job_id()?).await?;
    let values = [
        ("Arguments", Some(&job.args)),
        ("Checkpoint", job.checkpoint.as_ref()),
        ("Result", (job.state == State::Succeeded).then_some(&job.result)),
    ];
    let content = html! {
        div.heading {
            h1 { (line(&job.kind)) " " span.quiet { (job.id) } " " (badge(job.state)) }
            (buttons(&visit, &job))
        }
        @if let Some(problem) = problem(&job).filter(|_| job.state != State::Queued || job.is_postponed()) {
            p #cause .card.(job.state) { (stored(&problem)) }
        }
        @if !job.held_by.is_empty() {
            div #holds .card.queued { @for hold in &job.held_by { p { "Held by " (keys::hold(&visit, hold)) "." } } }
        }
        div #story {
            (timeline::timeline(&job))
            div #record {
                (facts(&visit, &job))
                @for (name, value) in values {
                    @if let Some(value) = value {
                        section.card id=(name.to_lowercase()) { div.heading { h2 { (name) } } (json(value)) }
                    }
                }
            }
        }
    };
    let title = format!("Job {}", job.id);
    Ok(visit.page(&Frame { title: &title, section: "jobs", refresh: Some(REFRESH) }, &content))
}

/// Each button keeps its position in every state, so that a refresh cannot move another button
/// under the pointer.
fn buttons(visit: &Visit, job: &JobRecord) -> Markup {
    let as_shown =
        Parameters::default().with("job", job.id).with("version", job.version.unwrap_or_default());
    let form = |verb: &str, change: Change, is_primary: bool| {
        let reason = why_job_is_skipped(&change, job);
        let button = html! {
            button.primary[is_primary && reason.is_none()] disabled[reason.is_some()] title=[reason.map(capital)] { (capital(verb)) }
        };
        forms::form(visit, verb, &as_shown, &button)
    };
    html! {
        div.buttons {
            @if visit.may_change() {
                div #relaunch {
                    @if job.state == State::Succeeded {
                        @let filter = Parameters::default().with("id", job.id).with("state", job.state);
                        @let question = filter.with("back", format_args!("jobs/{}", job.id));
                        a.button href=(visit.url(format_args!("jobs/relaunch{question}"))) { "Relaunch" }
                    } @else {
                        (form("relaunch", Relaunch::new().into(), true))
                    }
                }
                div #cancel { (form("cancel", Change::Cancel, false)) }
            }
            @if may_download(visit, job) {
                a #download .button href=(visit.url(format_args!("jobs/{}/export", job.id))) { "Download" }
            }
        }
    }
}

/// An export includes the job's secrets, so a reader may download only a job that has none.
fn may_download(visit: &Visit, job: &JobRecord) -> bool {
    job.secrets.is_empty() || visit.may_change()
}

fn facts(visit: &Visit, job: &JobRecord) -> Markup {
    let link = |name: &str, value: &str| {
        let filter = Parameters::default().with(name, value);
        html! { a href=(visit.url(format_args!("jobs{filter}"))) { (line(value)) } }
    };
    let report = |id: JobId| html! { a href=(visit.url(format_args!("jobs/{id}"))) { "the death of job " (id) } };
    let meta =
        html! { @for (name, value) in &job.meta { div { (line(name)) ": " (stored(value)) } } };
    let facts = [
        ("Kind", Some(link("kind", &job.kind))),
        ("Tries", Some(html! { (job.tries) })),
        ("Due", job.due_at.map(time_in_full)),
        ("Key", job.key.as_deref().map(|key| link("key", key))),
        ("Order", job.ordered.then(|| html! { "after the earlier jobs of its kind and key" })),
        ("Priority", (job.priority != 0).then(|| link("priority", &job.priority.to_string()))),
        ("Unique", job.unique.as_deref().map(stored)),
        (
            "Tags",
            (!job.tags.is_empty())
                .then(|| html! { @for tag in &job.tags { (link("tag", tag)) " " } }),
        ),
        ("Metadata", (!job.meta.is_empty()).then_some(meta)),
        (
            "Follows",
            job.follows
                .map(|id| html! { a href=(visit.url(format_args!("jobs/{id}"))) { "job " (id) } }),
        ),
        ("Reports", job.on_death_of.map(report)),
        ("Worker", job.worker.as_deref().map(line)),
    ];
    html! {
        dl #facts .card { @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } } } }
    }
}

/// One line for `retryctl import`.
pub(super) async fn export(
    Shared(app): Shared<App>,
    Extension(visit): Extension<Visit>,
    id: Segment,
) -> Result<impl IntoResponse> {
    let id = id.job_id()?;
    let job = app.queue.get(id).await?.ok_or_else(|| Error::not_found(id))?;
    if !may_download(&visit, &job) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "This job has secrets, so a reader cannot download it.",
        ));
    }
    let line = json_line(&job).map_err(|error| Problem::bad_request(error.to_string()))?;
    let headers = [
        (header::CONTENT_TYPE, "application/jsonl".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"job-{}.jsonl\"", job.id)),
    ];
    Ok((headers, line + "\n"))
}
