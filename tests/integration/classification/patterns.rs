use std::error::Error;
use std::io::{self, ErrorKind};
use std::num::ParseIntError;

use retry_core::retry;

use super::retries;
use crate::support::{Flaky, timed_out};

#[derive(Debug, thiserror::Error)]
enum Fetch {
    #[error("busy")]
    Busy,
    #[error("status")]
    Status(u16),
    #[error("api")]
    Api { code: u8 },
    #[error("read")]
    Read(#[from] io::Error),
}

fn not_a_number() -> ParseIntError {
    "x".parse::<u8>().unwrap_err()
}

#[test]
fn a_path_covers_any_kind_of_variant() {
    assert!(retries!(Fetch::Busy => Fetch, on = [Fetch::Busy]));
    assert!(retries!(Fetch::Status(1) => Fetch, on = [Fetch::Status]));
    assert!(retries!(Fetch::Api { code: 1 } => Fetch, on = [Fetch::Busy | Fetch::Api]));
    assert!(!retries!(Fetch::Busy => Fetch, on = [Fetch::Status, Fetch::Api]));
}

#[test]
fn fields_and_guards_narrow_a_pattern() {
    assert!(retries!(Fetch::Status(503) => Fetch, on = [Fetch::Status(429 | 500..)]));
    assert!(!retries!(Fetch::Status(404) => Fetch, on = [Fetch::Status(429 | 500..)]));
    assert!(
        retries!(Fetch::Api { code: 7 } => Fetch, on = [Fetch::Api { code, .. } if *code == 7])
    );
    assert!(
        !retries!(Fetch::Api { code: 8 } => Fetch, on = [Fetch::Api { code, .. } if *code == 7])
    );
    assert!(retries!(Fetch::Busy => Fetch, on = [error if error.to_string() == "busy"]));
    assert!(
        retries!(Fetch::Busy.into() => anyhow::Error, on = [error @ Fetch::Busy if error.source().is_none()])
    );
}

#[test]
fn a_pattern_of_another_type_is_matched_against_each_cause() {
    assert!(
        retries!(anyhow::Error::new(not_a_number()).context("a") => anyhow::Error, on = [ParseIntError { .. }])
    );
    assert!(retries!(Fetch::Busy.into() => Box<dyn Error>, on = [Fetch::Busy]));
    assert!(retries!(Box::new(Fetch::Busy) => Box<Fetch>, on = [Fetch::Busy]));
    assert!(
        retries!(Fetch::Read(io::Error::other(not_a_number())) => Fetch, on = [ParseIntError { .. }])
    );
    assert!(!retries!(Fetch::Busy => Fetch, on = [ParseIntError { .. }]));
    assert!(!retries!(Fetch::Busy.into() => anyhow::Error, except = [Fetch::Busy]));
}

#[test]
fn an_error_kind_is_matched_against_each_io_error() {
    assert!(retries!(timed_out() => io::Error, on = [ErrorKind::TimedOut]));
    assert!(!retries!(timed_out() => io::Error, on = [ErrorKind::NotFound]));
    assert!(retries!(io::Error::other(timed_out()) => io::Error, on = [io::ErrorKind::TimedOut]));
    assert!(retries!(timed_out().into() => Fetch, on = [ErrorKind::TimedOut]));
    assert!(retries!(ErrorKind::TimedOut => ErrorKind, on = [ErrorKind::TimedOut]));
}

#[test]
fn errors_that_are_plain_values_take_plain_patterns() {
    #[derive(PartialEq)]
    struct Code(u16);
    impl Code {
        const TOO_MANY: Self = Self(429);
    }
    assert!(retries!(503 => u16, on = [429, 500..=599]));
    assert!(!retries!(404 => u16, on = [429, 500..=599]));
    assert!(retries!("busy" => &'static str, on = ["locked" | "busy"]));
    assert!(retries!((503, String::new()) => (u16, String), on = [(503, _)]));
    assert!(retries!(Code(429) => Code, on = [Code::TOO_MANY]));
    assert!(!retries!(Code(430) => Code, on = [Code::TOO_MANY]));
}

#[test]
fn generic_errors_take_patterns() {
    enum Step<T> {
        Again(T),
    }
    #[retry(backoff = "none", on = [Step::Again(count) if count.len() < limit])]
    fn stepped<T>(flaky: &Flaky, limit: usize) -> Result<usize, Step<Vec<T>>> {
        flaky.call(()).map_err(|_| Step::Again(Vec::new()))
    }
    #[retry(backoff = "none", on = [ErrorKind::TimedOut])]
    fn any<E: Error + 'static>(operation: impl Fn() -> Result<usize, E>) -> Result<usize, E> {
        operation()
    }
    let flaky = Flaky::new();
    assert!(stepped::<u8>(&flaky, 1).is_ok());
    assert_eq!(any(|| flaky.call(())).unwrap(), 6);
}
