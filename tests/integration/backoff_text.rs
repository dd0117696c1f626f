use std::time::Duration;

use retry_core::{Backoff, Policy};

use crate::support::{any_backoff, ms, rng, secs};

fn error(text: &str) -> String {
    text.parse::<Backoff>().unwrap_err().to_string()
}

#[test]
fn durations_are_read_as_people_type_them() {
    let spellings = [
        ("7ns", Duration::from_nanos(7)),
        ("7us", Duration::from_micros(7)),
        ("7\u{b5}s", Duration::from_micros(7)),
        ("7\u{3bc}s", Duration::from_micros(7)),
        ("250 MS", ms(250)),
        ("1.1s", ms(1100)),
        (".5s", ms(500)),
        ("2 sec", secs(2)),
        ("2\u{a0}Seconds", secs(2)),
        ("5 min", secs(300)),
        ("1 hour", secs(3600)),
        ("1h30m", secs(5400)),
        ("1 h 30 min", secs(5400)),
        ("3 days", secs(259_200)),
        ("0.5w", secs(302_400)),
    ];
    for (text, duration) in spellings {
        assert_eq!(format!("fixed({text})").parse(), Ok(Backoff::fixed(duration)), "{text}");
    }
}

#[test]
fn spaces_case_and_a_trailing_comma_are_free() {
    let clean: Backoff = "steps(24h x3, 7d, max = 1d, jitter = 25%)".parse().unwrap();
    for text in [
        "steps(24hx3,7d,max=1d,jitter=25%)",
        "\u{feff} STEPS ( 24H X 3 , 7D , Jitter = 25 % , MAX = 1d , )\r\n",
        "steps(24h ×3, 1w, max = 24h, jitter = 25.0%)",
    ] {
        assert_eq!(text.parse(), Ok(clean), "{text}");
    }
}

#[test]
fn each_mistake_says_what_was_expected_and_where() {
    let messages = [
        (
            "",
            "expected a strategy (`none`, `fixed`, `linear`, `exp`, `fib`, `decorrelated`, `steps`) at column 1, found the end of the text",
        ),
        ("1s", "a wait needs a strategy, as in `fixed(1s)` or `exp(1s)` (at column 1)"),
        ("exponential(1s)", "unknown strategy `exponential` at column 1; did you mean `exp`?"),
        ("lienar(1s)", "unknown strategy `lienar` at column 1; did you mean `linear`?"),
        (
            "exp",
            "expected `(` and the first wait, as in `exp(1s)`, at column 4, found the end of the text",
        ),
        ("exp()", "expected a duration such as `500ms` or `2s` at column 5, found `)`"),
        ("exp(-1s)", "expected a duration such as `500ms` or `2s` at column 5, found `-`"),
        ("exp(1.2.3s)", "expected a duration such as `500ms` or `2s` at column 5, found `1.2.3`"),
        ("exp(100)", "`100` at column 5 has no unit; write `100s` or `100ms`"),
        ("exp(1m30)", "`30` at column 7 has no unit; write `30s` or `30ms`"),
        (
            "exp(1M)",
            "`M` could mean minutes or months; write `m` for minutes, or days as `30d` (at column 6)",
        ),
        ("exp(2 secnds)", "unknown unit `secnds` at column 7; did you mean `seconds`?"),
        (
            "exp(1y)",
            "expected a unit (`ns`, `us`, `ms`, `s`, `m`, `h`, `d`, `w`) at column 6, found `y`",
        ),
        ("exp(99999w)", "a duration can be 584 years at most (at column 5)"),
        ("exp(1s", "expected `,` or `)` at column 7, found the end of the text"),
        ("exp(1s) x", "expected the end of the text at column 9, found `x`"),
        ("exp(1s, cap = 2s)", "unknown modifier `cap` at column 9; did you mean `max`?"),
        (
            "fixed(1s, factor = 2)",
            "expected a modifier (`min`, `max`, `jitter`) at column 11, found `factor`",
        ),
        ("exp(1s, max = 2s, max = 3s)", "`max` is given again at column 19; remove one"),
        ("exp(1s, max 2s)", "expected `=` and a value at column 13, found `2`"),
        ("exp(1s, factor = 0.5)", "expected a factor of 1 or more at column 18, found `0.5`"),
        ("exp(1s, jitter = 0.25)", "expected `%`, as in `jitter = 25%`, at column 22, found `)`"),
        (
            "exp(1s, jitter = 150%)",
            "expected `full`, `equal` or a percentage up to `100%` at column 18, found `150`",
        ),
        (
            "decorrelated(1s)",
            "`decorrelated` needs a cap, as in `decorrelated(1s, max = 1m)` (at column 1)",
        ),
        ("steps(1s x0)", "expected a repeat count of 1 or more at column 11, found `0`"),
        ("exp(1µs\u{1b})", "expected `,` or `)` at column 8, found `\\u{1b}`"),
    ];
    for (text, message) in messages {
        assert_eq!(error(text), message, "{text}");
    }
}

#[test]
fn limits_are_exact() {
    let steps = |count| format!("steps({})", vec!["1s x9"; count].join(", "));
    assert!(steps(16).parse::<Backoff>().is_ok());
    assert!(error(&steps(17)).contains("16 entries at most"));
    assert!(format!("{:4096}", "none").parse::<Backoff>().is_ok());
    assert!(error(&format!("{:4097}", "none")).contains("longer than 4 KiB"));
}

#[test]
fn display_parses_back() {
    let mut rng = rng();
    for _ in 0..5000 {
        let backoff = any_backoff(&mut rng);
        assert_eq!(backoff.to_string().parse(), Ok(backoff));
    }
    assert_eq!("EXP(90 min, factor = 2)".parse::<Backoff>().unwrap().to_string(), "exp(1h30m)");
}

#[test]
fn the_parser_survives_any_string() {
    const PIECES: &[&str] = &[
        "(",
        ")",
        ",",
        "=",
        "%",
        ".",
        "x",
        "×",
        " ",
        "µ",
        "0",
        "99999999999999999999999999999999999999999",
        "max",
        "tries=",
        "\"",
        "\0",
    ];
    let mut rng = rng();
    let mut accepted = 0;
    for _ in 0..30_000 {
        let mut text: Vec<String> =
            any_backoff(&mut rng).to_string().chars().map(String::from).collect();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..text.len());
            text[at] = match rng.u8(..3) {
                0 => String::new(),
                1 => rng.char(..).to_string(),
                _ => PIECES[rng.usize(..PIECES.len())].to_owned(),
            };
        }
        let text = text.concat();
        let _ = format!("backoff = {text}").parse::<Policy>().map_err(|error| error.to_string());
        match text.parse::<Backoff>() {
            Ok(backoff) => {
                accepted += 1;
                assert_eq!(backoff.to_string().parse(), Ok(backoff), "{text}");
            }
            Err(error) => {
                assert!(error.column() <= text.chars().count() + 1, "{text}");
                assert!(!error.to_string().contains(char::is_control), "{text}");
            }
        }
    }
    assert!(accepted > 1000, "too few mutations were valid to test anything: {accepted}");
}
