use core::fmt::{self, Write};

use super::{LogLevel, Report, Text};
use crate::StopReason::{Cancelled, NotRetryable};
use crate::engine::Rules;

/// Sends an event at `$level`, or at the rules' own if that is lower. tracing's levels are constants.
macro_rules! event {
    ($rules:ident, $level:ident, $($fields:tt)*) => {
        match LogLevel::$level.min($rules.log) {
            LogLevel::Off => {}
            LogLevel::Trace => tracing::trace!(target: "retry_core", function = $rules.name, $($fields)*),
            LogLevel::Debug => tracing::debug!(target: "retry_core", function = $rules.name, $($fields)*),
            LogLevel::Info => tracing::info!(target: "retry_core", function = $rules.name, $($fields)*),
            LogLevel::Warn => tracing::warn!(target: "retry_core", function = $rules.name, $($fields)*),
            LogLevel::Error => tracing::error!(target: "retry_core", function = $rules.name, $($fields)*),
        }
    };
}

pub(super) fn recovered(rules: &Rules, failures: u32) {
    let attempt = failures.saturating_add(1);
    event!(rules, Info, attempt, "recovered");
}

pub(super) fn failed(rules: &Rules, report: &Report<'_>) {
    let Report { attempt, verdict, classes, error, is_beside_another } = *report;
    let error = (!matches!(error, Text::None)).then(|| tracing::field::display(error));
    match verdict {
        Ok(_) if is_beside_another => {
            event!(rules, Debug, attempt, error, "failed beside its hedge");
        }
        Ok(wait) => event!(rules, Warn, attempt, ?wait, error, "retrying"),
        Err(reason @ (NotRetryable | Cancelled)) => {
            let wanted = rules.on.map(tracing::field::debug);
            let except = rules.except.iter().next().map(|_| tracing::field::debug(rules.except));
            let classes =
                (wanted.is_some() || !classes.is_empty()).then(|| tracing::field::debug(classes));
            event!(rules, Debug, attempt, ?reason, error, classes, wanted, except, "not retrying");
        }
        Err(reason) => event!(rules, Error, attempt, ?reason, error, "giving up"),
    }
}

pub(super) fn hedge_sent(rules: &Rules) {
    event!(rules, Debug, "hedging");
}

#[cfg(feature = "tower-05")]
pub(super) fn cannot_repeat(rules: &Rules, why: &'static str) {
    event!(rules, Warn, why, "the request cannot be repeated");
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
