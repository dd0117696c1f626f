//! Finds the `Classify` implementation behind a `dyn Error`.

use core::error::Error;

use super::Classify;
use super::cause::{DynError, downcast_error};
use super::contexts::{ContextValue, Contexts};

/// Where a value of a known type may be hiding.
#[derive(Clone, Copy)]
pub enum Erased<'a> {
    Error(&'a DynError),
    Contexts(Contexts<'a>),
}

impl<'a> Erased<'a> {
    pub(crate) fn as_error<T: Classify + Error + 'static>(self) -> Option<&'a dyn Classify> {
        let Self::Error(error) = self else { return None };
        Some(downcast_error::<T>(error)?)
    }

    pub(crate) fn as_context<T: Classify + ContextValue>(self) -> Option<&'a dyn Classify> {
        let Self::Contexts(contexts) = self else { return None };
        Some(contexts.find::<T>()?)
    }
}

/// Tries one type.
pub type Recogniser = for<'a> fn(Erased<'a>) -> Option<&'a dyn Classify>;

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
) -> Option<&dyn Classify> {
    erased.as_error::<T>().or_else(|| erased.as_context::<T>())
}

pub(super) fn recognise(erased: Erased<'_>) -> impl Iterator<Item = &dyn Classify> {
    let known = BUILT_IN.iter().chain(crate::integration::RECOGNISERS);
    #[cfg(feature = "registry")]
    let known = known.chain(inventory::iter::<Registration>().map(|entry| &entry.0));
    known.filter_map(move |recognise| recognise(erased))
}

/// Makes a type with a hand-written [`Classify`](trait@crate::Classify) known inside anyhow, eyre
/// and `Box<dyn Error>`.
///
/// The derive does this itself, except for a generic type: name each instance, as in
/// `register!(ApiError<Json>);`. Without feature `registry` it does nothing.
#[macro_export]
macro_rules! register {
    ($error:ty $(,)?) => {
        $crate::__submit_recogniser!(
            |__erased| $crate::__private::registrable::<$error>().__recognise(__erased)
        );
    };
}

#[cfg(feature = "registry")]
#[doc(hidden)]
#[macro_export]
macro_rules! __submit_recogniser {
    ($recogniser:expr) => {
        $crate::__private::inventory::submit!($crate::__private::Registration($recogniser));
    };
}

#[cfg(not(feature = "registry"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __submit_recogniser {
    ($recogniser:expr) => {
        const _: $crate::__private::Registration = $crate::__private::Registration($recogniser);
    };
}
