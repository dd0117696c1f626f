use std::time::{Duration, SystemTime};

use http::{HeaderValue, Response, StatusCode};
use retry_core::Class::{Throttled, Timeout, Transient, Unavailable};
use retry_core::http::{CheckStatus, StatusError};
use retry_core::{retry, test};

use crate::support::{AppError, assert_classes, assert_classes_and_hint};

fn response(status: u16, headers: &[(&str, &str)]) -> Response<()> {
    let builder = Response::builder().status(status);
    let builder = headers.iter().fold(builder, |builder, (name, value)| {
        builder.header(*name, HeaderValue::from_bytes(value.as_bytes()).unwrap())
    });
    builder.body(()).unwrap()
}

fn error(status: u16, headers: &[(&str, &str)]) -> StatusError {
    response(status, headers).check_status().unwrap_err()
}

fn hint(retry_after: &str) -> Option<Duration> {
    let sent = ("Date", "Tue, 01 Jun 2021 12:00:00 GMT");
    error(503, &[sent, ("Retry-After", retry_after)]).retry_after
}

#[test]
fn statuses_below_400_pass_even_with_retry_after() {
    for status in 100..400 {
        let passed = response(status, &[("Retry-After", "7")]).check_status().unwrap();
        assert_eq!(passed.status(), status);
    }
}

#[test]
fn only_statuses_that_pass_have_a_class() {
    for status in 400..1000 {
        let classes: &[_] = match status {
            408 | 522 | 524 => &[Timeout],
            425 => &[Transient],
            529 => &[Throttled, Unavailable],
            429 => &[Throttled],
            500 | 502 | 503 | 504 | 520 | 521 | 523 => &[Unavailable],
            _ => &[],
        };
        assert_classes(error(status, &[]), classes);
    }
}

#[test]
fn a_hint_does_not_give_a_status_a_class() {
    assert_classes_and_hint(error(403, &[("Retry-After", "7")]), &[], Some(Duration::from_secs(7)));
}

#[test]
fn retry_after_reads_seconds() {
    for (text, millis) in [("0", 0), ("7", 7000), (" 007\t", 7000), ("1.5", 1500)] {
        assert_eq!(hint(text), Some(Duration::from_millis(millis)), "{text:?}");
    }
}

#[test]
fn a_date_in_any_of_the_three_formats_counts_from_the_servers_clock() {
    for text in [
        "Tue, 01 Jun 2021 12:00:30 GMT",
        "Tuesday, 01-Jun-21 12:00:30 GMT",
        "Tue Jun  1 12:00:30 2021",
    ] {
        assert_eq!(hint(text), Some(Duration::from_secs(30)), "{text:?}");
    }
}

#[test]
fn without_a_readable_date_header_a_date_counts_from_now() {
    let date = "Fri, 31 Dec 9999 23:59:59 GMT";
    let left =
        || httpdate::parse_http_date(date).unwrap().duration_since(SystemTime::now()).unwrap();
    for other in [("Server", "test"), ("Date", "yesterday")] {
        let before = left();
        let hint = error(503, &[other, ("Retry-After", date)]).retry_after.unwrap();
        assert!((left()..=before).contains(&hint));
    }
}

#[test]
fn a_date_in_the_past_is_no_wait() {
    assert_eq!(hint("Tue, 01 Jun 2021 11:59:59 GMT"), Some(Duration::ZERO));
}

#[test]
fn junk_in_retry_after_is_ignored() {
    let junk = ["", ".", "-1", "+1", "1e3", "1.2.3", "inf", "NaN", "7s", ",", "soon", "７"];
    let bad_dates = ["2021-06-01T12:00:30Z", "Tue, 32 Jun 2021 12:00:30 GMT"];
    for text in junk.into_iter().chain(bad_dates) {
        assert_classes(error(429, &[("Retry-After", text)]), &[Throttled]);
    }
}

#[test]
fn a_huge_retry_after_returns_the_error_without_overflow() {
    let long = "9".repeat(400);
    for (text, hint) in [
        ("9999999999", Duration::from_secs(9_999_999_999)),
        ("18446744073709551616", Duration::MAX),
        (&long, Duration::MAX),
    ] {
        assert_classes_and_hint(error(429, &[("Retry-After", text)]), &[Throttled], Some(hint));
    }
}

#[test]
fn a_huge_retry_after_is_cut_to_the_limit_when_tries_never_end() {
    #[retry(tries = forever, backoff = "fixed(1s)", max_retry_after = "5m")]
    fn poll(errors: &mut Vec<StatusError>) -> Result<(), StatusError> {
        errors.pop().map_or(Ok(()), Err)
    }

    let mut errors = vec![error(429, &[("Retry-After", &"9".repeat(400))])];
    let (result, log) = test::record(|| poll(&mut errors));
    assert_eq!(result, Ok(()));
    assert_eq!(log.waits(), [Duration::from_secs(300)]);
}

