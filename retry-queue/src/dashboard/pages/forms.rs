//! The forms that change something. Each is acted on once, and leads to a page that says what it did.

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use axum::{Extension, Router};
use maud::{Markup, html};

use super::layout::Visit;
use crate::__operator::{Audience, Report, parse_id};
use crate::Change;
use crate::dashboard::changes::{self, Verb};
use crate::dashboard::notice::Notice;
use crate::dashboard::parameters::{Parameters, invalid};
use crate::dashboard::problem::Result;
use crate::dashboard::selection::FILTERS;
use crate::dashboard::{App, DashboardUser};
use crate::store::leases::random_token;

/// `fixed` goes in the URL, since a browser would rewrite the line ends of a hidden field.
pub(super) fn form(visit: &Visit, verb: &str, fixed: &Parameters, content: &Markup) -> Markup {
    html! {
        form method="post" action=(visit.url(format_args!("do/{verb}{fixed}"))) {
            input type="hidden" name="form" value=(random_token());
            (content)
        }
    }
}

pub(super) fn routes() -> Router<App> {
    let mut routes = Router::new();
    for verb in Verb::ALL {
        let handler = move |State(app), Extension(visit), Extension(user), parameters| {
            change(app, visit, user, verb, parameters)
        };
        routes = routes.route(&format!("/do/{}", verb.name()), post(handler));
    }
    for (verb, paused) in [("pause", true), ("resume", false)] {
        let handler =
            move |State(app), Extension(visit), parameters| pause(app, visit, paused, parameters);
        routes = routes.route(&format!("/do/{verb}"), post(handler));
    }
    routes
}

async fn change(
    app: App,
    visit: Visit,
    user: DashboardUser,
    verb: Verb,
    parameters: Parameters,
) -> Result<Response> {
    let parameters = parameters.check_form(&[
        &FILTERS,
        verb.options(),
        &["job", "version", "counted", "all", "back", "form"],
    ])?;
    let job = parameters.one("job", parse_id)?;
    let back = job.map_or_else(|| back(&parameters), |id| Ok(format!("jobs/{id}")))?;
    let request = changes::read(verb, job, &parameters, Audience::Page)?;
    let form = parameters.has("form").then(|| format!("{} {parameters}", verb.name()));
    let spread = parameters.all("spread").next().map(str::to_owned);
    let notice = changes::run_to_completion(async move {
        let work = async {
            Ok(describe(&changes::run(&app, &user, request).await?, job.is_some(), spread))
        };
        Ok(app.submissions.once(form, work).await)
    });
    Ok((notice.await?.to_cookie(), Redirect::to(&visit.url(back))).into_response())
}

fn describe(report: &Report, is_one_job: bool, spread: Option<String>) -> Notice {
    let has_changed = report.changed.count > 0;
    // If a single job was left unchanged, the remark says why, and a count of zero would add
    // nothing.
    let mut sentences = Vec::from_iter((has_changed || !is_one_job).then(|| report.to_string()));
    if has_changed {
        sentences.extend(spread.map(|time| format!("They come due over {time}.")));
        let is_cancel = report.change == Change::Cancel;
        sentences.extend(is_cancel.then(|| "One that is running stops within seconds.".to_owned()));
    }
    sentences.extend(report.remarks());
    if has_changed {
        Notice::success(sentences.join(" "))
    } else {
        Notice::failure(sentences.join(" "))
    }
}

async fn pause(app: App, visit: Visit, paused: bool, parameters: Parameters) -> Result<Response> {
    let parameters = parameters.check_form(&[&["kind", "back", "form"]])?;
    let kind = parameters.all("kind").next().ok_or_else(|| invalid("kind", "it is missing"))?;
    let back = visit.url(back(&parameters)?);
    let work =
        async { Ok(Notice::success(changes::pause(&app, kind, paused, false).await?.to_string())) };
    // Pausing is idempotent, so a repeated submission needs no check.
    let notice = app.submissions.once(None, work).await;
    Ok((notice.to_cookie(), Redirect::to(&back)).into_response())
}

/// The page that a change was begun from, or else the overview. It is never another site.
pub(super) fn back(parameters: &Parameters) -> Result<String> {
    let page = |text: &str| {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        match (path, path.strip_prefix("jobs/").map(parse_id)) {
            ("overview" | "errors" | "jobs", _) => {
                Ok(format!("{path}{}", Parameters::parse(query.as_bytes())))
            }
            (_, Some(Ok(id))) => Ok(format!("jobs/{id}")),
            _ => Err("it is no page of this dashboard"),
        }
    };
    Ok(parameters.one("back", page)?.unwrap_or_else(|| "overview".to_owned()))
}
