//! The jobs that a request's parameters select.

use std::sync::LazyLock;

use super::parameters::{Parameters, check_count, invalid};
use super::problem::Result;
use crate::__operator::{Arity, FIELDS, Field, parse_id, parse_number};
use crate::{Error, Filter, JobId, JobRecord, Queue};

pub(super) static FILTERS: LazyLock<Vec<&str>> =
    LazyLock::new(|| FIELDS.iter().map(|field| field.name).collect());
pub(super) const PAGING: &[&str] = &["limit", "before"];

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 200;

/// The error is the field that is wrong, and why.
pub(super) fn read_filter(
    parameters: &Parameters,
) -> std::result::Result<Filter, (&'static Field, String)> {
    let narrow = |filter: Filter, field: &Field| {
        let texts = || parameters.all(field.name);
        if field.arity == Arity::One && texts().count() > 1 {
            return Err("it is given twice".to_owned());
        }
        check_count(texts().map(|text| field.split(text).len()).sum())?;
        texts().try_fold(filter, |filter, text| field.narrow(filter, text))
    };
    FIELDS
        .iter()
        .try_fold(Filter::all(), |filter, field| narrow(filter, field).map_err(|why| (field, why)))
}

pub(super) fn filter(parameters: &Parameters) -> Result<Filter> {
    read_filter(parameters).map_err(|(field, why)| invalid(field.name, why))
}

pub(super) fn page_size(parameters: &Parameters) -> Result<u32> {
    Ok(parameters.one("limit", |text| parse_number(text, 1..=MAX_PAGE))?.unwrap_or(DEFAULT_PAGE))
}

/// Which page of which jobs.
pub(super) struct Paging {
    filter: Filter,
    size: u32,
    before: Option<JobId>,
}

/// Jobs with their secrets masked, newest first.
pub(super) struct Listing {
    pub(super) jobs: Vec<JobRecord>,
    /// `None` on the first page.
    pub(super) before: Option<JobId>,
    /// The `before` of the next page, if there is one.
    pub(super) next: Option<JobId>,
}

impl Paging {
    pub(super) fn read(parameters: &Parameters) -> Result<Self> {
        let (size, before) = (page_size(parameters)?, parameters.one("before", parse_id)?);
        Ok(Self { filter: filter(parameters)?, size, before })
    }

    pub(super) async fn list(&self, queue: &Queue) -> std::result::Result<Listing, Error> {
        let filter = Filter { after: self.before, ..self.filter.clone() };
        let mut jobs = queue.list(filter.newest_first().limit(self.size + 1)).await?;
        let has_more = jobs.len() > self.size as usize;
        jobs.truncate(self.size as usize);
        let next = jobs.last().filter(|_| has_more).map(|last| last.id);
        Ok(Listing {
            jobs: jobs.into_iter().map(JobRecord::masked).collect(),
            before: self.before,
            next,
        })
    }

    /// As [`Self::list`], but if all the jobs of this page have gone, lists the page that is now
    /// the last.
    pub(super) async fn list_or_last(self, queue: &Queue) -> std::result::Result<Listing, Error> {
        let listing = self.list(queue).await?;
        if !listing.jobs.is_empty() || self.before.is_none() {
            return Ok(listing);
        }
        let oldest = queue.list(self.filter.clone().limit(self.size + 1)).await?;
        Self { before: oldest.get(self.size as usize).map(|job| job.id), ..self }.list(queue).await
    }
}
