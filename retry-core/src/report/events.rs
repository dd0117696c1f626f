//! The tracing events. They are listed in docs/attribute/production.md.

use core::fmt::{self, Write};
use std::collections::BTreeSet;
use std::string::{String, ToString};
use std::sync::Mutex;

use tracing::field::{DisplayValue, debug, display};

use super::{BreakerChange, Report, name};
use crate::StopReason::{Cancelled, CircuitOpen, NotRetryable};
use crate::decision::Obstacle;
use crate::dyn_error::{DynError, MAX_DEPTH};
use crate::lock::lock;
use crate::rules::{LogLevel, Rules};
use crate::text::{Label, Labels, Redaction, Site, Text};

/// Sends an event at `$level`, or at the level of the option `log` if that is lower. tracing needs
/// a constant level, so there is an arm for each.
///
/// tracing evaluates the fields only if someone listens, so nothing is formatted otherwise.
macro_rules! event {
    ($rules:ident, $label:ident, $level:ident, $($fields:tt)*) => {
        match LogLevel::$level.min($rules.log) {
            LogLevel::Off => {}
            LogLevel::Trace => event!(@trace, $rules, $label, $($fields)*),
            LogLevel::Debug => event!(@debug, $rules, $label, $($fields)*),
            LogLevel::Info => event!(@info, $rules, $label, $($fields)*),
            LogLevel::Warn => event!(@warn, $rules, $label, $($fields)*),
            LogLevel::Error => event!(@error, $rules, $label, $($fields)*),
        }
    };
    (@$send:ident, $rules:ident, $label:ident, $($fields:tt)*) => {
        tracing::$send!(
            target: "retry_core",
            function = name($rules),
            site = $rules.name.map(|_| $rules.site.to_string()),
            origin = $label.and_then(Labels::origin),
            label = label_field($label, $rules.redaction),
            $($fields)*
        )
    };
}

const HOW_TO_CLASSIFY: &str = "turn on retry-core's feature for the client, derive `Classify`, \
    call `register!`, or give `classify`";

pub(super) fn recovered(rules: &Rules, label: Label<'_>, failures: u32) {
    let attempt = failures.saturating_add(1);
    event!(rules, label, Info, attempt, "recovered");
}

pub(super) fn failed(rules: &Rules, label: Label<'_>, report: &Report<'_>) {
    let Report { attempt, verdict, classes, .. } = *report;
    let error = || field(report.error, rules.redaction);
    if let Some(why) = report.obstacle.map(explain) {
        event!(rules, label, Warn, why, "the request cannot be repeated");
    }
    if report.is_unknown_type && is_first_unknown_type(rules) {
        event!(
            rules,
            label,
            Warn,
            error = error(),
            fix = HOW_TO_CLASSIFY,
            "not retrying an error of an unknown type, which has no class"
        );
    }
    match verdict {
        Ok(_) if report.other_attempt_is_running => {
            event!(rules, label, Debug, attempt, error = error(), "failed beside its hedge");
        }
        Ok(wait) => event!(rules, label, Warn, attempt, ?wait, error = error(), "retrying"),
        Err(reason @ (NotRetryable | Cancelled)) => {
            let wanted = rules.on.map(debug);
            let except = rules.except.iter().next().map(|_| debug(rules.except));
            let classes = (wanted.is_some() || !classes.is_empty()).then(|| debug(classes));
            event!(
                rules,
                label,
                Debug,
                attempt,
                ?reason,
                error = error(),
                classes,
                wanted,
                except,
                "not retrying"
            );
        }
        Err(CircuitOpen) if !report.ran => {
            event!(rules, label, Debug, attempt, "refused by the circuit breaker");
        }
        Err(reason) => event!(rules, label, Error, attempt, ?reason, error = error(), "giving up"),
    }
}

pub(super) fn hedge_sent(rules: &Rules, label: Label<'_>) {
    event!(rules, label, Debug, "hedging");
}

pub(super) fn breaker_changed(rules: &Rules, label: Label<'_>, change: BreakerChange) {
    /// A breaker is about a service, so the label of the call that happened to change it is left out.
    struct OnlyOrigin<'a>(Label<'a>);
    impl Labels for OnlyOrigin<'_> {
        fn label(&self) -> Option<&dyn fmt::Display> {
            None
        }

        fn origin(&self) -> Option<&str> {
            self.0?.origin()
        }
    }
    let only_origin = OnlyOrigin(label);
    let label: Label<'_> = Some(&only_origin);
    match change {
        BreakerChange::Opened => event!(rules, label, Warn, "the circuit breaker has opened"),
        BreakerChange::Probing => {}
        BreakerChange::Reopened => event!(rules, label, Debug, "the circuit breaker stays open"),
        BreakerChange::Closed => event!(rules, label, Info, "the circuit breaker has closed"),
    }
}

fn explain(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::NoCopy => "its body cannot be copied",
        Obstacle::MayHaveRun => "it may have run, and is not idempotent",
        Obstacle::InnerRedirects => {
            "it is not idempotent, and may have run before a redirect that the inner service hides; follow \
             redirects outside the `RetryLayer`, or for reqwest use `RetryMiddleware::client`"
        }
        Obstacle::UnwatchedRedirects => {
            "it is not idempotent, and may have run before a redirect that reqwest hides; build the \
             client with `RetryMiddleware::client`, or write `.assume_no_redirects()`"
        }
    }
}

/// True once for each function, as the warning is about the program and not about one call.
fn is_first_unknown_type(rules: &Rules) -> bool {
    static WARNED: Mutex<BTreeSet<(Site, Option<&str>)>> = Mutex::new(BTreeSet::new());
    lock(&WARNED).insert((rules.site, rules.name))
}

/// `redact` is about the error's text. The user added a label in order to see it, so only its
/// secrets are masked.
fn label_field(label: Label<'_>, redaction: Redaction) -> Option<DisplayValue<Escaped>> {
    let redaction = if redaction == Redaction::Everything { Redaction::Secrets } else { redaction };
    field(Text::Display(label?.label()?), redaction)
}

fn field(text: Text<'_>, redaction: Redaction) -> Option<DisplayValue<Escaped>> {
    let mut raw = String::new();
    // Not `format!`, which panics if the user's `Display` fails. What it wrote until then is kept.
    let _ = match text {
        // The alternate form of anyhow and eyre includes the causes.
        Text::Display(text) => write!(raw, "{text:#}"),
        Text::Caused(text, source) => {
            write!(raw, "{text:#}").map(|()| add_causes(&mut raw, source))
        }
        Text::Debug(text) => write!(raw, "{text:?}"),
        Text::None => return None,
    };
    Some(display(Escaped(redaction.apply(&raw)?.into_owned())))
}

/// Appends the causes' messages, except those that the text already contains, as many errors quote
/// their cause.
fn add_causes(text: &mut String, source: &DynError) {
    for cause in core::iter::successors(Some(source), |cause| (*cause).source()).take(MAX_DEPTH) {
        let mut message = String::new();
        if write!(message, "{cause}").is_ok() && !text.contains(&message) {
            text.push_str(": ");
            text.push_str(&message);
        }
    }
}

/// Escapes control characters, so that text from a server cannot forge a log line or send terminal
/// escape codes.
struct Escaped(String);

impl fmt::Display for Escaped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}
