//! The types that are built in or registered, and how to find one whose type has been erased.

use core::any::Any;
use core::error::Error;

use super::cause::{DynError, Link, downcast_any, downcast_error};
use super::contexts::{ContextValue, Contexts};
use super::{Classification, Classify};
use crate::report::Text;

/// Where a value of a known type may be hiding.
#[derive(Clone, Copy)]
pub enum Erased<'a> {
    Error(&'a DynError),
    Contexts(Contexts<'a>),
    /// A closure's error, of which nothing is known but that it does not borrow.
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
    /// Its `Classify`, or else what the function that was registered for it says.
    classes: Result<&'a dyn Classify, Classification>,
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
        self.classes.map_or_else(|classes| classes, Classification::of)
    }
}

/// Tries one type.
pub type Recogniser = for<'a> fn(Erased<'a>) -> Option<Known<'a>>;

/// One type that a derive or `register!` has made known.
pub struct Registration(pub Recogniser);

#[cfg(feature = "registry")]
inventory::collect!(Registration);

const BUILT_IN: &[Recogniser] = &[
    #[cfg(feature = "std")]
    recognise_as::<std::io::Error>,
    recognise_as::<crate::Aborted>,
];

pub(crate) fn recognise_as<T: Classify + Error + ContextValue>(
    erased: Erased<'_>,
) -> Option<Known<'_>> {
    let found = erased.as_error::<T>().or_else(|| erased.as_context().or(erased.as_value()))?;
    Some(Known::by_type(found, Text::Display(found).caused_by(found.source())))
}

fn built_in(erased: Erased<'_>) -> impl Iterator<Item = Known<'_>> {
    let known = BUILT_IN.iter().chain(crate::integration::RECOGNISERS);
    known.filter_map(move |recognise| recognise(erased))
}

pub(crate) fn is_built_in(error: &DynError) -> bool {
    built_in(Erased::Error(error)).next().is_some()
}

fn registered(erased: Erased<'_>) -> impl Iterator<Item = Known<'_>> {
    #[cfg(feature = "registry")]
    let all = inventory::iter::<Registration>();
    #[cfg(not(feature = "registry"))]
    let all = core::iter::empty::<&Registration>();
    all.filter_map(move |Registration(recognise)| recognise(erased))
}

/// What is known of one value: the built-in answer alone, or else that of each registration.
pub(super) fn answers(erased: Erased<'_>) -> impl Iterator<Item = Known<'_>> {
    let built_in = built_in(erased).next();
    built_in.into_iter().chain(built_in.is_none().then(|| registered(erased)).into_iter().flatten())
}

/// Several registrations of one type are united.
pub(super) fn link_of(error: &DynError) -> Option<Link<'_>> {
    let (mut link, mut more) = (None, None::<Classification>);
    for answer in answers(Erased::Error(error)) {
        match answer.classes {
            Ok(known) => link = link.or_else(|| Some(known.__link())),
            Err(classes) => more = Some(more.unwrap_or_default().and(classes)),
        }
    }
    more.map_or(link, |more| Some(link.unwrap_or_default().with(more)))
}

/// `None` if no context has a known type.
pub(super) fn classes_among(contexts: Contexts<'_>) -> Option<Classification> {
    let erased = Erased::Contexts(contexts);
    let known = built_in(erased).chain(registered(erased)).map(Known::classification);
    // anyhow finds its outermost error among the contexts too, and that may only wrap an unknown one.
    known.filter(|it| !it.is_unknown_type).reduce(Classification::and)
}

/// Makes a type's classes known inside anyhow, eyre and `Box<dyn Error>`, as another error's source, and to a
/// [`Policy`](crate::Policy)'s closures.
///
/// Give it a type with a hand-written [`Classify`](trait@crate::Classify), or another crate's type and
/// a [classifying function](crate::Classification):
///
/// ```
/// use retry_core::{Class, register};
/// use std::num::ParseIntError;
///
/// register!(ParseIntError, with = |_| Class::Transient);
/// ```
///
/// The derive registers a type itself, unless it is generic: name each instance, as in
/// `register!(ApiError<Json>);`. Several registrations of one type are united, and a type that is built
/// in keeps its own classes. Without feature `registry` it does nothing.
#[macro_export]
macro_rules! register {
    ($error:ty $(,)?) => {
        $crate::__submit_registration!($crate::__private::Registration(|__erased| {
            let __probe = $crate::__private::registrable::<$error>();
            let __found = __probe.__find(__erased)?;
            let __text = __probe.__printer()(__found);
            $crate::__private::Some($crate::__private::Known::by_type(__found, __text))
        }));
    };
    ($error:ty, with = $classify:expr $(,)?) => {
        $crate::__submit_registration!($crate::__private::Registration(|__erased| {
            let __probe = $crate::__private::findable::<$error>();
            let __found = __probe.__find(__erased)?;
            let __classes = $crate::__private::classify(__found, $classify);
            let __text = __probe.__printer()(__found);
            $crate::__private::Some($crate::__private::Known::by_function(__classes, __text))
        }));
    };
}

#[cfg(feature = "registry")]
#[doc(hidden)]
#[macro_export]
macro_rules! __submit_registration {
    ($registration:expr) => {
        $crate::__private::inventory::submit!($registration);
    };
}

#[cfg(not(feature = "registry"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __submit_registration {
    ($registration:expr) => {
        const _: $crate::__private::Registration = $registration;
    };
}
