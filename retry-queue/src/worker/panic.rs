//! What a job's panic says, and where it was.

use std::any::Any;
use std::cell::Cell;
use std::sync::Once;

use crate::__private::Try;
use crate::{Failure, failure};

thread_local! {
    /// The location of this thread's latest panic. A job's panic is caught on the thread where it
    /// began.
    static LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// Installs a hook that records each panic's location, and then calls the previous hook.
pub(super) fn install_hook() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let location = panic.location().map(|it| format!("{}:{}", it.file(), it.line()));
            let _ = LOCATION.try_with(|latest| latest.set(location));
            earlier(panic);
        }));
    });
}

pub(super) fn report(panic: &(dyn Any + Send), this: &Try<'_>) -> Failure {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or_else(|| panic.downcast_ref::<&str>().copied());
    let location = LOCATION.take().map(|location| failure::storable(&location, 500));
    let message =
        this.secrets().redact(this.rules.redaction(), message.unwrap_or("(no message)").to_owned());
    let message = format!("panicked: {}", message.as_deref().unwrap_or(failure::REDACTED));
    Failure { location, ..Failure::new(&message) }
}
