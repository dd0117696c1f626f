//! The transactions of a worker that span several tables: claiming jobs, recording how they ended,
//! asking when there will be work, and deleting old jobs.

pub(crate) mod claim;
pub(crate) mod exchange;
pub(crate) mod peek;
pub(crate) mod prune;
pub(crate) mod settlement;
