//! Downcasts a value whose type has been erased to one type whose classes are known.

use core::any::Any;
use core::error::Error;

use super::contexts::{ContextValue, Contexts};
use super::{Classification, Classify};
use crate::dyn_error::{DynError, downcast_any, downcast_error};
use crate::text::Text;

/// A type-erased value that may be, or may contain, a value of a known type.
#[derive(Clone, Copy)]
pub enum Erased<'a> {
    Error(&'a DynError),
    Contexts(Contexts<'a>),
    /// A closure's error, which is only known to be `'static`.
    Value(&'a dyn Any),
}

impl<'a> Erased<'a> {
    pub(crate) fn as_error<T: Error + 'static>(self) -> Option<&'a T> {
        let Self::Error(error) = self else { return None };
        downcast_error(error)
    }

    pub(crate) fn as_context<T: ContextValue>(self) -> Option<&'a T> {
        let Self::Contexts(contexts) = self else { return None };
        contexts.find()
    }

    pub(crate) fn as_value<T: 'static>(self) -> Option<&'a T> {
        let Self::Value(value) = self else { return None };
        downcast_any(value)
    }
}

/// A value whose type has been recognised.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    /// `Ok` is the value's `Classify` impl. `Err` is the result of the function given to
    /// `register!(…, with = …)`.
    pub(super) classes: Result<&'a dyn Classify, Classification>,
    pub(super) text: Text<'a>,
}

impl<'a> Known<'a> {
    pub fn by_type(value: &'a dyn Classify, text: Text<'a>) -> Self {
        Self { classes: Ok(value), text }
    }

    pub fn by_function(classification: Classification, text: Text<'a>) -> Self {
        Self { classes: Err(classification), text }
    }

    pub(super) fn classification(self) -> Classification {
        self.classes.map_or_else(|classes| classes, Classify::__classification)
    }
}

/// Tries to downcast to one type.
pub type Recogniser = for<'a> fn(Erased<'a>) -> Option<Known<'a>>;

pub(crate) fn recognise_as<T: Classify + Error + ContextValue>(
    erased: Erased<'_>,
) -> Option<Known<'_>> {
    let found = erased.as_error::<T>().or_else(|| erased.as_context().or(erased.as_value()))?;
    Some(Known::by_type(found, Text::Display(found).caused_by(found.source())))
}
