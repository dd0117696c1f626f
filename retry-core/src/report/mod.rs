//! Tracing events and metrics. Without their features they are nothing.

#![cfg_attr(not(all(feature = "tracing", feature = "metrics-025")), allow(unused))]

#[cfg(feature = "tracing")]
mod events;
#[cfg(feature = "metrics-025")]
mod metrics;
#[cfg(feature = "std")]
pub(crate) mod scrub;

use core::fmt;
use core::time::Duration;

use crate::Classes;
use crate::engine::{Rules, Verdict};

pub(crate) const IS_BUILT_IN: bool = cfg!(any(feature = "tracing", feature = "metrics-025"));

/// The most severe tracing event that a call may send. More severe ones are sent at this level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LogLevel {
    /// No events.
    Off,
    /// Every event is a trace.
    Trace,
    /// For a loop that is expected to fail, such as a poll.
    Debug,
    /// Retries and give-ups are information.
    Info,
    /// A give-up is only a warning.
    Warn,
    /// The default.
    Error,
}

/// An error's text, if it has any that may be shown.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Display(&'a dyn fmt::Display),
    Debug(&'a dyn fmt::Debug),
    None,
}

/// A failure, and what follows it.
pub(crate) struct Report<'a> {
    pub(crate) attempt: u32,
    pub(crate) verdict: Verdict,
    pub(crate) classes: Classes,
    pub(crate) error: Text<'a>,
    pub(crate) is_beside_another: bool,
}

#[cold]
#[inline(never)]
pub(crate) fn recovered(rules: &Rules, failures: u32) {
    if !rules.name.is_empty() {
        #[cfg(feature = "tracing")]
        events::recovered(rules, failures);
        #[cfg(feature = "metrics-025")]
        metrics::recovered(rules.name);
    }
}

pub(crate) fn failed(rules: &Rules, report: &Report<'_>) {
    if !rules.name.is_empty() {
        #[cfg(feature = "tracing")]
        events::failed(rules, report);
        #[cfg(feature = "metrics-025")]
        metrics::failed(rules.name, report);
    }
}

#[cold]
pub(crate) fn waits_for_turn(rules: &Rules, wait: Duration) {
    #[cfg(feature = "metrics-025")]
    metrics::waits(rules.name, "throttle", wait);
}

#[cfg(feature = "std")]
pub(crate) fn hedge_sent(rules: &Rules) {
    #[cfg(feature = "tracing")]
    events::hedge_sent(rules);
    #[cfg(feature = "metrics-025")]
    metrics::hedge_sent(rules.name);
}

#[cfg(feature = "std")]
#[cold]
pub(crate) fn hedge_won(rules: &Rules) {
    #[cfg(feature = "metrics-025")]
    metrics::hedge_won(rules.name);
}

#[cfg(feature = "std")]
pub(crate) fn breaker_changed(rules: &Rules, state: crate::BreakerState) {
    #[cfg(feature = "metrics-025")]
    metrics::breaker_changed(rules.name, state);
}

/// Says why a failure that would have been retried is not.
#[cfg(feature = "tower-05")]
pub(crate) fn cannot_repeat(rules: &Rules, why: &'static str) {
    #[cfg(feature = "tracing")]
    events::cannot_repeat(rules, why);
}
