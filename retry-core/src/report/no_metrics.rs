//! Stands in for `metrics.rs` when neither of its features is on.

use core::time::Duration;

use super::{BreakerChange, Report};
use crate::rules::Rules;

#[derive(Debug)]
pub struct GaugeGuard;

impl GaugeGuard {
    pub(crate) const NOTHING: Self = Self;
}

pub const HAS_METRICS: bool = false;

#[inline]
pub fn count_labelled(_: &'static str, _: &[(&'static str, &'static str)]) {}

#[inline]
pub fn record_labelled(_: &'static str, _: &[(&'static str, &'static str)], _: Duration) {}

pub(super) fn count(_: &'static str, _: &Rules) {}

pub(super) fn failed(_: &Rules, _: &Report<'_>) {}

pub(super) fn waits(_: &Rules, _: &'static str, _: Duration) {}

pub(super) fn will_wait(_: &Rules) {}

#[inline]
pub(crate) fn start_waiting_gauge() -> GaugeGuard {
    GaugeGuard
}

pub(super) fn breaker_changed(_: &Rules, _: BreakerChange) -> GaugeGuard {
    GaugeGuard
}
