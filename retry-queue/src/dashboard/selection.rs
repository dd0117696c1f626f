//! The jobs that a request's parameters select.

use super::parameters::{Parameters, invalid};
use super::problem::Result;
use crate::__operator::{parse_duration, parse_group};
use crate::{Filter, JobId, JobRecord, Queue, State};

pub(super) const FILTERS: &[&str] = &[
    "id",
    "state",
    "kind",
    "tag",
    "key",
    "priority",
    "cause",
    "error",
    "min_tries",
    "since",
    "older_than",
    "up_to",
];
pub(super) const PAGING: &[&str] = &["limit", "before"];

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 200;

pub(super) fn filter(parameters: &Parameters) -> Result<Filter> {
    let filter = parameters.list("id", str::parse)?.into_iter().fold(Filter::all(), Filter::id);
    let filter = parameters.list("state", parse_state)?.into_iter().fold(filter, Filter::state);
    let filter = parameters.all("kind").fold(filter, Filter::kind);
    let filter = parameters.all("tag").fold(filter, Filter::tag);
    let filter = parameters.all("key").fold(filter, Filter::key);
    let filter =
        parameters.list("priority", str::parse)?.into_iter().fold(filter, Filter::priority);
    let filter = parameters.list("cause", parse_group)?.into_iter().fold(filter, Filter::cause);
    let filter = parameters.all("error").fold(filter, Filter::error);
    Ok(Filter {
        min_tries: parameters.one("min_tries", str::parse)?,
        since: parameters.one("since", parse_duration)?,
        older_than: parameters.one("older_than", parse_duration)?,
        up_to: parameters.one("up_to", str::parse)?,
        ..filter
    })
}

fn parse_state(text: &str) -> std::result::Result<State, String> {
    State::named(&text.to_lowercase()).ok_or_else(|| {
        let names: Vec<&str> = State::ALL.iter().map(|state| state.as_str()).collect();
        format!("`{text}` is not one of {}", names.join(", "))
    })
}

pub(super) fn page_size(parameters: &Parameters) -> Result<u32> {
    match parameters.one("limit", str::parse)?.unwrap_or(DEFAULT_PAGE) {
        size @ 1..=MAX_PAGE => Ok(size),
        _ => Err(invalid("limit", format_args!("it must be from 1 to {MAX_PAGE}"))),
    }
}

/// The newest jobs that match, and the parameters of the next page if there is one.
pub(super) async fn page(
    queue: &Queue,
    parameters: &Parameters,
) -> Result<(Vec<JobRecord>, Option<Parameters>)> {
    let (size, before) = (page_size(parameters)?, parameters.one("before", str::parse::<JobId>)?);
    let filter = Filter { after: before, ..filter(parameters)? };
    let mut jobs = queue.list(filter.newest_first().limit(size + 1)).await?;
    let has_more = jobs.len() > size as usize;
    jobs.truncate(size as usize);
    let next = jobs.last().filter(|_| has_more).map(|last| parameters.with("before", last.id));
    Ok((jobs.into_iter().map(JobRecord::masked).collect(), next))
}

pub(super) async fn job(queue: &Queue, id: JobId) -> Result<JobRecord> {
    job_with_secrets(queue, id).await.map(JobRecord::masked)
}

pub(super) async fn job_with_secrets(queue: &Queue, id: JobId) -> Result<JobRecord> {
    Ok(queue.get(id).await?.ok_or_else(|| crate::Error::not_found(id))?)
}
