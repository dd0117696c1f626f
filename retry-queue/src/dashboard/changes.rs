//! The changes that the pages and the API make.

use axum::http::StatusCode;
use serde::Serialize;

use super::parameters::{Parameters, invalid};
use super::problem::{Problem, Result};
use super::{App, DashboardUser, selection};
use crate::__operator::{
    PauseReport, Report, check_states, is_unfiltered, parse_assignment, parse_duration, set_paused,
    spares,
};
use crate::{Change, Changed, Filter, JobId, Relaunch, State};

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

    /// The parameters that say how, and not which jobs.
    pub(super) fn options(self) -> &'static [&'static str] {
        if self == Self::Relaunch {
            &["spread", "limit", "keep_tries", "restart", "set"]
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
            ..Relaunch::new()
        };
        for text in parameters.all("set") {
            let (name, value) = parse_assignment(text).map_err(|why| invalid("set", why))?;
            options = options.set(name, value);
        }
        Ok(options.into())
    }
}

/// A change that has been checked, and is yet to be made.
pub(super) struct Order {
    change: Change,
    filter: Filter,
    /// The job of the route, which must exist.
    job: Option<JobId>,
    is_dry_run: bool,
}

pub(super) struct Outcome {
    pub(super) change: Change,
    pub(super) changed: Changed,
    is_dry_run: bool,
    /// Why the one job that was named is as it was.
    pub(super) note: Option<String>,
}

impl Order {
    pub(super) fn read(verb: Verb, job: Option<JobId>, parameters: &Parameters) -> Result<Self> {
        let change = verb.change(parameters)?;
        let filter = job.into_iter().fold(selection::filter(parameters)?, Filter::id);
        let filter = Filter { limit: parameters.one("limit", str::parse)?, ..filter };
        let is_dry_run = parameters.flag("dry_run")?;
        if is_unfiltered(&filter) && !parameters.flag("all")? && !is_dry_run {
            return Err(Problem::bad_request("Give a filter, or `all=true` for every job."));
        }
        check_states(&change, &filter.states).map_err(|why| invalid("state", why))?;
        Ok(Self { change, filter, job, is_dry_run })
    }

    pub(super) async fn run(self, app: &App, user: &DashboardUser) -> Result<Outcome> {
        let (app, queue) = (app.clone(), app.queue.acting_as(&user.name));
        let Self { change, filter, job, is_dry_run } = self;
        to_its_end(async move {
            let changed = if is_dry_run {
                queue.preview(change.clone(), filter.clone()).await?
            } else {
                let changed = queue.apply(change.clone(), filter.clone()).await;
                app.counts.forget();
                changed?
            };
            let note = match job.filter(|_| changed.count == 0) {
                Some(id) => {
                    let state = selection::job(&queue, id).await?.state;
                    let reason = spares(&change, state).unwrap_or(match state {
                        _ if changed.skipped > 0 => "an unfinished job has the same unique value",
                        State::Succeeded if filter.states.is_empty() => {
                            "add `state=succeeded` to run it again"
                        }
                        _ => "its state has changed",
                    });
                    Some(format!("Job {id} ({state}) was left: {reason}."))
                }
                None => None,
            };
            Ok(Outcome { change, changed, is_dry_run, note })
        })
        .await
    }
}

impl Outcome {
    pub(super) fn report(&self) -> Report<'_> {
        Report { change: &self.change, changed: &self.changed, is_dry_run: self.is_dry_run }
    }
}

/// What `retryctl --json` prints, with what it would say on the side.
#[derive(Serialize)]
pub(super) struct Noted<T> {
    #[serde(flatten)]
    pub(super) report: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) note: Option<String>,
}

impl Serialize for Outcome {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        Noted { report: self.report(), note: self.note.clone() }.serialize(to)
    }
}

pub(super) async fn pause(
    app: &App,
    kind: &str,
    paused: bool,
    is_dry_run: bool,
) -> Result<PauseReport> {
    let (app, kind) = (app.clone(), kind.to_owned());
    to_its_end(async move {
        let report = set_paused(&app.queue, &kind, paused, is_dry_run).await?;
        if report.changed && !is_dry_run {
            app.counts.forget();
        }
        Ok(report)
    })
    .await
}

/// A client that goes away, as a browser does at a second click, must not stop a change halfway.
pub(super) async fn to_its_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let stopped = |error| {
        Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("The change was stopped: {error}."))
    };
    tokio::spawn(work).await.map_err(stopped)?
}
