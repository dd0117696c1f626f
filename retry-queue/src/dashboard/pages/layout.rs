//! The layout that all pages share.

use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::parts::{line, prose, time_of_day};
use crate::dashboard::counts::REFRESH;
use crate::dashboard::notice::Notice;
use crate::dashboard::problem::{Problem, Result};
use crate::dashboard::{DashboardUser, assets};

pub(super) type Page = Result<Html<String>>;

#[derive(Clone)]
pub(in crate::dashboard) struct Visit {
    pub(in crate::dashboard) user: Option<DashboardUser>,
    /// A relative URL that ends in a slash.
    pub(in crate::dashboard) root: String,
    pub(in crate::dashboard) notice: Option<Notice>,
    pub(in crate::dashboard) store: String,
}

pub(super) struct Frame<'a> {
    pub(super) title: &'a str,
    /// The path of the tab that it is under.
    pub(super) section: &'a str,
    pub(super) refresh: Option<Duration>,
}

impl Visit {
    pub(super) fn url(&self, path: impl std::fmt::Display) -> String {
        format!("{}{path}", self.root)
    }

    pub(super) fn may_change(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.may_change)
    }

    pub(super) fn page(&self, frame: &Frame<'_>, content: &Markup) -> Html<String> {
        Html(self.document(frame, content).into_string())
    }

    fn document(&self, Frame { title, section, refresh }: &Frame<'_>, content: &Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · retry-queue" }
                    link rel="icon" href=(self.url(assets::path("icon.svg")));
                    link rel="stylesheet" href=(self.url(assets::path("style.css")));
                    script defer src=(self.url(assets::path("live.js"))) {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    (self.header(section))
                    main #main data-at=(time_of_day(SystemTime::now())) data-refresh=[refresh.map(|wait| wait.as_millis())] { (content) }
                    div #messages {
                        div #notices role="status" {
                            @if let Some(Notice { text, is_failure, at }) = &self.notice {
                                p #notice .failure[*is_failure] { time { (time_of_day(*at)) } " " (prose(text)) }
                            }
                        }
                        p #status role="status" {}
                    }
                }
            }
        }
    }

    fn header(&self, section: &str) -> Markup {
        html! {
            header {
                div {
                    span.brand { "retry-queue" }
                    @if let Some(user) = &self.user {
                        nav aria-label="Pages" {
                            @for (path, name) in [("overview", "Overview"), ("errors", "Errors"), ("jobs", "Jobs"), ("keys", "Keys")] {
                                a href=(self.url(path)) aria-current=[(path == section).then_some("page")] { (name) }
                            }
                        }
                        span.who title=(self.store) {
                            (line(self.store.rsplit('/').next().unwrap_or_default())) " · " (line(&user.name))
                            @if !user.may_change { " · read only" }
                        }
                    }
                }
            }
        }
    }
}

pub(in crate::dashboard) fn problem(visit: &Visit, problem: &Problem, is_read: bool) -> Markup {
    let is_down = problem.status == StatusCode::SERVICE_UNAVAILABLE;
    let title = match problem.status {
        _ if is_down => "The store is not answering",
        StatusCode::UNAUTHORIZED => "Not logged in",
        StatusCode::FORBIDDEN => "Not allowed",
        StatusCode::NOT_FOUND => "Not found",
        _ => "That request cannot be served",
    };
    let refresh = (is_down && is_read && !problem.needs_restart).then_some(REFRESH);
    let content = html! {
        section #problem .card.empty {
            h1 { (title) }
            p #detail { (prose(&problem.detail)) }
            @if refresh.is_some() {
                p { "This page keeps trying." }
            } @else if visit.user.is_some() && !is_down {
                p { a href=(visit.url("jobs")) { "See all jobs" } }
            }
        }
    };
    visit.document(&Frame { title, section: "", refresh }, &content)
}
