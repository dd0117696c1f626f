//! What `retryctl` and the dashboard share, so that they say the same. Not public API.

#![allow(missing_docs, clippy::missing_errors_doc)]

mod backtrace;
mod escape;
#[cfg(feature = "cli")]
pub mod export;
mod fields;
mod holds;
mod input;
#[cfg(feature = "cli")]
pub mod migrate;
mod pause;
mod report;
mod request;
mod rules;
mod store;
mod text;

pub use self::backtrace::users_frames;
pub use self::escape::{json_line, printable};
pub use self::fields::{Arity, FIELDS, Field};
pub use self::holds::{describe_hold, holds_of, stalls, version_of};
pub use self::input::{parse_age, parse_assignment, parse_duration, parse_id, parse_number};
pub use self::pause::{PauseReport, set_paused};
pub use self::report::{Audience, Note, Report};
pub use self::request::{ChangeRequest, Mode};
pub use self::rules::{
    check_states, is_unfiltered, past_tense, why_job_is_skipped, why_state_is_skipped,
};
pub use self::store::{KeyStats, ids_of, inspect, keys, kinds_of, paused_kinds, unknown_kinds};
pub use self::text::{
    exactly, jobs, jobs_with_commas, problem, relative, relative_to, roughly, timestamp, when,
};
