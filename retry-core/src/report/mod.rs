//! Tracing events and metrics. Without their features, these functions do nothing.

#![cfg_attr(
    not(all(feature = "tracing", any(feature = "metrics-024", feature = "metrics-025"))),
    allow(unused)
)]

#[cfg(feature = "tracing")]
mod events;
#[cfg(any(feature = "metrics-024", feature = "metrics-025"))]
mod metrics;
#[cfg(not(any(feature = "metrics-024", feature = "metrics-025")))]
#[path = "no_metrics.rs"]
mod metrics;

use core::time::Duration;

pub(crate) use metrics::start_waiting_gauge;
pub use metrics::{GaugeGuard, HAS_METRICS, count_labelled, record_labelled};

use crate::Classes;
use crate::decision::{Obstacle, Verdict};
use crate::rules::Rules;
use crate::text::{Label, Text};

pub(crate) const IS_BUILT_IN: bool =
    cfg!(any(feature = "tracing", feature = "metrics-024", feature = "metrics-025"));

/// A failure, and what follows it.
pub(crate) struct Report<'a> {
    pub(crate) attempt: u32,
    pub(crate) verdict: Verdict,
    pub(crate) classes: Classes,
    pub(crate) error: Text<'a>,
    pub(crate) other_attempt_is_running: bool,
    /// False if a guard refused the attempt.
    pub(crate) ran: bool,
    /// What stopped a retry that the filters allowed.
    pub(crate) obstacle: Option<Obstacle>,
    /// A class filter turned down an error whose type has no known classes.
    pub(crate) is_unknown_type: bool,
}

/// A breaker's change of state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BreakerChange {
    Opened,
    /// The first probe since it opened has begun.
    Probing,
    /// A probe has failed.
    Reopened,
    Closed,
}

#[cold]
#[inline(never)]
pub(crate) fn recovered(rules: &Rules, label: Label<'_>, failures: u32) {
    if !rules.site.is_silent() {
        #[cfg(feature = "tracing")]
        events::recovered(rules, label, failures);
        metrics::count("retry_recoveries_total", rules);
    }
}

pub(crate) fn failed(rules: &Rules, label: Label<'_>, report: &Report<'_>) {
    if !rules.site.is_silent() {
        #[cfg(feature = "tracing")]
        events::failed(rules, label, report);
        metrics::failed(rules, report);
    }
}

/// Notes that the call is about to wait. The code that waits then calls [`start_waiting_gauge`].
pub(crate) fn will_wait(rules: &Rules) {
    if !rules.site.is_silent() {
        metrics::will_wait(rules);
    }
}

#[cold]
pub(crate) fn waits_for_turn(rules: &Rules, wait: Duration) {
    metrics::waits(rules, "throttle", wait);
}

#[cfg(feature = "std")]
pub(crate) fn hedge_sent(rules: &Rules, label: Label<'_>) {
    #[cfg(feature = "tracing")]
    events::hedge_sent(rules, label);
    metrics::count("retry_hedges_total", rules);
}

#[cfg(feature = "std")]
#[cold]
pub(crate) fn hedge_won(rules: &Rules) {
    metrics::count("retry_hedges_won_total", rules);
}

/// The breaker counts as being in its new state for as long as the result is kept.
#[cfg(feature = "std")]
pub(crate) fn breaker_changed(
    rules: &Rules,
    label: Label<'_>,
    change: BreakerChange,
) -> GaugeGuard {
    #[cfg(feature = "tracing")]
    events::breaker_changed(rules, label, change);
    metrics::breaker_changed(rules, change)
}

/// What events and metrics call the function.
#[cfg(feature = "std")]
fn name<B: ?Sized>(rules: &Rules<B>) -> std::string::String {
    rules.name.map_or_else(|| std::string::ToString::to_string(&rules.site), Into::into)
}
