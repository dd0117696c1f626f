//! Reads the headers in which a server says when to try again.

use core::time::Duration;
use std::time::{SystemTime, UNIX_EPOCH};

use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};

use super::hint::Hint;

const MILLISECOND_HEADERS: [&str; 2] = ["retry-after-ms", "x-ms-retry-after-ms"];
const RESET_HEADERS: [&str; 2] = ["ratelimit-reset", "x-ratelimit-reset"];

/// A reset header above this is a Unix time and not a duration, as no rate limit lasts 31 years.
const LONGEST_RESET: Duration = Duration::from_secs(1_000_000_000);

pub(super) fn hint(status: StatusCode, headers: &HeaderMap) -> Option<Hint> {
    let in_millis = || longest(headers, &MILLISECOND_HEADERS, |text| number(text, 1000.0));
    let retry_after = || {
        longest(headers, &[RETRY_AFTER.as_str()], |text| {
            number(text, 1.0).or_else(|| until(date(text)?, headers))
        })
    };
    let reset = || {
        let wait = longest(headers, &RESET_HEADERS, |text| until_reset(text, headers));
        wait.filter(|_| status == StatusCode::TOO_MANY_REQUESTS).map(Hint::Advice)
    };
    in_millis().or_else(retry_after).map(Hint::Wait).or_else(reset)
}

/// A proxy may join repeated headers with commas. An HTTP date contains a comma too, so each part
/// is first parsed together with the next part, and alone if that fails.
fn longest(
    headers: &HeaderMap,
    names: &[&str],
    read: impl Fn(&str) -> Option<Duration>,
) -> Option<Duration> {
    let mut longest = None;
    for value in names.iter().flat_map(|name| headers.get_all(*name)) {
        let mut rest = value.to_str().ok();
        while let Some(text) = rest {
            let mut ends = text.match_indices(',').map(|(index, _)| index);
            let (one, two) = (ends.next().unwrap_or(text.len()), ends.next().unwrap_or(text.len()));
            let (wait, end) = match read(text[..two].trim()) {
                Some(wait) => (Some(wait), two),
                None => (read(text[..one].trim()), one),
            };
            longest = longest.max(wait);
            rest = text.get(end + 1..);
        }
    }
    longest
}

/// The standard allows whole numbers only, but some servers send a fraction.
fn number(text: &str, per_second: f64) -> Option<Duration> {
    // A float's own syntax would let in signs, exponents, `inf` and `NaN`.
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    let seconds = text.parse::<f64>().ok()? / per_second;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn date(text: &str) -> Option<SystemTime> {
    httpdate::parse_http_date(text).ok()
}

fn until_reset(text: &str, headers: &HeaderMap) -> Option<Duration> {
    let since_1970 = match number(text, 1.0)? {
        wait if wait <= LONGEST_RESET => return Some(wait),
        milliseconds if milliseconds > 1000 * LONGEST_RESET => milliseconds / 1000,
        seconds => seconds,
    };
    UNIX_EPOCH.checked_add(since_1970).map_or(Some(Duration::MAX), |time| until(time, headers))
}

/// Counted from the response's `Date`, so that the two machines' clocks need not agree.
fn until(time: SystemTime, headers: &HeaderMap) -> Option<Duration> {
    let sent = headers.get(DATE).and_then(|sent| date(sent.to_str().ok()?));
    Some(time.duration_since(sent.or_else(crate::time::wall_clock)?).unwrap_or_default())
}
