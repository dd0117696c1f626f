use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::meter::{Meter, Timeline};
use crate::lock::lock;
use crate::report::{self, BreakerChange, GaugeGuard};
use crate::rules::Rules;
use crate::text::Label;
use crate::time::{Clock, Moment};

const DEFAULT_OPEN_FOR: Duration = Duration::from_secs(10);

/// A circuit breaker: when a service keeps failing, calls fail at once instead of reaching it.
///
/// It opens when, over the last [`window`](Self::window), there were at least
/// [`min_calls`](Self::min_calls) attempts and [`failure_ratio`](Self::failure_ratio) of them
/// failed. After [`open_for`](Self::open_for) it lets one probe through, which closes it or opens
/// it again. If a probe is dropped or panics, another may start. Another may also start if the
/// probe is still running after `open_for` (10 s, if that is zero).
///
/// Only retryable failures count against the service. An error that the filters reject, such as a
/// 404, counts as a success, because the service answered. If that error is `Transient` or
/// `Cancelled`, it is not counted at all. A refused attempt fails with
/// [`Aborted::CircuitOpen`](crate::Aborted::CircuitOpen).
///
/// ```
/// # #[cfg(feature = "macros")] {
/// use retry_core::{Breaker, BreakerState, retry};
/// use std::{io, time::Duration};
///
/// static PAYMENTS: Breaker = Breaker::new().min_calls(2).open_for(Duration::from_secs(10));
///
/// #[retry(backoff = "none", breaker = PAYMENTS)]
/// fn stock() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// assert!(stock().is_err());
/// assert_eq!(PAYMENTS.state(), BreakerState::Open);
/// assert_eq!(stock().unwrap_err().to_string(), "the circuit breaker is open");
/// # }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Breaker {
    failure_ratio: f64,
    min_calls: u32,
    window: Duration,
    open_for: Duration,
    timeline: Timeline,
    calls: Meter,
    failures: Meter,
    /// Incremented at each change of state, so that the result of an attempt admitted in an earlier
    /// state is ignored. It is even while the breaker is closed, so that a success takes no lock.
    generation: AtomicU32,
    circuit: Mutex<Circuit>,
    #[cfg(feature = "test-util")]
    id: crate::recording::fresh_guards::GuardId,
}

/// Whether a [`Breaker`] lets calls through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BreakerState {
    /// All calls run.
    Closed,
    /// No call runs.
    Open,
    /// One probe at a time may run.
    HalfOpen,
}

#[derive(Debug)]
struct Circuit {
    opened: Option<(Moment, Clock)>,
    /// When the latest probe began. It can be upgraded only while that probe's ticket exists.
    probe: Weak<Moment>,
    /// Counts the breaker in the gauge `retry_breaker_state` while it is open or half open.
    gauge: GaugeGuard,
}

impl Circuit {
    const fn new(opened: Option<(Moment, Clock)>) -> Self {
        Self { opened, probe: Weak::new(), gauge: GaugeGuard::NOTHING }
    }
}

/// Permission to run one attempt. It borrows nothing, so the body may use the breaker's owner
/// freely.
#[derive(Debug)]
pub(crate) struct Ticket {
    generation: u32,
    probe: Option<Arc<Moment>>,
}

impl Ticket {
    #[inline]
    pub(crate) fn is_probe(&self) -> bool {
        self.probe.is_some()
    }
}

impl Breaker {
    /// A closed breaker that opens for 10 s when half of at least 10 attempts in 30 s fail.
    pub const fn new() -> Self {
        Self {
            failure_ratio: 0.5,
            min_calls: 10,
            window: Duration::from_secs(30),
            open_for: DEFAULT_OPEN_FOR,
            timeline: Timeline::new(),
            calls: Meter::new(),
            failures: Meter::new(),
            generation: AtomicU32::new(0),
            circuit: Mutex::new(Circuit::new(None)),
            #[cfg(feature = "test-util")]
            id: crate::recording::fresh_guards::GuardId::new(),
        }
    }

    /// The share of attempts that must fail for it to open.
    ///
    /// # Panics
    /// If `ratio` is not above 0 and at most 1.
    pub const fn failure_ratio(mut self, ratio: f64) -> Self {
        assert!(ratio > 0.0 && ratio <= 1.0, "a failure ratio must be above 0 and at most 1");
        self.failure_ratio = ratio;
        self
    }

    /// It stays closed while the window holds fewer attempts than this.
    pub const fn min_calls(mut self, calls: u32) -> Self {
        self.min_calls = calls;
        self
    }

    /// How long an attempt is remembered, to within a tenth.
    ///
    /// # Panics
    /// If `window` is zero.
    pub const fn window(mut self, window: Duration) -> Self {
        assert!(!window.is_zero(), "a breaker's window cannot be zero");
        self.window = window;
        self
    }

    /// How long it stays open before a probe.
    pub const fn open_for(mut self, duration: Duration) -> Self {
        self.open_for = duration;
        self
    }

    /// The present state, for metrics and health checks.
    #[must_use]
    pub fn state(&self) -> BreakerState {
        forward_to_test_copy!(self.state());
        self.state_of(&lock(&self.circuit))
    }

    /// Closes it and forgets its failures, for an operator who knows that the service is back.
    pub fn reset(&self) {
        forward_to_test_copy!(self.reset());
        self.replace_circuit(lock(&self.circuit), Circuit::new(None));
    }

