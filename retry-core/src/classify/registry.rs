//! Finds the `Classify` implementation behind a `dyn Error`.

use core::error::Error;

use super::Classify;
use super::cause::{DynError, downcast_error};

/// Tries one type.
pub type Recogniser = for<'a> fn(&'a DynError) -> Option<&'a dyn Classify>;

/// One type that a derive or `register!` has made known.
pub struct Registration(pub Recogniser);

#[cfg(feature = "registry")]
inventory::collect!(Registration);

const BUILT_IN: &[Recogniser] = &[
    #[cfg(feature = "std")]
    recognise_as::<std::io::Error>,
    recognise_as::<crate::Aborted>,
];

pub fn recognise_as<T: Classify + Error + 'static>(error: &DynError) -> Option<&dyn Classify> {
    Some(downcast_error::<T>(error)?)
}

pub(super) fn recognise(error: &DynError) -> Option<&dyn Classify> {
    let known = BUILT_IN.iter().chain(crate::integration::RECOGNISERS);
    #[cfg(feature = "registry")]
    let known = known.chain(inventory::iter::<Registration>().map(|entry| &entry.0));
    known.into_iter().find_map(|recognise| recognise(error))
}

/// Makes a type with a hand-written [`Classify`](trait@crate::Classify) known inside anyhow, eyre
/// and `Box<dyn Error>`.
///
/// The derive does this itself, except for a generic type: name each instance, as in
/// `register!(ApiError<Json>);`. Without feature `registry` it does nothing.
#[macro_export]
macro_rules! register {
    ($error:ty $(,)?) => {
        $crate::__submit_recogniser!($crate::__private::recognise_as::<$error>);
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
