//! What generated code needs. Not public API: it may change in any release.

#![allow(
    clippy::ref_option,
    clippy::unnecessary_wraps,
    clippy::unused_self,
    reason = "a probe has one signature at every rank"
)]

mod call;
mod lens;
mod outcome;
mod pattern;
mod plain;
mod probe;
mod recognise;
mod spare;
mod value;

pub use core::future::Future;
pub use core::marker::PhantomData;
pub use core::option::Option::{self, None, Some};
pub use core::pin::{Pin, pin};
pub use core::primitive::u32;
pub use core::result::Result::{self, Err, Ok};
pub use core::time::Duration;
pub use core::{concat, error::Error, module_path};

pub use call::{apply, apply2, notify, once, repaired};
#[cfg(feature = "registry")]
pub use inventory;
pub use lens::{
    Blind, Classifiable, examine, examine_job, field_cause, require_classes, static_field_cause,
};
pub use outcome::{error_of, from_aborted, split, split_result, with_error};
pub use pattern::{no_cause, pattern_probe};
pub use plain::any_error;
pub use probe::{probe, probe_error, probe_type, redacted};
pub use recognise::registrable;
pub use retry_grammar::{Curve, Spread, Steps};
pub use spare::advice::*;
pub use spare::{keep, never_returns, tie};
pub use value::*;

pub use crate::classify::cause::{Cause, Link};
pub use crate::classify::hint::Hint;
pub use crate::classify::registry::Registration;
#[cfg(feature = "std")]
pub use crate::engine::Permit;
pub use crate::engine::{Call, Failed, Failure, Progress, Question, Rules, Stopwatch, Verdict};
pub use crate::time::Clock;
pub use crate::time::blocking::{block, block_unless, block_with};
pub use crate::time::race::Race;
#[cfg_attr(
    all(not(feature = "wasm-js"), target_arch = "wasm32", target_os = "unknown"),
    expect(deprecated)
)]
pub use crate::time::timer::{AsyncWait, expire, wait, wait_unless, wait_with};
pub use crate::trace::Text;
pub use crate::{
    __submit_recogniser as submit_recogniser, Aborted, Class, Classes, Classify, Decision, Policy,
    StopReason,
};
