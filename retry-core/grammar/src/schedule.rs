//! A parsed back-off, and its `Display`. Times are in nanoseconds.

use core::fmt;

use crate::DurationText;

/// The most entries that `steps(…)` takes.
pub const MAX_STEPS: usize = 16;

/// A parsed back-off. `S` holds the entries of `steps(…)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule<S = Steps> {
    /// How the wait grows.
    pub curve: Curve<S>,
    /// The floor under every wait, or zero.
    pub min: u64,
    /// The cap on every wait.
    pub max: Option<u64>,
    /// How waits are randomised.
    pub spread: Spread,
}

/// A strategy and its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve<S = Steps> {
    /// `none`
    None,
    /// `fixed(wait)`
    Fixed(u64),
    /// `linear(first, step = …)`
    Linear(u64, u64),
    /// `exp(first, factor = …)`
    Exp(u64, f64),
    /// `fib(first)`
    Fib(u64),
    /// `decorrelated(least, …)`
    Decorrelated(u64),
    /// `steps(…)`
    Steps(S),
}

/// The value of `jitter`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    /// Exact waits.
    None,
    /// From 0 to the wait.
    Full,
    /// From half the wait to all of it.
    Equal,
    /// Within this percentage of the wait.
    Percent(f64),
}

/// The entries of `steps(…)`. Unused ones repeat zero times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steps {
    /// Each entry's wait.
    pub waits: [u64; MAX_STEPS],
    /// How often each entry is used.
    pub repeats: [u32; MAX_STEPS],
}

impl Steps {
    /// No entries yet.
    pub const EMPTY: Self = Self { waits: [0; MAX_STEPS], repeats: [0; MAX_STEPS] };

    /// The entries in use, as (wait, repeats).
    pub fn entries(&self) -> impl Iterator<Item = (u64, u32)> {
        self.waits.into_iter().zip(self.repeats).take_while(|&(_, repeats)| repeats > 0)
    }
}

impl Schedule {
    /// The same schedule, with the entries of `steps(…)` held in another way.
    #[inline]
    pub fn map_steps<S>(self, hold: impl FnOnce(Steps) -> S) -> Schedule<S> {
        let curve = match self.curve {
            Curve::None => Curve::None,
            Curve::Fixed(wait) => Curve::Fixed(wait),
            Curve::Linear(first, step) => Curve::Linear(first, step),
            Curve::Exp(first, factor) => Curve::Exp(first, factor),
            Curve::Fib(first) => Curve::Fib(first),
            Curve::Decorrelated(least) => Curve::Decorrelated(least),
            Curve::Steps(steps) => Curve::Steps(hold(steps)),
        };
        Schedule { curve, min: self.min, max: self.max, spread: self.spread }
    }

    /// Whether waits grow without any limit.
    #[must_use]
    pub fn is_unbounded(&self) -> bool {
        self.max.is_none()
            && matches!(self.curve, Curve::Linear(..) | Curve::Exp(..) | Curve::Fib(_))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.curve {
            Curve::None => return f.write_str("none"),
            Curve::Fixed(wait) => write!(f, "fixed({}", DurationText(wait))?,
            Curve::Linear(first, step) => {
                write!(f, "linear({}", DurationText(first))?;
                if step != first {
                    write!(f, ", step = {}", DurationText(step))?;
                }
            }
            Curve::Exp(first, factor) => {
                write!(f, "exp({}", DurationText(first))?;
                if factor.to_bits() != 2f64.to_bits() {
                    write!(f, ", factor = {factor}")?;
                }
            }
            Curve::Fib(first) => write!(f, "fib({}", DurationText(first))?,
            Curve::Decorrelated(least) => write!(f, "decorrelated({}", DurationText(least))?,
            Curve::Steps(steps) => {
                for (index, (wait, repeats)) in steps.entries().enumerate() {
                    let lead = if index == 0 { "steps(" } else { ", " };
                    write!(f, "{lead}{}", DurationText(wait))?;
                    if repeats > 1 {
                        write!(f, " x{repeats}")?;
                    }
                }
            }
        }
        if self.min > 0 {
            write!(f, ", min = {}", DurationText(self.min))?;
        }
        if let Some(max) = self.max {
            write!(f, ", max = {}", DurationText(max))?;
        }
        match self.spread {
            Spread::None => f.write_str(")"),
            Spread::Full => f.write_str(", jitter = full)"),
            Spread::Equal => f.write_str(", jitter = equal)"),
            Spread::Percent(percent) => write!(f, ", jitter = {percent}%)"),
        }
    }
}
