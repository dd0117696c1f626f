//! The metrics. Their names are listed in docs/attribute/production.md.

use core::cell::Cell;
use core::time::Duration;
use std::boxed::Box;
use std::string::String;
use std::vec::Vec;

use super::{BreakerChange, Report, name};
use crate::rules::Rules;
use crate::{Class, Classes, StopReason};

/// Runs the statement for each version of the `metrics` crate that is turned on, as `facade`.
macro_rules! in_each_version {
    (|$facade:ident| $statement:expr) => {
        #[cfg(feature = "metrics-024")]
        {
            use metrics_024 as $facade;
            $statement;
        }
        #[cfg(feature = "metrics-025")]
        {
            use metrics as $facade;
            $statement;
        }
    };
}

type Labels = Vec<(&'static str, String)>;

fn labels(rules: &Rules, others: &[(&'static str, &str)]) -> Labels {
    let others = others.iter().map(|(label, value)| (*label, (*value).into()));
    [("name", name(rules))].into_iter().chain(others).collect()
}

pub const HAS_METRICS: bool = true;

pub fn count_labelled(metric: &'static str, labels: &[(&'static str, &'static str)]) {
    in_each_version!(|facade| facade::counter!(metric, labels).increment(1));
}

pub fn record_labelled(
    metric: &'static str,
    labels: &[(&'static str, &'static str)],
    time: Duration,
) {
    in_each_version!(|facade| facade::histogram!(metric, labels).record(time));
}

fn count_with(metric: &'static str, labels: &Labels) {
    in_each_version!(|facade| facade::counter!(metric, labels).increment(1));
}

pub(super) fn count(metric: &'static str, rules: &Rules) {
    count_with(metric, &labels(rules, &[]));
}

pub(super) fn failed(rules: &Rules, report: &Report<'_>) {
    let class = ("class", most_specific(report.classes).map_or("none", Class::name));
    match report.verdict {
        Ok(_) if report.other_attempt_is_running => {}
        Ok(wait) => {
            count_with("retry_retries_total", &labels(rules, &[class]));
            waits(rules, "backoff", wait);
        }
        Err(reason) => {
            count_with("retry_give_ups_total", &labels(rules, &[class, ("reason", label(reason))]));
        }
    }
}

pub(super) fn waits(rules: &Rules, cause: &'static str, wait: Duration) {
    let labels = labels(rules, &[("cause", cause)]);
    in_each_version!(|facade| facade::histogram!("retry_wait_seconds", &labels).record(wait));
}

pub(super) fn breaker_changed(rules: &Rules, change: BreakerChange) -> GaugeGuard {
    let state = match change {
        BreakerChange::Closed => "closed",
        BreakerChange::Opened | BreakerChange::Reopened => "open",
        BreakerChange::Probing => "half_open",
    };
    let labels = labels(rules, &[("state", state)]);
    count_with("retry_breaker_changes_total", &labels);
    if change == BreakerChange::Closed {
        GaugeGuard::NOTHING
    } else {
        GaugeGuard::in_gauge("retry_breaker_state", &labels)
    }
}

/// Adds one to a gauge until it is dropped, so that a call or a breaker that goes away leaves no count behind.
#[derive(Debug)]
pub struct GaugeGuard(Option<Box<Gauges>>);

#[derive(Debug)]
struct Gauges {
    #[cfg(feature = "metrics-024")]
    of_024: metrics_024::Gauge,
    #[cfg(feature = "metrics-025")]
    of_025: metrics::Gauge,
}

impl Gauges {
    fn add(&self, amount: f64) {
        #[cfg(feature = "metrics-024")]
        self.of_024.increment(amount);
        #[cfg(feature = "metrics-025")]
        self.of_025.increment(amount);
    }
}

impl GaugeGuard {
    pub(crate) const NOTHING: Self = Self(None);

    fn in_gauge(metric: &'static str, labels: &Labels) -> Self {
        let gauges = Gauges {
            #[cfg(feature = "metrics-024")]
            of_024: metrics_024::gauge!(metric, labels),
            #[cfg(feature = "metrics-025")]
            of_025: metrics::gauge!(metric, labels),
        };
        gauges.add(1.0);
        Self(Some(gauges.into()))
    }
}

// A gauge holds the user's recorder, which may not be unwind safe, but a call never reads a gauge
// after a panic.
impl core::panic::UnwindSafe for GaugeGuard {}
impl core::panic::RefUnwindSafe for GaugeGuard {}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.iter().for_each(|gauges| gauges.add(-1.0));
    }
}

std::thread_local! {
    /// Passes a call's metric labels from its verdict to its wait, which begins in the same poll.
    /// Passing them as an argument would add to the generated code of every function.
    static NEXT_WAIT_LABELS: Cell<Option<Labels>> = const { Cell::new(None) };
}

pub(super) fn will_wait(rules: &Rules) {
    // A retry may run in a destructor, after the thread's locals are gone.
    let _ = NEXT_WAIT_LABELS.try_with(|next| next.set(Some(labels(rules, &[]))));
}

/// Adds the call that last called `will_wait`, if any, to the gauge `retry_calls_waiting`, until
/// the result is dropped.
pub(crate) fn start_waiting_gauge() -> GaugeGuard {
    let labels = NEXT_WAIT_LABELS.try_with(Cell::take).ok().flatten();
    labels
        .map_or(GaugeGuard::NOTHING, |labels| GaugeGuard::in_gauge("retry_calls_waiting", &labels))
}

fn most_specific(classes: Classes) -> Option<Class> {
    use Class::{
        Cancelled, Connect, Contention, Disconnected, Io, Throttled, Timeout, Transient,
        Unavailable,
    };

    [Cancelled, Throttled, Connect, Timeout, Disconnected, Contention, Unavailable, Transient, Io]
        .into_iter()
        .find(|class| classes.contains(*class))
}

fn label(reason: StopReason) -> &'static str {
    match reason {
        StopReason::Exhausted => "exhausted",
        StopReason::NotRetryable => "not_retryable",
        StopReason::Deadline => "deadline",
        StopReason::HintTooLong => "hint_too_long",
        StopReason::Budget => "budget",
        StopReason::CircuitOpen => "circuit_open",
        StopReason::Cancelled => "cancelled",
        StopReason::Stopped => "stopped",
        StopReason::Throttled => "throttled",
    }
}
