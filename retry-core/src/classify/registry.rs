//! Finds the classes of an error among the types that are built in or registered.

use super::Classification;
use super::built_in::RECOGNISERS;
use super::cause::Link;
use super::contexts::Contexts;
use super::recogniser::{Erased, Known, Recogniser};
use crate::dyn_error::DynError;

/// One type that a derive or `register!` has made known.
pub struct Registration(pub Recogniser);

#[cfg(feature = "registry")]
inventory::collect!(Registration);

fn built_in(erased: Erased<'_>) -> impl Iterator<Item = Known<'_>> {
    RECOGNISERS.iter().filter_map(move |recognise| recognise(erased))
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

/// The matches for one value: the built-in match if there is one, and otherwise that of each
/// registration.
pub(super) fn answers(erased: Erased<'_>) -> impl Iterator<Item = Known<'_>> {
    let built_in = built_in(erased).next();
    built_in.into_iter().chain(built_in.is_none().then(|| registered(erased)).into_iter().flatten())
}

/// The link of an error whose type is known. The classes of several registrations of one type are
/// combined.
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
    // anyhow's downcast also finds the outermost error, which may only be a wrapper around an
    // unknown type. Skip that match.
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
/// `register!(ApiError<Json>);`. The classes of several registrations of one type are combined, and
/// a built-in type keeps its own classes. Without feature `registry` it does nothing.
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
