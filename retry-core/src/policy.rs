use core::fmt;
use core::str::FromStr;
use core::time::Duration;

use retry_grammar::{DurationText, Tries};

use crate::time::{OptionalDuration, nanos};
use crate::{Backoff, ParseError};

const DEFAULT_TRIES: u32 = 3;

/// How often and how long to retry: tries, back-off and deadline.
///
/// Give one to the attribute as `policy = …`, run a closure with [`retry`](Self::retry) or
/// [`retry_async`](Self::retry_async), or drive a loop of your own with [`start`](Self::start).
///
/// ```
/// use retry_core::{Backoff, Policy};
/// use std::time::Duration;
///
/// const PATIENT: Policy = Policy::new()
///     .tries(5)
///     .backoff(Backoff::exp(Duration::from_secs(1)))
///     .deadline(Duration::from_secs(30));
///
/// // As an environment variable would hold it:
/// assert_eq!("tries = 5, backoff = exp(1s), deadline = 30s".parse(), Ok(PATIENT));
/// ```
///
/// With feature `serde` it is read from that text, or from a table with the optional fields
/// `tries` (a number or `"forever"`), `backoff`, `deadline` and `last_try`. Other fields are refused.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Policy {
    pub(crate) tries: Option<Tries>,
    pub(crate) backoff: Backoff,
    pub(crate) deadline: OptionalDuration,
    pub(crate) last_try: OptionalDuration,
}

impl Policy {
    /// Three tries, waiting `exp(100ms, max = 10s, jitter = full)`, with no deadline.
    pub const fn new() -> Self {
        Self {
            tries: None,
            backoff: Backoff::DEFAULT,
            deadline: OptionalDuration::NONE,
            last_try: OptionalDuration::NONE,
        }
    }

    /// The number of calls, the first included. Zero still makes one call.
    pub const fn tries(mut self, tries: u32) -> Self {
        self.tries = Some(Tries::Count(tries));
        self
    }

    /// No limit on the number of calls.
    pub const fn forever(mut self) -> Self {
        self.tries = Some(Tries::Forever);
        self
    }

    /// The waits between calls.
    pub const fn backoff(mut self, backoff: Backoff) -> Self {
        self.backoff = backoff;
        self
    }

    /// Limits the call's total time: a wait that would end more than `deadline` after the start is
    /// not begun, and the call gives up. A running attempt is not interrupted. Unless
    /// [`tries`](Self::tries) is set too, the deadline is the only limit.
    pub const fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = OptionalDuration::of(deadline);
        self
    }

    /// Makes a last attempt `margin` before the deadline: the first wait that would end later than
    /// that is shortened, but never below a server's hint. It does nothing without a deadline.
    pub const fn last_try(mut self, margin: Duration) -> Self {
        self.last_try = OptionalDuration::of(margin);
        self
    }

    /// The number of calls allowed, if it is limited.
    #[must_use]
    pub const fn get_tries(&self) -> Option<u32> {
        Self::limit_of(self.tries, self.deadline)
    }

    /// The waits between calls.
    pub const fn get_backoff(&self) -> Backoff {
        self.backoff
    }

    /// The deadline, if there is one.
    #[must_use]
    pub const fn get_deadline(&self) -> Option<Duration> {
        self.deadline.get()
    }

    /// How long before the deadline the last attempt is made, if that is set.
    #[must_use]
    pub const fn get_last_try(&self) -> Option<Duration> {
        self.last_try.get()
    }

    /// The name and the text of each duration that is set.
    pub(crate) fn durations(&self) -> impl Iterator<Item = (&'static str, DurationText)> + use<> {
        let fields = [("deadline", self.deadline), ("last_try", self.last_try)].into_iter();
        fields.filter_map(|(name, span)| Some((name, DurationText(nanos(span.get()?)))))
    }

    #[inline]
    pub(crate) const fn limit_of(tries: Option<Tries>, deadline: OptionalDuration) -> Option<u32> {
        match (tries, deadline.is_some()) {
            (Some(Tries::Count(0)), _) => Some(1),
            (Some(Tries::Count(count)), _) => Some(count),
            (None, false) => Some(DEFAULT_TRIES),
            (Some(Tries::Forever), _) | (None, true) => None,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new()
    }
}

/// Reads `tries = 5, backoff = exp(1s), deadline = 30s, last_try = 2s`. Any of the fields may be left out, and
/// values may be quoted.
impl FromStr for Policy {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let fields = retry_grammar::parse_policy(text).map_err(ParseError)?;
        let backoff = fields.backoff.map_or(Backoff::DEFAULT, Backoff);
        let [deadline, last_try] =
            [fields.deadline, fields.last_try].map(OptionalDuration::of_nanos);
        Ok(Self { tries: fields.tries, backoff, deadline, last_try })
    }
}

/// Text that parses back to the same policy.
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tries {
            Some(Tries::Count(count)) => write!(f, "tries = {count}, ")?,
            Some(Tries::Forever) => f.write_str("tries = forever, ")?,
            None => {}
        }
        write!(f, "backoff = {}", self.backoff)?;
        self.durations().try_for_each(|(name, text)| write!(f, ", {name} = {text}"))
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Policy({self})")
    }
}
