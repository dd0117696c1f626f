//! The jobs that a preview counted, so that the change which follows it touches no others.

use std::sync::Arc;

use crate::JobId;

/// The counted jobs, sorted by id. A job has a version here if it must not have changed since the
/// preview.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counted(Arc<Vec<(JobId, Option<i64>)>>);

/// Whether the preview counted a job that matches the change's filter now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Membership {
    Counted,
    ChangedSince,
    Uncounted,
}

impl Counted {
    pub(crate) fn new(mut jobs: Vec<(JobId, Option<i64>)>) -> Self {
        jobs.sort_unstable();
        Self(Arc::new(jobs))
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.len() as u64
    }

    pub(crate) fn membership(&self, id: JobId, version: i64) -> Membership {
        match self.0.binary_search_by_key(&id, |(id, _)| *id).map(|index| self.0[index].1) {
            Ok(counted) if counted.is_none_or(|counted| counted == version) => Membership::Counted,
            Ok(_) => Membership::ChangedSince,
            Err(_) => Membership::Uncounted,
        }
    }
}

#[cfg(feature = "axum-08")]
impl Counted {
    /// Encodes a JSON array with two numbers for each job: the difference between its id and the
    /// previous id, and its version or -1. Differences keep the text short.
    pub(crate) fn to_stored(&self) -> String {
        let mut previous = 0;
        let mut step = |id: JobId| id.0.wrapping_sub(std::mem::replace(&mut previous, id.0));
        let numbers = self.0.iter().flat_map(|(id, version)| [step(*id), version.unwrap_or(-1)]);
        serde_json::to_string(&numbers.collect::<Vec<i64>>()).expect("numbers are always JSON")
    }

    pub(crate) fn from_stored(text: &str) -> Option<Self> {
        let (numbers, mut id): (Vec<i64>, i64) = (serde_json::from_str(text).ok()?, 0);
        let job = |&[step, version]: &[i64; 2]| {
            id = id.wrapping_add(step);
            (JobId(id), (version >= 0).then_some(version))
        };
        Some(Self::new(numbers.as_chunks().0.iter().map(job).collect()))
    }
}