#[test]
fn of_several_retry_after_headers_the_longest_counts() {
    let headers = [("Retry-After", "soon"), ("Retry-After", "9"), ("Retry-After", "2")];
    assert_eq!(error(429, &headers).retry_after, Some(Duration::from_secs(9)));
}

#[test]
fn the_message_names_the_status() {
    assert_eq!(error(429, &[]).to_string(), "HTTP status 429 Too Many Requests");
    assert_eq!(error(599, &[]).to_string(), "HTTP status 599");
}

#[test]
fn patterns_and_when_see_the_status() {
    macro_rules! assert_retries_only_409 {
        ($error:ty, $($filter:tt)*) => {{
            #[retry(backoff = "none", $($filter)*)]
            fn call(status: u16, calls: &mut u32) -> Result<(), $error> {
                *calls += 1;
                response(status, &[]).check_status()?;
                Ok(())
            }

            for (status, expected) in [(409, 3), (404, 1), (503, 1)] {
                let mut calls = 0;
                assert!(call(status, &mut calls).is_err());
                assert_eq!(calls, expected, "{status} as {}", stringify!($error));
            }
        }};
    }

    assert_retries_only_409!(StatusError, on = [StatusError { status: 409, .. }]);
    assert_retries_only_409!(AppError, on = [StatusError { status: 405..500, .. }]);
    assert_retries_only_409!(anyhow::Error, on = [StatusError { status: 409 | 410, .. }]);
    assert_retries_only_409!(Box<dyn std::error::Error>, on = [StatusError { status: 409, .. }]);
    assert_retries_only_409!(StatusError, when = |error| error.status == StatusCode::CONFLICT);
}

#[test]
fn headers_that_a_proxy_has_joined_are_read_one_by_one() {
    let (date, old_date) = ("Tue, 01 Jun 2021 12:00:30 GMT", "Tue Jun  1 12:00:40 2021");
    for (text, seconds) in [
        ("25,90".to_owned(), 90),
        ("90, soon,25,".to_owned(), 90),
        (format!("{date}, 7"), 30),
        (format!("7,{date}"), 30),
        (format!("{date}, {date}, 31"), 31),
        (format!("{old_date}, {date}"), 40),
    ] {
        assert_eq!(hint(&text), Some(Duration::from_secs(seconds)), "{text:?}");
    }
}

#[test]
fn milliseconds_come_before_retry_after_and_a_reset_after_it() {
    let sent = ("Date", "Tue, 01 Jun 2021 12:00:00 GMT");
    let (millis, seconds, reset) =
        (("retry-after-ms", "1500"), ("Retry-After", "7"), ("RateLimit-Reset", "20"));
    for (status, headers, expected) in [
        (503, vec![millis, seconds], Some(1500)),
        (503, vec![("x-ms-retry-after-ms", "250")], Some(250)),
        (503, vec![("retry-after-ms", "soon"), seconds], Some(7000)),
        (429, vec![seconds, reset], Some(7000)),
        (429, vec![reset], Some(20_000)),
        (503, vec![reset], None),
        (429, vec![sent, ("RateLimit-Reset", "1622548830")], Some(30_000)),
        (429, vec![sent, ("X-RateLimit-Reset", "1622548830000")], Some(30_000)),
        (429, vec![sent, ("RateLimit-Reset", "1622548000")], Some(0)),
    ] {
        assert_eq!(
            error(status, &headers).retry_after,
            expected.map(Duration::from_millis),
            "{headers:?}"
        );
    }
}

#[test]
fn a_reset_never_ends_a_call() {
    #[retry(tries = 2, backoff = "fixed(1s)", deadline = deadline)]
    fn call(error: &StatusError, deadline: Option<Duration>) -> anyhow::Result<()> {
        Err(AppError::from(error.clone()).into())
    }
    for reset in ["3600", "9999999999", &"9".repeat(400)] {
        let error = error(429, &[("RateLimit-Reset", reset)]);
        let waits = |deadline| test::record(|| call(&error, deadline)).1.total_wait().as_secs();
        assert_eq!((waits(None), waits(Some(Duration::from_secs(30)))), (60, 1));

        assert!(retry_core::Policy::new().start().next(error.retry_after).is_ok());

        let policy = retry_core::Policy::new().tries(2).backoff(retry_core::Backoff::none());
        let by_closure =
            || policy.retry(|| Err::<(), _>(AppError::from(error.clone()))).classified().run();
        assert_eq!(test::record(by_closure).1.total_wait().as_secs(), 60);
    }
}
