use core::time::Duration;
use std::sync::{Arc, Mutex, Weak};

use super::lock;
use super::window::Window;
use crate::time::{Clock, Moment};

const DEFAULT_OPEN_FOR: Duration = Duration::from_secs(10);

/// A circuit breaker: when a service keeps failing, calls fail at once instead of reaching it.
///
/// It opens when, over the last [`window`](Self::window), there were at least
/// [`min_calls`](Self::min_calls) attempts and [`failure_ratio`](Self::failure_ratio) of them
/// failed. After [`open_for`](Self::open_for) it lets one probe through, which closes it or opens
/// it again. A probe that is dropped or panics frees its place, and one that is still running after
/// `open_for` (10 s, if that is zero) is joined by another.
///
/// Only retryable failures count against the service: an error that the filters reject, such as a
/// 404, shows that it answers, unless it is `Transient` or `Cancelled`, and then it is not counted at
/// all. A refused attempt fails with [`Aborted::CircuitOpen`](crate::Aborted::CircuitOpen).
///
/// ```
/// # #[cfg(feature = "macros")] {
/// use retry_core::{Breaker, BreakerState, retry};
/// use std::{io, time::Duration};
///
/// static PAYMENTS: Breaker = Breaker::new().min_calls(2).open_for(Duration::from_secs(10));
///
/// #[retry(backoff = "none", breaker = PAYMENTS)]
/// fn charge() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// assert!(charge().is_err());
/// assert_eq!(PAYMENTS.state(), BreakerState::Open);
/// assert_eq!(charge().unwrap_err().to_string(), "the circuit breaker is open");
/// # }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Breaker {
    failure_ratio: f64,
    min_calls: u32,
    window: Duration,
    open_for: Duration,
    circuit: Mutex<Circuit>,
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
    /// When the latest probe began. It is alive while that probe's ticket is.
    probe: Weak<Moment>,
    /// Changes with the state, so that an attempt admitted earlier cannot count later.
    generation: u64,
    recent: Window,
}

/// Leave to run one attempt. It borrows nothing, so the body may use the breaker's owner freely.
#[derive(Debug)]
pub(crate) struct Ticket {
    generation: u64,
    clock: Clock,
    probe: Option<Arc<Moment>>,
}

impl Breaker {
    /// A closed breaker that opens for 10 s when half of at least 10 attempts in 30 s fail.
    pub const fn new() -> Self {
        let circuit =
            Circuit { opened: None, probe: Weak::new(), generation: 0, recent: Window::EMPTY };
        Self {
            failure_ratio: 0.5,
            min_calls: 10,
            window: Duration::from_secs(30),
            open_for: DEFAULT_OPEN_FOR,
            circuit: Mutex::new(circuit),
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
        self.state_of(&lock(&self.circuit))
    }

    fn state_of(&self, circuit: &Circuit) -> BreakerState {
        match circuit.opened {
            None => BreakerState::Closed,
            Some((at, clock)) if clock.now().since(at) < self.open_for => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    /// A ticket, unless the attempt is refused.
    pub(crate) fn admit(&self, clock: Clock) -> Option<Ticket> {
        let mut circuit = lock(&self.circuit);
        let probe = match self.state_of(&circuit) {
            BreakerState::Closed => None,
            BreakerState::HalfOpen if !self.is_probing(&circuit, clock) => {
                let probe = Arc::new(clock.now());
                circuit.probe = Arc::downgrade(&probe);
                Some(probe)
            }
            BreakerState::HalfOpen | BreakerState::Open => return None,
        };
        Some(Ticket { generation: circuit.generation, clock, probe })
    }

    /// A probe that hangs must not keep the breaker half open for ever.
    fn is_probing(&self, circuit: &Circuit, clock: Clock) -> bool {
        let patience = if self.open_for.is_zero() { DEFAULT_OPEN_FOR } else { self.open_for };
        circuit.probe.upgrade().is_some_and(|began| clock.now().since(*began) < patience)
    }

    /// Counts an attempt's result, and returns whether the breaker is now open.
    pub(crate) fn record(&self, ticket: Ticket, failed: bool) -> bool {
        let Ticket { generation, clock, probe } = ticket;
        let now = clock.now();
        let mut circuit = lock(&self.circuit);
        if generation == circuit.generation {
            let changes = probe.is_some() || {
                let tally = circuit.recent.record(failed, now, self.window);
                let ratio = f64::from(tally.failures) / f64::from(tally.calls);
                failed && tally.calls >= self.min_calls && ratio >= self.failure_ratio
            };
            if changes {
                let opened = failed.then_some((now, clock));
                let generation = generation.wrapping_add(1);
                *circuit =
                    Circuit { opened, probe: Weak::new(), generation, recent: Window::EMPTY };
            }
        }
        circuit.opened.is_some()
    }
}

impl Default for Breaker {
    fn default() -> Self {
        Self::new()
    }
}
