//! The error types whose classes can be read with no classifying function.

use core::error::Error;
use core::time::Duration;

use super::cause::{Cause, Link};
use super::hint::Hint;
use super::{Classes, Classification, Classify};
use crate::dyn_error::DynError;

impl Classification {
    /// The classes and hint of `error`, which implements [`Classify`] or is an anyhow, eyre or
    /// boxed error.
    #[must_use]
    pub fn of(error: &(impl HasClasses + ?Sized)) -> Self {
        error.classification()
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

/// An error whose classes can be read without a classifying function.
#[diagnostic::on_unimplemented(
    message = "the error type `{Self}` has no retry classes",
    note = "add `#[derive(retry_core::Classify)]` to it, or give its classes with `.classify(|error| …)`"
)]
pub trait HasClasses {
    fn classification(&self) -> Classification;

    fn first_cause(&self) -> Option<&DynError>;

    /// Takes the error that `Faults::fail` injects, if its type is `Self`.
    // The default is for `dyn Error`, whose impl Rust 1.85 does not allow to omit a required method.
    #[cfg(feature = "test-util")]
    fn downcast(_: &mut dyn core::any::Any) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }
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
                crate::recording::inject::downcast(error)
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
