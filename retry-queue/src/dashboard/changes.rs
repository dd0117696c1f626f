//! The changes that the pages and the API make.

use axum::http::StatusCode;

use super::parameters::{Parameters, invalid};
use super::problem::{Problem, Result};
use super::{App, DashboardUser, selection};
use crate::__operator::{
    Audience, ChangeRequest, Mode, PauseReport, Report, check_states, is_unfiltered,
    parse_assignment, parse_duration, parse_number, set_paused,
};
use crate::{Change, Filter, JobId, Relaunch};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Relaunch,
    Cancel,
    Purge,
}

impl Verb {
    pub(super) const ALL: [Self; 3] = [Self::Relaunch, Self::Cancel, Self::Purge];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Relaunch => "relaunch",
            Self::Cancel => "cancel",
            Self::Purge => "purge",
        }
    }

    /// The parameters that are options of the change, as opposed to filters.
    pub(super) fn options(self) -> &'static [&'static str] {
        if self == Self::Relaunch {
            &["spread", "limit", "keep_tries", "restart", "set", "keep_tags"]
        } else {
            &[]
        }
    }

    pub(super) fn plain(self) -> Change {
        match self {
            Self::Relaunch => Relaunch::new().into(),
            Self::Cancel => Change::Cancel,
            Self::Purge => Change::Purge,
        }
    }

    fn change(self, parameters: &Parameters) -> Result<Change> {
        if self != Self::Relaunch {
            return Ok(self.plain());
        }
        let mut options = Relaunch {
            spread: parameters.one("spread", parse_duration)?.unwrap_or_default(),
            keeps_tries: parameters.flag("keep_tries")?,
            restarts: parameters.flag("restart")?,
            keeps_tags: parameters.flag("keep_tags")?,
            ..Relaunch::new()
        };
        for text in parameters.all("set") {
            let (name, value) = parse_assignment(text).map_err(|why| invalid("set", why))?;
            options = options.set(name, value);
        }
        if options.keeps_tags && options.arguments.is_empty() {
            return Err(invalid("keep_tags", "it needs `set`"));
        }
        Ok(options.into())
    }
}

/// Reads a change from a request's parameters. `job` is the id in the route, if it has one.
pub(super) fn read(
    verb: Verb,
    job: Option<JobId>,
    parameters: &Parameters,
    audience: Audience,
) -> Result<ChangeRequest> {
    let change = verb.change(parameters)?;
    let filter = job.into_iter().fold(selection::filter(parameters)?, Filter::id);
    let limit = parameters.one("limit", |text| parse_number(text, 0..=u32::MAX))?;
    let counted = parameters.one("counted", str::parse::<String>)?;
    let mode = match (parameters.flag("dry_run")?, counted) {
        (true, None) => Mode::DryRun,
        (true, Some(_)) => return Err(invalid("counted", "a dry run gives it, and takes none")),
        (false, None) if is_unfiltered(&filter) && !parameters.flag("all")? => {
            return Err(Problem::bad_request("Give a filter, or `all=true` for every job."));
        }
        (false, counted) => Mode::Change { counted },
    };
    check_states(&change, &filter).map_err(|why| invalid("state", why))?;
    let version = parameters.one("version", |text| parse_number(text, 0..=i64::MAX))?;
    let (filter, named) = (Filter { limit, ..filter }, Vec::from_iter(job));
    Ok(ChangeRequest { change, filter, mode, named, version, audience })
}

pub(super) async fn run(app: &App, user: &DashboardUser, request: ChangeRequest) -> Result<Report> {
    let (app, queue) = (app.clone(), app.queue.acting_as(&user.name));
    run_to_completion(async move {
        let is_change = matches!(request.mode, Mode::Change { .. });
        let report = request.run(&queue, |_| false).await;
        if is_change {
            app.counts.invalidate();
        }
        Ok(report?)
    })
    .await
}

pub(super) async fn pause(
    app: &App,
    kind: &str,
    paused: bool,
    is_dry_run: bool,
) -> Result<PauseReport> {
    let (app, kind) = (app.clone(), kind.to_owned());
    run_to_completion(async move {
        let report = set_paused(&app.queue, &kind, paused, is_dry_run).await;
        // Drop the cached counts even if nothing changed, because then the page that asked was out
        // of date.
        if !is_dry_run {
            app.counts.invalidate();
        }
        Ok(report?)
    })
    .await
}

/// Runs `work` in a task of its own. A client that disconnects, as a browser does at a second
/// click, must not stop a change halfway.
pub(super) async fn run_to_completion<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let stopped = |error| {
        Problem::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("It is not known whether the change was made: {error}."),
        )
    };
    tokio::spawn(work).await.map_err(stopped)?
}