    fn state_of(&self, circuit: &Circuit) -> BreakerState {
        match circuit.opened {
            None => BreakerState::Closed,
            Some((at, clock)) if clock.now().since(at) < self.open_for => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    /// A ticket, unless the attempt is refused.
    #[inline]
    pub(crate) fn admit(&self, rules: &Rules) -> Option<Ticket> {
        forward_to_test_copy!(self.admit(rules));
        self.admit_if_closed().or_else(|| self.admit_probe(rules))
    }

    #[inline]
    pub(crate) fn admit_if_closed(&self) -> Option<Ticket> {
        forward_to_test_copy!(self.admit_if_closed());
        let generation = self.generation.load(Relaxed);
        (generation % 2 == 0).then_some(Ticket { generation, probe: None })
    }

    #[cold]
    fn admit_probe(&self, rules: &Rules) -> Option<Ticket> {
        let mut circuit = lock(&self.circuit);
        let probe = match self.state_of(&circuit) {
            BreakerState::Closed => return self.admit_if_closed(),
            BreakerState::HalfOpen if !self.is_probing(&circuit, rules.clock) => {
                Arc::new(rules.clock.now())
            }
            BreakerState::HalfOpen | BreakerState::Open => return None,
        };
        let is_first = Weak::ptr_eq(&circuit.probe, &Weak::new());
        circuit.probe = Arc::downgrade(&probe);
        let generation = self.generation.load(Relaxed);
        drop(circuit);
        if is_first {
            self.report(generation, BreakerChange::Probing, rules, None);
        }
        Some(Ticket { generation, probe: Some(probe) })
    }

    /// Whether a probe is running. One that has run too long is ignored, so that it cannot keep the
    /// breaker half open for ever.
    fn is_probing(&self, circuit: &Circuit, clock: Clock) -> bool {
        let longest_probe = if self.open_for.is_zero() { DEFAULT_OPEN_FOR } else { self.open_for };
        circuit.probe.upgrade().is_some_and(|began| clock.now().since(*began) < longest_probe)
    }

    /// Counts an attempt's result, and returns whether the breaker is now open.
    #[inline]
    #[allow(clippy::needless_pass_by_value, reason = "a probe's place is freed here")]
    pub(crate) fn record(
        &self,
        ticket: Ticket,
        failed: bool,
        rules: &Rules,
        label: Label<'_>,
    ) -> bool {
        forward_to_test_copy!(self.record(ticket, failed, rules, label));
        if ticket.generation == self.generation.load(Relaxed) {
            let now = self.timeline.now(rules.clock);
            self.calls.count(now, self.window);
            if ticket.probe.is_some() || (failed && self.count_failure(now)) {
                self.change(ticket.generation, failed, rules, label);
            }
        }
        self.generation.load(Relaxed) % 2 == 1
    }

    /// Counts a failure, and returns whether the breaker should open.
    #[expect(clippy::cast_precision_loss, reason = "the counts are far below 2^52")]
    fn count_failure(&self, now: u64) -> bool {
        self.failures.count(now, self.window);
        let [calls, failures] =
            [&self.calls, &self.failures].map(|meter| meter.total(now, self.window));
        calls >= u64::from(self.min_calls) && failures as f64 / calls as f64 >= self.failure_ratio
    }

    #[cold]
    fn change(&self, from_generation: u32, opens: bool, rules: &Rules, label: Label<'_>) {
        let circuit = lock(&self.circuit);
        if from_generation != self.generation.load(Relaxed) {
            return;
        }
        let change = match (opens, circuit.opened) {
            (true, None) => BreakerChange::Opened,
            (true, Some(_)) => BreakerChange::Reopened,
            (false, _) => BreakerChange::Closed,
        };
        let next = Circuit::new(opens.then(|| (rules.clock.now(), rules.clock)));
        self.report(self.replace_circuit(circuit, next), change, rules, label);
    }

    /// Returns the new generation.
    fn replace_circuit(&self, mut circuit: MutexGuard<'_, Circuit>, next: Circuit) -> u32 {
        let next_closed = (self.generation.load(Relaxed) | 1).wrapping_add(1);
        let generation = next_closed | u32::from(next.opened.is_some());
        let _previous = core::mem::replace(&mut *circuit, next);
        self.calls.clear();
        self.failures.clear();
        self.generation.store(generation, Relaxed);
        drop(circuit);
        generation
    }

    /// Sends the event and the metrics outside the lock, because a tracing subscriber or a metrics
    /// recorder is user code.
    fn report(&self, generation: u32, change: BreakerChange, rules: &Rules, label: Label<'_>) {
        let mut gauge = report::breaker_changed(rules, label, change);
        let mut circuit = lock(&self.circuit);
        if generation == self.generation.load(Relaxed) {
            core::mem::swap(&mut circuit.gauge, &mut gauge);
        }
    }
}

impl Default for Breaker {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "test-util")]
impl crate::recording::fresh_guards::Guard for Breaker {
    fn id(&self) -> &crate::recording::fresh_guards::GuardId {
        &self.id
    }

    fn unused(&self) -> Self {
        let Self { failure_ratio, min_calls, window, open_for, .. } = *self;
        Self { failure_ratio, min_calls, window, open_for, ..Self::new() }
    }
}
