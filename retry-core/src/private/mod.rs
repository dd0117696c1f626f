//! What generated code needs. Not public API: it may change in any release.

#![allow(
    clippy::ref_option,
    clippy::unnecessary_wraps,
    clippy::unused_self,
    reason = "a probe has one signature at every rank"
)]

mod block;
mod call;
pub(crate) mod lens;
mod outcome;
mod pattern;
mod plain;
mod previous;
mod probe;
mod recognise;
mod spare;
#[cfg(feature = "test-util")]
pub mod test;
mod value;

pub use core::future::Future;
pub use core::marker::PhantomData;
pub use core::option::Option::{self, None, Some};
pub use core::pin::{Pin, pin};
pub use core::primitive::u32;
pub use core::result::Result::{self, Err, Ok};
pub use core::time::Duration;
pub use core::{concat, error::Error, module_path};

pub use block::outside_block;
pub(crate) use call::Repair;
pub use call::{apply, apply2, classify, label, notify, once, repaired};
#[cfg(feature = "registry")]
pub use inventory;
pub use lens::{
    Blind, Classless, as_job_failure, examine, field_cause, require_classes, static_field_cause,
};
pub use outcome::{
    FromAborted, error_of, from_aborted, retried_error, split, split_result, with_error,
};
pub use pattern::{no_cause, pattern_probe};
pub use plain::{plain_call, probe_filtered, retry_blocking};
pub use previous::{Previous, previous};
pub use probe::{probe, probe_error, probe_type};
pub use recognise::{findable, registrable};
pub use retry_grammar::{Curve, Spread, Steps};
pub use spare::advice::*;
pub use spare::{keep, never_returns, tie};
pub use value::*;

#[cfg(feature = "std")]
pub use crate::attempts::Attempts;
pub use crate::classify::cause::{Cause, Link};
pub use crate::classify::recogniser::Known;
pub use crate::classify::registry::Registration;
pub use crate::decision::Verdict;
pub use crate::engine::{
    Call, Failed, Failure, Permit, Progress, Question, Scope, Stopwatch, Timing,
};
pub use crate::panics::require_unwinding;
#[cfg(feature = "std")]
pub use crate::panics::with_std::{catch, catching, no_panic, panic_text, resume_if_panicked};
pub use crate::rules::Rules;
#[cfg(feature = "std")]
pub use crate::text::scrub::scrub;
pub use crate::text::{Redaction, Text};

/// Lets the queue record through whichever versions of the `metrics` crate are turned on here.
pub mod metrics {
    pub use crate::report::{
        HAS_METRICS as IS_ON, count_labelled as count, record_labelled as record,
    };
}
pub use crate::sleep::alarm::{Alarm, Limited, expire, wait_unless};
pub use crate::sleep::blocking::{block, block_unless, block_with};
#[cfg_attr(
    all(not(feature = "wasm-js"), target_arch = "wasm32", target_os = "unknown"),
    expect(deprecated)
)]
pub use crate::sleep::timer::{AsyncWait, wait, wait_with};
pub use crate::time::Clock;
pub use crate::{
    __a_const_gets_new_guards_at_each_use__make_it_a_static as a_const_gets_new_guards_at_each_use__make_it_a_static,
    __downcast_method as downcast_method, __submit_registration as submit_registration, Aborted,
    Class, Classes, Classification, Classify, Decision, LogLevel, Policy, StopReason,
};

/// mockall copies a method's attributes to the mock's fields and helpers, except those with a few
/// names. So under `#[automock]`, an `impl` block's attribute renames each method's `#[retry]` to
/// `instrument`, which is one of those names.
#[cfg(feature = "macros")]
pub mod unmocked {
    pub use crate::retry as instrument;
}
