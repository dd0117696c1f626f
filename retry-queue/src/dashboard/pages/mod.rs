//! The pages. They work without the script, which only keeps them up to date.

mod chart;
mod confirm;
mod errors;
mod filters;
mod forms;
mod job;
mod jobs;
mod keys;
mod layout;
mod overview;
mod parts;
mod timeline;

use axum::Router;
use axum::routing::get;

pub(super) use self::layout::{Visit, problem};
use super::App;
use super::changes::Verb;

pub(super) fn routes() -> Router<App> {
    let routes = Router::new()
        .route("/", get(overview::page))
        .route("/overview", get(overview::page))
        .route("/errors", get(errors::page))
        .route("/keys", get(keys::page))
        .route("/jobs", get(jobs::page))
        .route("/jobs/{job}", get(job::page))
        .route("/jobs/{job}/export", get(job::export));
    let confirm = |routes: Router<App>, verb: Verb| {
        let page =
            move |app, visit, user, parameters| confirm::page(app, visit, user, verb, parameters);
        routes.route(&format!("/jobs/{}", verb.name()), get(page))
    };
    Verb::ALL.into_iter().fold(routes, confirm).merge(forms::routes())
}
