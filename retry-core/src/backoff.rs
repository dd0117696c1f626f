//! Building, parsing and printing a back-off. The arithmetic is in `waits`.

use core::fmt;
use core::iter::FusedIterator;
use core::str::FromStr;
use core::time::Duration;

use retry_grammar::{Curve, MAX_STEPS, Schedule, Spread, Steps};

use crate::ParseError;
use crate::time::nanos;
use crate::waits::{SmallBackoff, Waits};

/// How long to wait after each failure.
///
/// | Text | Wait after failure n | Waits |
/// |---|---|---|
/// | `none` | 0 | |
/// | `fixed(1s)` | always the same | 1, 1, 1 s |
/// | `linear(1s)`, `linear(1s, step = 2s)` | first + (n−1)·step | 1, 2, 3 s |
/// | `exp(1s)`, `exp(1s, factor = 1.5)` | first·factorⁿ⁻¹ | 1, 2, 4 s |
/// | `fib(1s)` | first·F(n) | 1, 1, 2, 3, 5 s |
/// | `decorrelated(1s, max = 1m)` | from the first wait to 3 × the previous, at random | |
/// | `steps(1s, 1m x2, 1h)` | in order; the last repeats | 1 s, 1 m, 1 m, 1 h, 1 h |
///
/// After the waits may come `min = 50ms`, `max = 30s`, and `jitter = full`, `equal` or `25%` (see [`Jitter`]).
/// Arithmetic saturates at 584 years.
///
/// ```
/// use retry_core::Backoff;
/// use std::time::Duration;
///
/// const BUILT: Backoff = Backoff::exp(Duration::from_secs(1)).max(Duration::from_secs(5));
/// assert_eq!("exp(1s, max = 5s)".parse(), Ok(BUILT));
///
/// let seconds: Vec<u64> = BUILT.delays().take(5).map(|wait| wait.as_secs()).collect();
/// assert_eq!(seconds, [1, 2, 4, 5, 5]);
/// ```
#[derive(Clone, Copy, PartialEq)]
#[must_use]
pub struct Backoff(pub(crate) Schedule);

// `Eq` holds for the floats inside, because every constructor rejects NaN.
impl Eq for Backoff {}

/// How a wait is randomised, so that clients that failed together do not return together.
///
/// The wait is capped first, then drawn from the part of the range that is under the cap.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Jitter {
    /// Exact waits.
    None,
    /// From zero to the wait.
    Full,
    /// From half the wait to all of it.
    Equal,
    /// The wait, give or take this percentage of it (0 to 100).
    Percent(f64),
}

impl Backoff {
    pub(crate) const DEFAULT: Self =
        Self::exp(Duration::from_millis(100)).max(Duration::from_secs(10)).jitter(Jitter::Full);

    const fn of(curve: Curve) -> Self {
        Self(Schedule { curve, min: 0, max: None, spread: Spread::None })
    }

    /// No wait.
    pub const fn none() -> Self {
        Self::of(Curve::None)
    }

    /// The same wait every time.
    pub const fn fixed(wait: Duration) -> Self {
        Self::of(Curve::Fixed(nanos(wait)))
    }

    /// 1, 2, 3… times `first`.
    pub const fn linear(first: Duration) -> Self {
        Self::linear_with_step(first, first)
    }

    /// `first`, then `step` longer each time.
    pub const fn linear_with_step(first: Duration, step: Duration) -> Self {
        Self::of(Curve::Linear(nanos(first), nanos(step)))
    }

    /// 1, 2, 4… times `first`.
    pub const fn exp(first: Duration) -> Self {
        Self::exp_with_factor(first, 2.0)
    }

    /// `first`, then `factor` times longer each time.
    ///
    /// # Panics
    /// If `factor` is below 1 or not finite.
    pub const fn exp_with_factor(first: Duration, factor: f64) -> Self {
        assert!(factor >= 1.0 && factor.is_finite(), "the factor must be finite and at least 1");
        Self::of(Curve::Exp(nanos(first), factor))
    }

    /// 1, 1, 2, 3, 5… times `first`.
    pub const fn fib(first: Duration) -> Self {
        Self::of(Curve::Fib(nanos(first)))
    }

    /// A random wait from `least` to three times the previous wait, never above `max`.
    pub const fn decorrelated(least: Duration, max: Duration) -> Self {
        Self::of(Curve::Decorrelated(nanos(least))).max(max)
    }

