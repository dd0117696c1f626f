//! What a job is failing of, and the groups of jobs that are failing of the same.

mod mask;

use std::collections::HashMap;
use std::hash::Hasher;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::progress::JobProgress;
use crate::{Filter, JobId, State, failure, time};

/// Bounds the memory, where messages differ in ways that no mask takes out.
const MAX_GROUPS: usize = 10_000;

/// The failing jobs of one kind that have one root cause, from [`Queue::errors`](crate::Queue::errors).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ErrorGroup {
    /// A short id, for [`Filter::cause`]. It is the same in every store.
    pub group: String,
    /// The jobs' `name`.
    pub kind: String,
    /// The root cause's message, with `#` for numbers, ids and addresses.
    pub root_cause: String,
    /// How many jobs there are.
    pub count: u64,
    /// How many of them are dead.
    pub dead: u64,
    /// How many of them are waiting after a postponement.
    pub postponed: u64,
    /// The earliest of the jobs' latest failures.
    #[serde(with = "time::required")]
    pub first_seen: SystemTime,
    /// The latest of them.
    #[serde(with = "time::required")]
    pub last_seen: SystemTime,
    /// The job that failed last.
    pub example_id: JobId,
    /// Its error, with all its causes.
    pub example: String,
}

/// A job's latest failure or postponement.
#[derive(Deserialize)]
pub(crate) struct Problem {
    #[serde(with = "time::required")]
    at: SystemTime,
    error: String,
    #[serde(default)]
    causes: Vec<String>,
    location: Option<String>,
    #[serde(skip)]
    pub(crate) is_postponement: bool,
}

impl Problem {
    pub(crate) fn read(
        state: State,
        failures: Option<&str>,
        progress: Option<String>,
    ) -> Option<Self> {
        let progress = JobProgress::from_stored(progress.filter(|_| state.is_waiting()));
        if let Some(it) = progress.filter(|it| it.postponements > 0).and_then(|it| it.postponement)
        {
            return Some(Self {
                at: it.at,
                error: it.reason,
                causes: it.causes,
                location: None,
                is_postponement: true,
            });
        }
        let history: Vec<&serde_json::value::RawValue> = serde_json::from_str(failures?).ok()?;
        serde_json::from_str(history.last()?.get()).ok()
    }

    pub(crate) fn meets(&self, filter: &Filter, kind: &str) -> bool {
        let has_text = |text: &String| self.text().to_lowercase().contains(text);
        let is_of_group = || filter.causes.contains(&group_id(kind, &self.cause()));
        filter.error_texts.iter().all(has_text) && (filter.causes.is_empty() || is_of_group())
    }

    fn text(&self) -> String {
        std::iter::once(&self.error)
            .chain(&self.causes)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(": ")
    }

    /// Two panics with one message are different faults if they are in different places.
    fn cause(&self) -> String {
        let masked = mask::mask(failure::root_cause(&self.error, &self.causes));
        self.location.as_ref().map(|place| format!("{masked} (at {place})")).unwrap_or(masked)
    }
}

fn group_id(kind: &str, cause: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    for part in [kind, "\0", cause] {
        hasher.write(part.as_bytes());
    }
    let hash = hasher.finish();
    format!("{:08x}", (hash ^ (hash >> 32)) & 0xffff_ffff)
}

#[derive(Default)]
pub(crate) struct Groups(HashMap<(String, String), ErrorGroup>);

impl Groups {
    pub(crate) fn add(&mut self, id: JobId, kind: String, state: State, problem: &Problem) {
        let mut key = (kind, problem.cause());
        if self.0.len() >= MAX_GROUPS && !self.0.contains_key(&key) {
            key.1 = format!("(further causes, beyond the first {MAX_GROUPS})");
        }
        let group = self.0.entry(key).or_insert_with_key(|(kind, cause)| ErrorGroup {
            group: group_id(kind, cause),
            kind: kind.clone(),
            root_cause: cause.clone(),
            count: 0,
            dead: 0,
            postponed: 0,
            first_seen: problem.at,
            last_seen: problem.at,
            example_id: id,
            example: String::new(),
        });
        group.count += 1;
        group.dead += u64::from(state == State::Dead);
        group.postponed += u64::from(problem.is_postponement);
        group.first_seen = group.first_seen.min(problem.at);
        if problem.at >= group.last_seen {
            (group.last_seen, group.example_id, group.example) = (problem.at, id, problem.text());
        }
    }

    pub(crate) fn largest_first(self) -> Vec<ErrorGroup> {
        let mut groups: Vec<ErrorGroup> = self.0.into_values().collect();
        groups.sort_by(|one, other| {
            (other.count, &one.kind, &one.root_cause).cmp(&(
                one.count,
                &other.kind,
                &other.root_cause,
            ))
        });
        groups
    }
}
