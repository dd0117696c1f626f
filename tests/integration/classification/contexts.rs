//! The values given to anyhow's `context` and eyre's `wrap_err`.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use anyhow::anyhow;
use retry_core::{Classify, retry, test};

use super::retries;
use crate::support::{Fault, secs, timed_out};

#[derive(Debug, thiserror::Error)]
#[error("api")]
enum Api {
    Busy,
    Gone,
}

/// A context need not be an error.
#[derive(Debug, Classify)]
enum Step {
    Connect,
    Parse,
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

#[derive(Debug, thiserror::Error, Classify)]
#[error(transparent)]
struct Wrapped(anyhow::Error);

fn with(context: impl std::fmt::Display + Send + Sync + 'static) -> anyhow::Error {
    anyhow!("inner").context(context).context("outer")
}

#[test]
fn a_pattern_finds_a_context() {
    assert!(retries!(with(Api::Busy) => anyhow::Error, on = [Api::Busy]));
    assert!(!retries!(with(Api::Gone) => anyhow::Error, on = [Api::Busy]));
    assert!(!retries!(with(Api::Gone) => anyhow::Error, except = [Api::Gone]));
    assert!(retries!(with(Step::Parse) => anyhow::Error, on = [Step::Parse]));
    assert!(retries!(anyhow::Error::msg(Api::Busy) => anyhow::Error, on = [Api::Busy]));
    assert!(retries!(with(timed_out()) => anyhow::Error, on = [ErrorKind::TimedOut]));
    assert!(retries!(with(ErrorKind::NotFound) => anyhow::Error, on = [ErrorKind::NotFound]));
    assert!(retries!(with(http::Method::GET) => anyhow::Error, on = [http::Method { .. }]));
}

#[test]
fn a_context_hides_no_cause_of_its_own_type() {
    let both = || anyhow::Error::new(Api::Busy).context(Api::Gone);
    assert_eq!(both().chain().count(), 2);
    assert!(
        retries!(anyhow::Error::new(Api::Busy).context(Api::Gone) => anyhow::Error, on = [Api::Busy])
    );
}

#[test]
fn a_context_adds_its_classes_and_its_hint() {
    #[retry(tries = 2, backoff = "none", on = [Throttled])]
    fn throttled() -> anyhow::Result<()> {
        Err(with(Fault::Throttled(secs(7))))
    }
    assert_eq!(test::record(throttled).1.waits(), [secs(7)]);
    assert!(retries!(with(Step::Connect) => anyhow::Error, on = [Connect]));
    assert!(!retries!(with(Step::Parse) => anyhow::Error, on = [Transient]));
    assert!(retries!(with(timed_out()) => anyhow::Error, on = [Timeout]));
    assert!(
        retries!(anyhow::Error::new(timed_out()).context(Step::Parse) => anyhow::Error, on = [Timeout])
    );
}

#[test]
fn contexts_are_found_behind_a_pointer_and_in_a_derived_type() {
    assert!(retries!(Arc::new(with(Api::Busy)) => Arc<anyhow::Error>, on = [Api::Busy]));
    assert!(retries!(Wrapped(with(Api::Busy)) => Wrapped, on = [Api::Busy]));
    assert!(retries!(Wrapped(with(Step::Connect)) => Wrapped, on = [Connect]));
}

#[test]
fn eyre_does_the_same() {
    fn wrapped(context: impl std::fmt::Display + Send + Sync + 'static) -> eyre::Report {
        eyre::Report::new(io::Error::other("inner")).wrap_err(context).wrap_err("outer")
    }
    assert!(retries!(wrapped(Api::Busy) => eyre::Report, on = [Api::Busy]));
    assert!(!retries!(wrapped(Api::Gone) => eyre::Report, on = [Api::Busy]));
    assert!(retries!(wrapped(Step::Connect) => eyre::Report, on = [Connect]));
}
