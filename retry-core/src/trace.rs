//! Tracing events. Without the feature they are nothing.

use core::fmt;

#[cfg(feature = "tracing")]
pub(crate) use events::{failed, recovered};

use crate::engine::{Rules, Verdict};

/// An error's text, if it has any that may be shown.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Display(&'a dyn fmt::Display),
    Debug(&'a dyn fmt::Debug),
    None,
}

#[cfg(not(feature = "tracing"))]
pub(crate) fn recovered(_: &Rules, _: u32) {}

#[cfg(not(feature = "tracing"))]
pub(crate) fn failed(_: &Rules, _: u32, _: &Verdict, _: Text<'_>) {}

#[cfg(feature = "tracing")]
mod events {
    use core::fmt::{self, Write};

    use super::{Rules, Text, Verdict};
    use crate::StopReason::{Cancelled, NotRetryable};

    #[cold]
    #[inline(never)]
    pub(crate) fn recovered(rules: &Rules, failures: u32) {
        let attempt = failures.saturating_add(1);
        tracing::info!(target: "retry_core", function = rules.function, attempt, "recovered");
    }

    pub(crate) fn failed(rules: &Rules, attempt: u32, verdict: &Verdict, text: Text<'_>) {
        let function = rules.function;
        let error = (!matches!(text, Text::None)).then(|| tracing::field::display(text));
        match verdict {
            Ok(wait) => {
                tracing::warn!(target: "retry_core", function, attempt, ?wait, error, "retrying");
            }
            Err(reason @ (NotRetryable | Cancelled)) => {
                tracing::debug!(target: "retry_core", function, attempt, ?reason, error, "not retrying");
            }
            Err(reason) => {
                tracing::error!(target: "retry_core", function, attempt, ?reason, error, "giving up");
            }
        }
    }

    impl fmt::Display for Text<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            match self {
                // The alternate form of anyhow and eyre includes the causes.
                Self::Display(error) => write!(Escaped(f), "{error:#}"),
                Self::Debug(error) => write!(Escaped(f), "{error:?}"),
                Self::None => Ok(()),
            }
        }
    }

    /// A server's words must not start a new log line or drive a terminal.
    struct Escaped<W>(W);

    impl<W: Write> Write for Escaped<W> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.chars().try_for_each(|c| {
                if c.is_control() {
                    write!(self.0, "{}", c.escape_default())
                } else {
                    self.0.write_char(c)
                }
            })
        }
    }
}
