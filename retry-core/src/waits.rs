//! The arithmetic of back-off, in saturating nanoseconds.

use core::borrow::Borrow;
use core::iter::FusedIterator;
use core::time::Duration;

use retry_grammar::{Curve, Schedule, Spread, Steps};

use crate::Backoff;
use crate::random::between;

/// A back-off, in whichever form it is held.
pub trait Waits: Send + Sync {
    /// The wait after failure number `failure`, counted from 1.
    fn wait(&self, failure: u32, previous: u64) -> u64;

    /// The same, with nothing drawn at random.
    fn before_jitter(&self, failure: u32, previous: u64) -> u64;

    fn is_random(&self) -> bool;
}

/// A back-off for a future to carry. The 16 entries of `steps(…)` would take 192 bytes in every future,
/// so they go on the heap, where there is one.
#[cfg(feature = "std")]
pub type SmallBackoff = Schedule<std::boxed::Box<Steps>>;
#[cfg(not(feature = "std"))]
pub type SmallBackoff = Schedule;

impl Backoff {
    #[inline]
    pub(crate) fn small(self) -> SmallBackoff {
        self.0.map_steps(Into::into)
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

impl<S: Borrow<Steps> + Send + Sync> Waits for Schedule<S> {
    fn before_jitter(&self, failure: u32, previous: u64) -> u64 {
        let earlier = failure.saturating_sub(1);
        let wait = match self.curve {
            Curve::None => 0,
            Curve::Fixed(wait) => wait,
            Curve::Linear(first, step) => first.saturating_add(step.saturating_mul(earlier.into())),
            Curve::Exp(first, factor) => scale(first, power(factor, earlier)),
            Curve::Fib(first) => first.saturating_mul(fibonacci(failure)),
            Curve::Steps(ref steps) => step_at(steps.borrow(), earlier),
            Curve::Decorrelated(least) => previous.max(least).saturating_mul(3),
        };
        wait.min(self.max.unwrap_or(u64::MAX)).max(self.min)
    }

    fn wait(&self, failure: u32, previous: u64) -> u64 {
        let (floor, cap) = (self.min, self.max.unwrap_or(u64::MAX));
        let mut wait = self.before_jitter(failure, previous);
        if let Curve::Decorrelated(least) = self.curve {
            wait = between(least.min(wait), wait).max(floor);
        }
        match self.spread {
            Spread::None => wait,
            Spread::Full => between(floor, wait),
            Spread::Equal => between(wait.div_ceil(2).max(floor), wait),
            Spread::Percent(percent) => {
                let margin = scale(wait, percent / 100.0).min(wait);
                between((wait - margin).max(floor), wait.saturating_add(margin).min(cap))
            }
        }
    }

    fn is_random(&self) -> bool {
        self.spread != Spread::None || matches!(self.curve, Curve::Decorrelated(_))
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_precision_loss, clippy::cast_sign_loss)]
fn scale(nanos: u64, by: f64) -> u64 {
    if by >= 1.0 && by % 1.0 == 0.0 {
        // Whole factors stay exact beyond the 53 bits of a float.
        return nanos.saturating_mul(by as u64);
    }
    // The cast saturates, and turns the NaN of zero times infinity into zero.
    (nanos as f64 * by + 0.5) as u64
}

// `f64::powi` needs `std`, and its rounding differs between platforms.
fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        if exponent % 2 == 1 {
            result *= base;
        }
        base *= base;
        exponent /= 2;
    }
    result
}

fn fibonacci(n: u32) -> u64 {
    const FIRST_TO_SATURATE: u32 = 94;
    let next = |(a, b): (u64, u64), _| (b, a.saturating_add(b));
    (1..n.min(FIRST_TO_SATURATE)).fold((1, 1), next).0
}

fn step_at(steps: &Steps, mut index: u32) -> u64 {
    let mut last = 0;
    for (wait, repeats) in steps.entries() {
        if index < repeats {
            return wait;
        }
        index -= repeats;
        last = wait;
    }
    last
}

/// The endless waits of a [`Backoff`], from [`Backoff::delays`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Delays {
    backoff: Backoff,
    failures: u32,
    previous: u64,
}

impl Delays {
    pub(crate) const fn new(backoff: Backoff) -> Self {
        Self { backoff, failures: 0, previous: 0 }
    }
}

impl Iterator for Delays {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.failures = self.failures.saturating_add(1);
        self.previous = self.backoff.wait(self.failures, self.previous);
        Some(Duration::from_nanos(self.previous))
    }

    fn nth(&mut self, n: usize) -> Option<Duration> {
        // Only `decorrelated` depends on skipped waits, and a few hundred settle it.
        let walked = n.min(256);
        self.failures = self.failures.saturating_add(u32::try_from(n - walked).unwrap_or(u32::MAX));
        (0..=walked).fold(None, |_, _| self.next())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }
}

impl FusedIterator for Delays {}
