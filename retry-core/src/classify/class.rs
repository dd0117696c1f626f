use core::fmt;
use core::ops::{BitOr, BitOrAssign};

/// A kind of failure. In `on` and `except`, a bare name is one of these and needs no import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// Time ran out: io `TimedOut` and `WouldBlock` (a Unix socket's read timeout), tokio's
    /// `Elapsed`, [`Aborted::TimedOut`](crate::Aborted::TimedOut).
    Timeout,
    /// Any `io::Error`.
    Io,
    /// Nothing was sent, so any request is safe to repeat: a refused connection, a failed lookup, or
    /// any failure that a client says came from connecting.
    Connect,
    /// The request may have run: reset, aborted, broken pipe, closed early.
    Disconnected,
    /// HTTP 429, gRPC `ResourceExhausted`.
    Throttled,
    /// HTTP 500, 502, 503 and 504, gRPC `Unavailable`, a database that is starting or stopping.
    Unavailable,
    /// A deadlock, a serialization failure, a busy database or file.
    Contention,
    /// Any class above except `Io`. Also a temporary shortage, such as of file handles; io
    /// `Interrupted`; and an unreachable host or network, which is not `Connect` because it can
    /// happen in mid-request.
    Transient,
    /// Someone asked to stop. Never retried.
    Cancelled,
}

impl Class {
    pub(crate) const ALL: [Self; 9] = [
        Self::Timeout,
        Self::Io,
        Self::Connect,
        Self::Disconnected,
        Self::Throttled,
        Self::Unavailable,
        Self::Contention,
        Self::Transient,
        Self::Cancelled,
    ];

    /// In lower case, as in configuration and metrics.
    #[cfg(any(
        all(feature = "serde", feature = "std"),
        feature = "metrics-024",
        feature = "metrics-025"
    ))]
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Io => "io",
            Self::Connect => "connect",
            Self::Disconnected => "disconnected",
            Self::Throttled => "throttled",
            Self::Unavailable => "unavailable",
            Self::Contention => "contention",
            Self::Transient => "transient",
            Self::Cancelled => "cancelled",
        }
    }

    const fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// The classes of one error. Adding a class that is transient adds `Transient` too.
///
/// ```
/// use retry_core::{Class, Classes};
///
/// let classes: Classes = Class::Timeout | Class::Io;
/// assert!(classes.contains(Class::Transient));
/// assert!(!classes.contains(Class::Connect));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Classes(u16);

impl Classes {
    /// No class.
    pub const NONE: Self = Self(0);

    /// These classes and `class`.
    #[must_use]
    pub const fn with(self, class: Class) -> Self {
        let implied = match class {
            Class::Io | Class::Cancelled => class,
            _ => Class::Transient,
        };
        Self(self.0 | class.bit() | implied.bit())
    }

    /// Whether `class` is among these.
    #[must_use]
    #[inline]
    pub const fn contains(self, class: Class) -> bool {
        self.0 & class.bit() != 0
    }

    /// Whether there is no class.
    #[must_use]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Each class, in the order that [`Class`] lists them.
    pub fn iter(self) -> impl Iterator<Item = Class> {
        Class::ALL.into_iter().filter(move |&class| self.contains(class))
    }
}

/// The classes listed in `on` or `except`. Unlike `Classes`, it does not add `Transient` by
/// implication.
#[derive(Clone, Copy, Default)]
pub struct ClassFilter(u16);

impl ClassFilter {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) const fn with(mut self, mut classes: &[Class]) -> Self {
        while let [first, rest @ ..] = classes {
            self.0 |= first.bit();
            classes = rest;
        }
        self
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Class> {
        Classes(self.0).iter()
    }

    pub(crate) const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) const fn matches(self, classes: Classes) -> bool {
        self.0 & classes.0 != 0
    }
}

impl FromIterator<Class> for ClassFilter {
    fn from_iter<I: IntoIterator<Item = Class>>(classes: I) -> Self {
        classes.into_iter().fold(Self::NONE, |filter, class| filter.with(&[class]))
    }
}

impl fmt::Debug for ClassFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl From<Class> for Classes {
    fn from(class: Class) -> Self {
        Self::NONE.with(class)
    }
}

impl FromIterator<Class> for Classes {
    fn from_iter<I: IntoIterator<Item = Class>>(classes: I) -> Self {
        classes.into_iter().fold(Self::NONE, Self::with)
    }
}

impl<T: Into<Classes>> BitOr<T> for Class {
    type Output = Classes;

    fn bitor(self, other: T) -> Classes {
        other.into().with(self)
    }
}

impl<T: Into<Self>> BitOr<T> for Classes {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitOrAssign<T> for Classes {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl fmt::Debug for Classes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
