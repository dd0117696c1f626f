//! Which function or call site a call belongs to.

use core::any::type_name;
use core::fmt;
use core::panic::Location;

const CLOSURE: &str = "::{{closure}}";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// The path of a function, or of a closure in one.
    Function(&'static str),
    /// Where a layer, a middleware, a stream or a `Retries` was made.
    Caller(&'static Location<'static>),
}

impl Site {
    /// For a call that sends no events: a job's, and that of `Policy::start`.
    pub(crate) const SILENT: Self = Self::Function("");

    #[inline]
    #[track_caller]
    pub(crate) const fn caller() -> Self {
        Self::Caller(Location::caller())
    }

    /// The name of `F`, or the caller's location if `F` is a function pointer or a boxed closure,
    /// whose type does not say where it was written.
    #[inline]
    #[track_caller]
    pub(crate) fn of<F>() -> Self {
        let name = type_name::<F>();
        if size_of::<F>() == 0 || name.ends_with(CLOSURE) {
            Self::Function(name)
        } else {
            Self::caller()
        }
    }

    pub(crate) fn is_silent(self) -> bool {
        self == Self::SILENT
    }
}

/// A closure is shown as the function that contains it.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(path) => {
                let path = path.trim_start_matches("&mut ").trim_start_matches('&');
                path.split(CLOSURE).try_for_each(|part| f.write_str(part))
            }
            Self::Caller(caller) => write!(f, "{}:{}", caller.file(), caller.line()),
        }
    }
}
