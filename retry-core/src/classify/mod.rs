//! What kind of failure an error is.

mod built_in;
#[doc(hidden)]
pub(crate) mod cause;
mod class;
#[doc(hidden)]
pub(crate) mod classification;
#[doc(hidden)]
pub(crate) mod contexts;
pub(crate) mod has_classes;
#[doc(hidden)]
pub(crate) mod hint;
#[cfg(feature = "http")]
pub(crate) mod http_status;
#[cfg(feature = "std")]
pub(crate) mod io;
pub(crate) mod lookup;
#[doc(hidden)]
pub(crate) mod recogniser;
#[doc(hidden)]
pub(crate) mod registry;
#[cfg(feature = "http")]
mod retry_after;
#[doc(hidden)]
pub(crate) mod walk;

use core::error::Error;
use core::time::Duration;

use cause::{Cause, Link};
pub use class::ClassFilter;
pub use class::{Class, Classes};
pub use classification::Classification;

use crate::Aborted;
use crate::dyn_error::DynError;

/// An error that knows what kind of failure it is.
///
/// [Derive it](macro@crate::Classify), or write it when the class depends on a value:
///
/// ```
/// use retry_core::{Class, Classes, Classify};
///
/// #[derive(Debug, thiserror::Error)]
/// #[error("status {0}")]
/// struct Status(u16);
///
/// impl Classify for Status {
///     fn classes(&self) -> Classes {
///         match self.0 {
///             429 => Class::Throttled.into(),
///             503 => Class::Unavailable.into(),
///             _ => Classes::NONE,
///         }
///     }
/// }
///
/// // So that it is also known inside anyhow, eyre or a box:
/// retry_core::register!(Status);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no retry classes",
    note = "add `#[derive(retry_core::Classify)]` to it, or implement `Classify`"
)]
pub trait Classify {
    /// The error's classes.
    fn classes(&self) -> Classes;

    /// How long the server asked us to wait, if it did.
    fn retry_after(&self) -> Option<Duration> {
        None
    }

    /// This error's own classes and hint, and the next cause to visit.
    #[doc(hidden)]
    fn __link(&self) -> Link<'_> {
        Link::own(self.classes(), self.retry_after())
    }

    /// The result of the walk along this error's causes.
    #[doc(hidden)]
    fn __classification(&self) -> Classification {
        self.__link().own_classification()
    }

    /// Its `Error::source`, for the text of events.
    #[doc(hidden)]
    fn __source(&self) -> Option<&DynError> {
        None
    }

    /// Takes the error that `Faults::fail` injects, if its type is `Self` and `Self` is known to be
    /// `'static`.
    #[cfg(feature = "test-util")]
    #[doc(hidden)]
    fn __downcast(_: &mut dyn core::any::Any) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }
}

/// Implements `Classify::__downcast` for a `'static` type, so that `Faults::fail` can inject an
/// error of that type.
#[cfg(feature = "test-util")]
#[doc(hidden)]
#[macro_export]
macro_rules! __downcast_method {
    () => {
        fn __downcast(__error: &mut dyn ::core::any::Any) -> ::core::option::Option<Self> {
            $crate::__private::test::downcast(__error)
        }
    };
}

#[cfg(not(feature = "test-util"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __downcast_method {
    () => {};
}

impl Classes {
    /// The classes found among an error and its causes: for the errors that your own
    /// [`Classify`](trait@Classify) wraps, and for `when` and `decide`.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// use retry_core::{Class, Classes};
    /// use std::io;
    ///
    /// let error = anyhow::Error::from(io::Error::from(io::ErrorKind::TimedOut)).context("loading");
    /// assert!(Classes::of(error.as_ref()).contains(Class::Timeout));
    /// # }
    /// ```
    #[must_use]
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        Cause::of_error(error).classes()
    }
}

/// Implements `Classify` for an error from a function that gives its `Link`.
#[cfg(feature = "std")]
macro_rules! classify_by_link {
    ($error:ty $(where $parameter:ident: $bound:path)?, $link:expr) => {
        impl $(<$parameter: $bound + 'static>)? $crate::Classify for $error {
            fn classes(&self) -> $crate::Classes {
                $crate::classify::cause::Cause::of_classified_error(self).classes()
            }

            fn retry_after(&self) -> Option<core::time::Duration> {
                $crate::classify::cause::Cause::of_classified_error(self).retry_after()
            }

            fn __classification(&self) -> $crate::Classification {
                $crate::classify::cause::Cause::of_classified_error(self).classification()
            }

            fn __source(&self) -> Option<&$crate::dyn_error::DynError> {
                core::error::Error::source(self)
            }

            fn __link(&self) -> $crate::classify::cause::Link<'_> {
                $link(self)
            }

            $crate::__downcast_method!();
        }
    };
}
#[cfg(feature = "std")]
pub(crate) use classify_by_link;

macro_rules! forward_through {
    ($pointer:ty) => {
        impl<T: Classify + ?Sized> Classify for $pointer {
            fn classes(&self) -> Classes {
                T::classes(self)
            }

            fn retry_after(&self) -> Option<Duration> {
                T::retry_after(self)
            }

            fn __link(&self) -> Link<'_> {
                T::__link(self)
            }

            fn __classification(&self) -> Classification {
                T::__classification(self)
            }

            fn __source(&self) -> Option<&DynError> {
                T::__source(self)
            }
        }
    };
}

forward_through!(&T);
#[cfg(feature = "std")]
forward_through!(std::boxed::Box<T>);
#[cfg(feature = "std")]
forward_through!(std::sync::Arc<T>);

impl Classify for Aborted {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        match self {
            Self::TimedOut => Class::Timeout.into(),
            Self::StreamEnded => Class::Disconnected.into(),
            Self::CircuitOpen | Self::Throttled => Classes::NONE,
            Self::Cancelled => Class::Cancelled.into(),
        }
    }

    fn __link(&self) -> Link<'_> {
        Link { aborted: Some(*self), ..Link::own(self.classes(), None) }
    }
}

impl Classify for core::convert::Infallible {
    fn classes(&self) -> Classes {
        match *self {}
    }
}
