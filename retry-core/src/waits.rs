//! The arithmetic of back-off, in saturating nanoseconds.

use core::borrow::Borrow;

use retry_grammar::{Curve, Schedule, Spread, Steps};

use crate::random::between;

/// Computes the waits of a back-off, whether it is a `Backoff`, a `SmallBackoff` or a pointer to a
/// profile.
pub trait Waits: Send + Sync {
    /// The wait after failure number `failure`, counted from 1.
    fn wait(&self, failure: u32, previous: u64) -> u64;

    /// As `wait`, but without jitter. For `decorrelated` it is the longest possible wait.
    fn before_jitter(&self, failure: u32, previous: u64) -> u64;

    fn is_random(&self) -> bool;
}

/// A back-off that is small enough to store in a future. The 16 entries of `steps(…)` would take
/// 192 bytes in every future, so with `std` they are boxed.
#[cfg(feature = "std")]
pub type SmallBackoff = Schedule<std::boxed::Box<Steps>>;
#[cfg(not(feature = "std"))]
pub type SmallBackoff = Schedule;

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
