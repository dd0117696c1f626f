use core::fmt;
use core::time::Duration;

use super::hint::Hint;
use super::{Class, Classes};

/// The result of a classifying function: the classes of a failure, and the wait that the server
/// asked for.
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
    /// The error has no class because none of its causes has a known type. This only decides
    /// whether to log a warning.
    pub(crate) is_unknown_type: bool,
}

impl Classification {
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