    /// These waits in order. The last one repeats for ever.
    ///
    /// # Panics
    /// If there are no waits, or more than 16. Consecutive equal waits count as one.
    pub const fn steps(waits: &[Duration]) -> Self {
        assert!(!waits.is_empty(), "steps need at least one wait");
        let mut steps = Steps::EMPTY;
        let (mut index, mut entry) = (0, 0);
        while index < waits.len() {
            let wait = nanos(waits[index]);
            if index > 0 && wait != steps.waits[entry] {
                entry += 1;
                assert!(entry < MAX_STEPS, "steps take 16 different waits at most");
            }
            steps.waits[entry] = wait;
            steps.repeats[entry] += 1;
            index += 1;
        }
        Self::of(Curve::Steps(steps))
    }

    /// Sets the shortest wait. Jitter is then drawn between this minimum and the wait.
    /// [`decorrelated`](Self::decorrelated) has a floor already, and is left as it is.
    ///
    /// # Panics
    /// If `min` is above the [`max`](Self::max).
    pub const fn min(mut self, min: Duration) -> Self {
        if !matches!(self.0.curve, Curve::None | Curve::Decorrelated(_)) {
            self.0.min = nanos(min);
        }
        match self.0.max {
            Some(max) => self.max(Duration::from_nanos(max)),
            None => self,
        }
    }

    /// Caps every wait, jitter included.
    ///
    /// # Panics
    /// If `max` is below the [`min`](Self::min).
    pub const fn max(mut self, max: Duration) -> Self {
        assert!(self.0.min <= nanos(max), "a back-off's `min` cannot be above its `max`");
        if !matches!(self.0.curve, Curve::None) {
            self.0.max = Some(nanos(max));
        }
        self
    }

    /// Randomises the waits. [`decorrelated`](Self::decorrelated) is random already, and is left
    /// as it is.
    ///
    /// # Panics
    /// If a percentage is not between 0 and 100.
    pub const fn jitter(mut self, jitter: Jitter) -> Self {
        let spread = match jitter {
            Jitter::None => Spread::None,
            Jitter::Full => Spread::Full,
            Jitter::Equal => Spread::Equal,
            Jitter::Percent(percent) => {
                assert!(percent >= 0.0 && percent <= 100.0, "jitter must be 0 to 100 percent");
                Spread::Percent(percent.abs())
            }
        };
        if !matches!(self.0.curve, Curve::None | Curve::Decorrelated(_)) {
            self.0.spread = spread;
        }
        self
    }

    /// The waits after the first failure, the second, and so on without end.
    pub const fn delays(&self) -> Delays {
        Delays { backoff: *self, failures: 0, previous: 0 }
    }

    #[inline]
    pub(crate) fn small(self) -> SmallBackoff {
        self.0.map_steps(Into::into)
    }
}

/// `exp(100ms, max = 10s, jitter = full)`
impl Default for Backoff {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl FromStr for Backoff {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        retry_grammar::parse_backoff(text).map(Self).map_err(ParseError)
    }
}

/// Text that parses back to the same back-off.
impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Backoff({self})")
    }
}

impl Waits for Backoff {
    fn wait(&self, failure: u32, previous: u64) -> u64 {
        self.0.wait(failure, previous)
    }

    fn before_jitter(&self, failure: u32, previous: u64) -> u64 {
        self.0.before_jitter(failure, previous)
    }

    fn is_random(&self) -> bool {
        self.0.is_random()
    }
}

/// The endless waits of a [`Backoff`], from [`Backoff::delays`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Delays {
    backoff: Backoff,
    failures: u32,
    previous: u64,
}

impl Iterator for Delays {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.failures = self.failures.saturating_add(1);
        self.previous = self.backoff.wait(self.failures, self.previous);
        Some(Duration::from_nanos(self.previous))
    }

    fn nth(&mut self, n: usize) -> Option<Duration> {
        // Only `decorrelated` depends on the skipped waits, and after a few hundred of them its
        // distribution no longer changes.
        let walked = n.min(256);
        self.failures = self.failures.saturating_add(u32::try_from(n - walked).unwrap_or(u32::MAX));
        (0..=walked).fold(None, |_, _| self.next())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }
}

impl FusedIterator for Delays {}
