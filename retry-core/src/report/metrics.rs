//! The names are listed in docs/production.md.

use core::time::Duration;

use metrics::{counter, histogram};

use super::Report;
use crate::{BreakerState, Class, Classes, StopReason};

pub(super) fn failed(name: &'static str, report: &Report<'_>) {
    let class = most_specific(report.classes).map_or("none", Class::name);
    match report.verdict {
        Ok(_) if report.is_beside_another => {}
        Ok(wait) => {
            counter!("retry_retries_total", "name" => name, "class" => class).increment(1);
            waits(name, "backoff", wait);
        }
        Err(reason) => {
            let reason = label(reason);
            counter!("retry_give_ups_total", "name" => name, "class" => class, "reason" => reason)
                .increment(1);
        }
    }
}

pub(super) fn recovered(name: &'static str) {
    counter!("retry_recoveries_total", "name" => name).increment(1);
}

pub(super) fn waits(name: &'static str, cause: &'static str, wait: Duration) {
    histogram!("retry_wait_seconds", "name" => name, "cause" => cause).record(wait);
}

pub(super) fn hedge_sent(name: &'static str) {
    counter!("retry_hedges_total", "name" => name).increment(1);
}

pub(super) fn hedge_won(name: &'static str) {
    counter!("retry_hedges_won_total", "name" => name).increment(1);
}

pub(super) fn breaker_changed(name: &'static str, state: BreakerState) {
    let state = match state {
        BreakerState::Closed => "closed",
        BreakerState::Open => "open",
        BreakerState::HalfOpen => "half_open",
    };
    counter!("retry_breaker_changes_total", "name" => name, "state" => state).increment(1);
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
