//! An error whose type has been erased, and how to downcast one.

use core::any::Any;
use core::error::Error;

pub(crate) type DynError = dyn Error + 'static;

/// The most causes that are followed, so that a cyclic `source()` chain cannot loop for ever.
pub(crate) const MAX_DEPTH: usize = 64;

/// Also downcasts to a `Box` or an `Arc` of the type. In a chain of causes only the pointer
/// appears, because its `source()` skips the error inside.
macro_rules! downcast_through_pointers {
    ($value:expr, $target:ty) => {{
        let found = $value.downcast_ref::<$target>();
        #[cfg(feature = "std")]
        let found = found
            .or_else(|| $value.downcast_ref::<std::boxed::Box<$target>>().map(|boxed| &**boxed))
            .or_else(|| $value.downcast_ref::<std::sync::Arc<$target>>().map(|shared| &**shared));
        found
    }};
}

pub(crate) fn downcast_error<T: Error + 'static>(error: &DynError) -> Option<&T> {
    #[cfg(feature = "std")]
    if let Some(shared) = error.downcast_ref::<std::sync::Arc<dyn Error + Send + Sync>>() {
        return downcast_error(&**shared);
    }
    downcast_through_pointers!(error, T)
}

pub(crate) fn downcast_any<T: 'static>(value: &dyn Any) -> Option<&T> {
    downcast_through_pointers!(value, T)
}
