//! Durations as people type them: `1.5s`, `1h30m`, `5 min`.

use core::fmt;

use crate::cursor::{Cursor, parse_all};
use crate::error::{ParseError, Problem};

const SECOND: u64 = 1_000_000_000;

/// Largest first. The first spelling is the one that is printed.
const UNITS: [(u64, &[&str]); 8] = [
    (604_800 * SECOND, &["w", "wk", "wks", "week", "weeks"]),
    (86_400 * SECOND, &["d", "day", "days"]),
    (3_600 * SECOND, &["h", "hr", "hrs", "hour", "hours"]),
    (60 * SECOND, &["m", "min", "mins", "minute", "minutes"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (1_000_000, &["ms", "msec", "msecs", "milli", "millis", "millisecond", "milliseconds"]),
    // The micro sign and the Greek letter look alike, and keyboards produce both.
    (
        1_000,
        &["us", "\u{b5}s", "\u{3bc}s", "usec", "usecs", "micros", "microsecond", "microseconds"],
    ),
    (1, &["ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds"]),
];

/// Parses a duration into nanoseconds.
///
/// # Errors
/// When the text is not a duration, or is one of more than 584 years.
pub fn parse_duration(text: &str) -> Result<u64, ParseError> {
    parse_all(text, duration)
}

/// Parses a rate such as `10/s`, `5 per minute` or `1/30s` into the nanoseconds between two events.
///
/// # Errors
/// When the text is not a rate, or is one of more than a million a second.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "the range is checked"
)]
pub fn parse_rate(text: &str) -> Result<u64, ParseError> {
    parse_all(text, |cursor| {
        let start = *cursor;
        let count =
            cursor.number("a count above zero, as in `10/s`,", |count: &f64| *count > 0.0)?;
        if !cursor.eat_word("per") {
            cursor.require("/", "`/` and a unit of time, as in `10/s`,")?;
        }
        let period =
            if cursor.peek_number().is_empty() { unit(cursor)? } else { duration(cursor)? };
        let interval = period as f64 / count;
        if !(1e3..1e18).contains(&interval) {
            return Err(start.error(Problem::Rule(
                "a rate must be from one in 30 years to a million a second",
            )));
        }
        Ok(interval as u64)
    })
}

pub(crate) fn duration(cursor: &mut Cursor<'_>) -> Result<u64, ParseError> {
    let start = *cursor;
    let mut total: u128 = 0;
    loop {
        total = total.saturating_add(term(cursor)?);
        if cursor.peek_number().is_empty() {
            let too_long = Problem::Rule("a duration can be 584 years at most");
            return u64::try_from(total).map_err(|_| start.error(too_long));
        }
    }
}

fn term(cursor: &mut Cursor<'_>) -> Result<u128, ParseError> {
    let start = *cursor;
    let digits = cursor.peek_number();
    cursor.number::<f64>("a duration such as `500ms` or `2s`", |_| true)?;
    if cursor.peek_word().is_empty() {
        return Err(start.error(Problem::NoUnit));
    }
    let unit = u128::from(unit(cursor)?);

    // Integer arithmetic, so that `1.1s` is exactly 1100 ms.
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let value = |digit: u8| u128::from(digit - b'0');
    let whole = whole.bytes().fold(0u128, |sum, d| sum.saturating_mul(10).saturating_add(value(d)));
    let fraction = fraction.bytes().rfold(0, |sum, digit| (sum + value(digit) * unit) / 10);
    Ok(whole.saturating_mul(unit).saturating_add(fraction))
}

fn unit(cursor: &mut Cursor<'_>) -> Result<u64, ParseError> {
    let word = cursor.peek_word();
    // In `24hx3`, the `x` of the repeat count has been read as part of the unit.
    let spelling = word.strip_suffix(['x', 'X']).unwrap_or(word);
    if spelling == "M" {
        let rule = "`M` could mean minutes or months; write `m` for minutes, or days as `30d`";
        return Err(cursor.error(Problem::Rule(rule)));
    }
    for (nanos, spellings) in UNITS {
        if spellings.iter().any(|known| known.eq_ignore_ascii_case(spelling)) {
            cursor.skip(spelling);
            return Ok(nanos);
        }
    }
    let long_names = ["seconds", "minutes", "hours", "days", "weeks", "milliseconds"];
    Err(cursor.error(Problem::Unknown {
        what: "unit",
        names: &["ns", "us", "ms", "s", "m", "h", "d", "w"],
        nearest: crate::suggest(word, &long_names, &[]),
    }))
}

/// Prints nanoseconds as text that parses back: `1h30m`.
#[derive(Clone, Copy, Debug)]
pub struct DurationText(pub u64);

impl fmt::Display for DurationText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.0;
        if left == 0 {
            return f.write_str("0s");
        }
        // Weeks are parsed but never printed, as `30d` is easier to read than `4w2d`.
        for (nanos, spellings) in &UNITS[1..] {
            if left >= *nanos {
                write!(f, "{}{}", left / nanos, spellings[0])?;
                left %= nanos;
            }
        }
        Ok(())
    }
}
