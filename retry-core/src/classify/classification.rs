use core::error::Error;
use core::fmt;
use core::time::Duration;

use super::cause::{Cause, DynError, Link};
use super::hint::Hint;
use super::{Class, Classes, Classify};

/// The classes of a failure and the wait that the server asked for: what a classifying function says.
///
/// Such a function takes a reference, and returns anything that converts into this: a [`Class`], an
/// `Option<Class>`, [`Classes`], or one of those paired with an `Option<Duration>`. The same function
/// serves the options `classify` and `classify_ok`, `#[classify(with = …)]` and [`register!`](crate::register).
///
/// ```
/// # #[cfg(all(feature = "macros", feature = "std"))] {
/// use retry_core::{Class, Classification, retry};
/// # mod vendor { pub enum Error { Busy(std::time::Duration), Io(std::io::Error), Denied } }
///
/// fn vendor_classes(error: &vendor::Error) -> Classification {
///     match error {
///         vendor::Error::Busy(wait) => (Class::Throttled, Some(*wait)).into(),
///         vendor::Error::Io(error) => Classification::of(error),
///         vendor::Error::Denied => None.into(),
///     }
/// }
///
/// #[retry(classify = vendor_classes, on = [Transient])]
/// fn lookup() -> Result<u32, vendor::Error> {
///     Ok(7)
/// }
/// # }
/// ```
#[derive(Clone, Copy, Default, Eq)]
pub struct Classification {
    pub(crate) classes: Classes,
    pub(crate) hint: Option<Hint>,
    /// There is no class because no cause has a known type. It only decides a warning.
    pub(crate) is_unknown_type: bool,
}

impl Classification {
    /// What `error` says of itself. It implements [`Classify`], or is anyhow's, eyre's or a boxed one.
    #[must_use]
    pub fn of(error: &(impl HasClasses + ?Sized)) -> Self {
        error.classification()
    }

    pub(crate) const fn new(classes: Classes, hint: Option<Hint>) -> Self {
        Self { classes, hint, is_unknown_type: false }
    }

    /// The classes of both, and the longer hint.
    pub(crate) fn and(self, other: Self) -> Self {
        Self::new(self.classes | other.classes, Hint::longer(self.hint, other.hint))
    }
}

impl PartialEq for Classification {
    fn eq(&self, other: &Self) -> bool {
        (self.classes, self.hint) == (other.classes, other.hint)
    }
}

impl fmt::Debug for Classification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { classes, hint, is_unknown_type: _ } = self;
        f.debug_struct("Classification").field("classes", classes).field("hint", hint).finish()
    }
}

impl Classify for Classification {
    fn classes(&self) -> Classes {
        self.classes
    }

    fn retry_after(&self) -> Option<Duration> {
        self.hint.map(Hint::duration)
    }

    fn __link(&self) -> Link<'_> {
        Link::default().with(*self)
    }
}

impl fmt::Display for Classification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a failure with the classes {:?}", self.classes)
    }
}

macro_rules! from_classes {
    ($($classes:ty => $convert:expr;)*) => {$(
        impl From<$classes> for Classification {
            fn from(classes: $classes) -> Self {
                (classes, None).into()
            }
        }

        impl From<($classes, Option<Duration>)> for Classification {
            fn from((classes, hint): ($classes, Option<Duration>)) -> Self {
                Self::new($convert(classes), hint.map(Hint::Wait))
            }
        }
    )*};
}

from_classes! {
    Class => Classes::from;
    Option<Class> => Classes::from_iter;
    Classes => core::convert::identity;
}

/// An error whose classes can be read without being told how.
#[diagnostic::on_unimplemented(
    message = "the error type `{Self}` has no retry classes",
    note = "add `#[derive(retry_core::Classify)]` to it, or give its classes with `.classify(|error| …)`"
)]
pub trait HasClasses {
    fn classification(&self) -> Classification;

    fn first_cause(&self) -> Option<&DynError>;

    /// Takes the error of `Faults::fail`, if it is a `Self`.
    #[cfg(feature = "test-util")]
    fn downcast(error: &mut dyn core::any::Any) -> Option<Self>
    where
        Self: Sized;
}

#[diagnostic::do_not_recommend]
impl<E: Classify + ?Sized> HasClasses for E {
    fn classification(&self) -> Classification {
        self.__classification()
    }

    fn first_cause(&self) -> Option<&DynError> {
        self.__source()
    }

    #[cfg(feature = "test-util")]
    fn downcast(error: &mut dyn core::any::Any) -> Option<Self>
    where
        Self: Sized,
    {
        Self::__downcast(error)
    }
}

macro_rules! of_objects {
    ($($object:ty),*) => {$(
        of_objects!(@@ $object, |error| Cause::of_error(error),);
        #[cfg(feature = "std")]
        of_objects!(@ std::boxed::Box<$object>, |error| Cause::of_error(&**error));
        #[cfg(feature = "std")]
        of_objects!(@ std::sync::Arc<$object>, |error| Cause::of_error(&**error));
    )*};
    (@ $type:ty, |$error:ident| $cause:expr) => {
        of_objects!(@@ $type, |$error| $cause,
            #[cfg(feature = "test-util")]
            fn downcast(error: &mut dyn core::any::Any) -> Option<Self> {
                crate::test::inject::downcast(error)
            }
        );
    };
    (@@ $type:ty, |$error:ident| $cause:expr, $($if_sized:item)?) => {
        #[diagnostic::do_not_recommend]
        impl HasClasses for $type {
            fn classification(&self) -> Classification {
                let $error = self;
                $cause.classification()
            }

            fn first_cause(&self) -> Option<&DynError> {
                let $error = self;
                $cause.source
            }

            $($if_sized)?
        }
    };
}

of_objects!(dyn Error, dyn Error + Send, dyn Error + Send + Sync);
#[cfg(feature = "anyhow")]
of_objects!(@ anyhow::Error, |error| Cause::with_contexts(error));
#[cfg(feature = "anyhow")]
of_objects!(@ std::sync::Arc<anyhow::Error>, |error| Cause::with_contexts(error));
#[cfg(feature = "eyre")]
of_objects!(@ eyre::Report, |error| Cause::with_contexts(error));
