//! Finds the `Classify` implementation behind a `dyn Error`.

use core::error::Error;

use super::cause::{DynError, Link, downcast_error};
use super::contexts::{ContextValue, Contexts};
use super::{Classification, Classify};

/// Where a value of a known type may be hiding.
#[derive(Clone, Copy)]
pub enum Erased<'a> {
    Error(&'a DynError),
    Contexts(Contexts<'a>),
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
}

/// Tries one type.
pub type Recogniser = for<'a> fn(Erased<'a>) -> Option<&'a dyn Classify>;

/// One type that a derive or `register!` has made known.
pub enum Registration {
    Type(Recogniser),
    Function(fn(Erased<'_>) -> Option<Classification>),
}

#[cfg(feature = "registry")]
inventory::collect!(Registration);

const BUILT_IN: &[Recogniser] = &[
    #[cfg(feature = "std")]
    recognise_as::<std::io::Error>,
    recognise_as::<crate::Aborted>,
];

pub(crate) fn recognise_as<T: Classify + Error + ContextValue>(
    erased: Erased<'_>,
) -> Option<&dyn Classify> {
    Some(erased.as_error::<T>().or_else(|| erased.as_context())?)
}

fn built_in(erased: Erased<'_>) -> impl Iterator<Item = &dyn Classify> {
    let known = BUILT_IN.iter().chain(crate::integration::RECOGNISERS);
    known.filter_map(move |recognise| recognise(erased))
}

pub(crate) fn is_built_in(error: &DynError) -> bool {
    built_in(Erased::Error(error)).next().is_some()
}

/// What each registration of its type says of it.
fn registered(erased: Erased<'_>) -> impl Iterator<Item = Result<&dyn Classify, Classification>> {
    #[cfg(feature = "registry")]
    let all = inventory::iter::<Registration>();
    #[cfg(not(feature = "registry"))]
    let all = core::iter::empty::<&Registration>();
    all.filter_map(move |registration| match registration {
        Registration::Type(recognise) => recognise(erased).map(Ok),
        Registration::Function(classify) => classify(erased).map(Err),
    })
}

/// A built-in type has only its own answer. Several registrations of another type are united.
pub(super) fn link_of(error: &DynError) -> Option<Link<'_>> {
    let erased = Erased::Error(error);
    if let Some(known) = built_in(erased).next() {
        return Some(known.__link());
    }
    let (mut link, mut more) = (None, None::<Classification>);
    for answer in registered(erased) {
        match answer {
            Ok(known) => link = link.or_else(|| Some(known.__link())),
            Err(classes) => more = Some(more.unwrap_or_default().and(classes)),
        }
    }
    more.map_or(link, |more| Some(link.unwrap_or_default().with(more)))
}

pub(super) fn classes_among(contexts: Contexts<'_>) -> Classification {
    let erased = Erased::Contexts(contexts);
    let answers = built_in(erased).map(Ok).chain(registered(erased));
    let answers = answers.map(|answer| answer.map_or_else(|classes| classes, Classification::of));
    answers.fold(Classification::default(), Classification::and)
}

/// Makes a type's classes known inside anyhow, eyre and `Box<dyn Error>`, and as another error's source.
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
        $crate::__submit_registration!($crate::__private::Registration::Type(|__erased| {
            $crate::__private::registrable::<$error>().__recognise(__erased)
        }));
    };
    ($error:ty, with = $classify:expr $(,)?) => {
        $crate::__submit_registration!($crate::__private::Registration::Function(|__erased| {
            let __found = $crate::__private::findable::<$error>().__find(__erased)?;
            $crate::__private::Some($crate::__private::classify(__found, $classify))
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
