//! Tracing events and metrics. Without their features they are nothing.

#![cfg_attr(not(all(feature = "tracing", feature = "metrics-025")), allow(unused))]

#[cfg(feature = "tracing")]
mod events;
#[cfg(feature = "metrics-025")]
mod metrics;
#[cfg(feature = "std")]
pub(crate) mod scrub;
mod text;

use core::time::Duration;

pub use text::{Label, Redaction, Text};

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

/// Why a request that failed cannot be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "reqwest-middleware-05"), allow(dead_code))]
pub(crate) enum Obstacle {
    NoCopy,
    MayHaveRun,
    /// It looks turned away, but the client may have followed a redirect unseen.
    UnwatchedRedirects,
    /// The same, for a service inside the layer.
    InnerRedirects,
}

/// A failure, and what follows it.
pub(crate) struct Report<'a> {
    pub(crate) attempt: u32,
    pub(crate) verdict: Verdict,
    pub(crate) classes: Classes,
    pub(crate) error: Text<'a>,
    pub(crate) is_beside_another: bool,
    /// What stopped a retry that the filters allowed.
    pub(crate) obstacle: Option<Obstacle>,
    /// A class filter turned down an error whose type has no known classes.
    pub(crate) is_unknown_type: bool,
}

#[cold]
#[inline(never)]
pub(crate) fn recovered(rules: &Rules, label: Label<'_>, failures: u32) {
    if !rules.function.is_empty() {
        #[cfg(feature = "tracing")]
        events::recovered(rules, label, failures);
        #[cfg(feature = "metrics-025")]
        metrics::recovered(name(rules));
    }
}

pub(crate) fn failed(rules: &Rules, label: Label<'_>, report: &Report<'_>) {
    if !rules.function.is_empty() {
        #[cfg(feature = "tracing")]
        events::failed(rules, label, report);
        #[cfg(feature = "metrics-025")]
        metrics::failed(name(rules), report);
    }
}

#[cold]
pub(crate) fn waits_for_turn(rules: &Rules, wait: Duration) {
    #[cfg(feature = "metrics-025")]
    metrics::waits(name(rules), "throttle", wait);
}

#[cfg(feature = "std")]
pub(crate) fn hedge_sent(rules: &Rules, label: Label<'_>) {
    #[cfg(feature = "tracing")]
    events::hedge_sent(rules, label);
    #[cfg(feature = "metrics-025")]
    metrics::hedge_sent(name(rules));
}

#[cfg(feature = "std")]
#[cold]
pub(crate) fn hedge_won(rules: &Rules) {
    #[cfg(feature = "metrics-025")]
    metrics::hedge_won(name(rules));
}

#[cfg(feature = "std")]
pub(crate) fn breaker_changed(rules: &Rules, state: crate::BreakerState) {
    #[cfg(feature = "metrics-025")]
    metrics::breaker_changed(name(rules), state);
}

/// What events and metrics call the function.
fn name(rules: &Rules) -> &'static str {
    rules.name.unwrap_or(rules.function)
}
