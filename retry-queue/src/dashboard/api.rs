//! The JSON API, in the shapes of `retryctl --json`.

use axum::extract::State;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{any, get, post};
use axum::{Extension, Json, Router};
use serde::Serialize;

use super::changes::{self, Verb};
use super::counts::Age;
use super::parameters::{Parameters, Segment};
use super::problem::{Problem, Result};
use super::selection::{self, FILTERS, PAGING, Paging};
use super::{App, DashboardUser};
use crate::__operator::{Audience, Report, inspect, unknown_kinds};
use crate::JobId;

/// What `retryctl --json` prints, plus the note that it would write to standard error.
#[derive(Serialize)]
struct Noted<T> {
    #[serde(flatten)]
    report: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

pub(super) fn routes() -> Router<App> {
    let mut routes = Router::new()
        .route("/api/stats", get(stats))
        .route("/api/errors", get(errors))
        .route("/api/keys", get(keys))
        .route("/api/jobs", get(jobs))
        .route("/api/jobs/{job}", get(job))
        .route("/api/{*unknown}", any(unknown));
    for verb in Verb::ALL {
        let one = move |State(app), Extension(user), id: Segment, parameters: Parameters| async move {
            let parameters =
                parameters.check(&[verb.options(), &["state", "dry_run", "counted", "version"]])?;
            change(&app, &user, verb, Some(id.job_id()?), &parameters).await
        };
        let many = move |State(app), Extension(user), parameters: Parameters| async move {
            let parameters =
                parameters.check(&[&FILTERS, verb.options(), &["all", "dry_run", "counted"]])?;
            change(&app, &user, verb, None, &parameters).await
        };
        routes = routes
            .route(&format!("/api/jobs/{{job}}/{}", verb.name()), post(one))
            .route(&format!("/api/jobs/{}", verb.name()), post(many));
    }
    for (verb, paused) in [("pause", true), ("resume", false)] {
        let pause = move |State(app), Segment(kind), parameters: Parameters| async move {
            let is_dry_run = parameters.check(&[&["dry_run"]])?.flag("dry_run")?;
            let report = changes::pause(&app, &kind, paused, is_dry_run).await?;
            Ok::<_, Problem>(Json(Noted {
                report,
                note: unknown_kinds(&app.queue, &[kind]).await?.pop(),
            }))
        };
        routes = routes.route(&format!("/api/kinds/{{kind}}/{verb}"), post(pause));
    }
    routes
}

async fn stats(State(app): State<App>, parameters: Parameters) -> Result<impl IntoResponse> {
    parameters.check(&[])?;
    let stats = app.counts.stats().await?;
    Ok((age(stats.age), Json(stats.value.clone())))
}

async fn errors(State(app): State<App>, parameters: Parameters) -> Result<impl IntoResponse> {
    let parameters = parameters.check(&[&FILTERS, &["limit"]])?;
    let size = selection::page_size(&parameters)? as usize;
    let groups = app.counts.errors(&parameters).await?;
    Ok((age(groups.age), Json(groups.value.iter().take(size).cloned().collect::<Vec<_>>())))
}

async fn keys(State(app): State<App>, parameters: Parameters) -> Result<impl IntoResponse> {
    let keys = app.counts.keys(&parameters.check(&[&["key", "limit"]])?).await?;
    Ok((age(keys.age), Json(keys.value.clone())))
}

async fn jobs(State(app): State<App>, parameters: Parameters) -> Result<impl IntoResponse> {
    let parameters = parameters.check(&[&FILTERS, PAGING])?;
    let listing = Paging::read(&parameters)?.list(&app.queue).await?;
    let link =
        |next| [(header::LINK, format!("<jobs{}>; rel=\"next\"", parameters.with("before", next)))];
    Ok((listing.next.map(link), Json(listing.jobs)))
}

async fn job(
    State(app): State<App>,
    id: Segment,
    parameters: Parameters,
) -> Result<impl IntoResponse> {
    parameters.check(&[])?;
    Ok(Json(inspect(&app.queue, id.job_id()?).await?))
}

async fn change(
    app: &App,
    user: &DashboardUser,
    verb: Verb,
    job: Option<JobId>,
    parameters: &Parameters,
) -> Result<Json<Noted<Report>>> {
    let report =
        changes::run(app, user, changes::read(verb, job, parameters, Audience::Api)?).await?;
    let note = report.remarks().reduce(|all, next| format!("{all} {next}"));
    Ok(Json(Noted { report, note }))
}

async fn unknown() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "There is no such route. The API has `stats`, `errors`, `keys`, `jobs` and `kinds`.",
    )
}

fn age(age: Age) -> [(HeaderName, String); 1] {
    [(header::AGE, age.elapsed().as_secs().to_string())]
}
