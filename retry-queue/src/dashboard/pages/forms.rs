//! The forms that change something. Each is acted on once, and leads to a page that says what it did.

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use axum::{Extension, Router};
use maud::{Markup, html};

use super::layout::Visit;
use crate::dashboard::changes::{self, Order, Verb};
use crate::dashboard::parameters::{Parameters, invalid};
use crate::dashboard::problem::Result;
use crate::dashboard::selection::FILTERS;
use crate::dashboard::{App, DashboardUser};
use crate::store::leases::random_token;
use crate::{Change, JobId};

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
    let parameters =
        parameters.check_form(&[FILTERS, verb.options(), &["job", "all", "back", "form"]])?;
    let job = parameters.one("job", str::parse::<JobId>)?;
    let back = job.map_or_else(|| back(&parameters), |id| Ok(format!("jobs/{id}")))?;
    let order = Order::read(verb, job, &parameters)?;
    let form = parameters.has("form").then(|| format!("{} {parameters}", verb.name()));
    let spread = parameters.all("spread").next().map(|time| format!(" They come due over {time}."));
    let notice = changes::to_its_end(async move {
        let work = async {
            let outcome = order.run(&app, &user).await?;
            let report = outcome.report().to_string();
            Ok(
                match (
                    outcome.note,
                    outcome.changed.count + outcome.changed.skipped,
                    outcome.change,
                ) {
                    (Some(note), ..) => note,
                    (None, 0, _) => format!("{report} They had changed since the page was loaded."),
                    (None, _, Change::Cancel) => {
                        format!("{report} One that is running stops within seconds.")
                    }
                    (None, ..) => report + &spread.unwrap_or_default(),
                },
            )
        };
        Ok(app.submissions.once(form, work).await)
    });
    Ok((notice.await?.to_cookie(), Redirect::to(&visit.url(back))).into_response())
}

async fn pause(app: App, visit: Visit, paused: bool, parameters: Parameters) -> Result<Response> {
    let parameters = parameters.check_form(&[&["kind", "form"]])?;
    let kind = parameters.all("kind").next().ok_or_else(|| invalid("kind", "it is missing"))?;
    let work = async { Ok(changes::pause(&app, kind, paused, false).await?.to_string()) };
    // To pause twice is to pause once.
    let notice = app.submissions.once(None, work).await;
    Ok((notice.to_cookie(), Redirect::to(&visit.url("overview"))).into_response())
}

/// The list of jobs that a change was begun from, or else the overview. It is never another site.
pub(super) fn back(parameters: &Parameters) -> Result<String> {
    let list = |text: &str| match text.split_once('?').unwrap_or((text, "")) {
        ("jobs", query) => Ok(format!("jobs{}", Parameters::parse(query.as_bytes()))),
        _ => Err("it is not the list of jobs"),
    };
    Ok(parameters.one("back", list)?.unwrap_or_else(|| "overview".to_owned()))
}
