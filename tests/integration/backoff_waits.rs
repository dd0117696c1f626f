use std::collections::HashSet;
use std::time::Duration;

use retry_core::{Backoff, Jitter, retry, test};

use crate::support::{any_backoff, ms, rng, secs};

fn parse(text: &str) -> Backoff {
    text.parse().unwrap()
}

fn at_failure(text: &str, failure: u32) -> Duration {
    parse(text).delays().nth(failure as usize - 1).unwrap()
}

/// The same text must give the same waits through the macro and through `FromStr`.
macro_rules! waits {
    ($($name:ident: $text:literal => $millis:expr;)*) => {$(
        #[test]
        fn $name() {
            #[retry(tries = 7, backoff = $text)]
            fn fail() -> bool {
                false
            }
            let expected: [u64; 6] = $millis;
            assert_eq!(test::record(fail).1.waits(), expected.map(ms));
            assert_eq!(parse($text).delays().take(6).collect::<Vec<_>>(), expected.map(ms));
        }
    )*};
}

waits! {
    none_never_waits: "none" => [0; 6];
    fixed_repeats: "fixed(30ms)" => [30; 6];
    linear_adds_the_first_wait: "linear(10ms)" => [10, 20, 30, 40, 50, 60];
    linear_adds_its_step: "linear(10ms, step = 1ms)" => [10, 11, 12, 13, 14, 15];
    exp_doubles: "exp(50ms)" => [50, 100, 200, 400, 800, 1600];
    exp_does_not_depend_on_the_unit: "exp(1000ms)" => [1000, 2000, 4000, 8000, 16000, 32000];
    exp_takes_a_factor: "exp(32ms, factor = 1.5)" => [32, 48, 72, 108, 162, 243];
    max_caps: "exp(1s, max = 5s)" => [1000, 2000, 4000, 5000, 5000, 5000];
    fib_adds_the_last_two: "fib(1ms)" => [1, 1, 2, 3, 5, 8];
    steps_repeat_the_last: "steps(1ms, 5ms x2, 9ms)" => [1, 5, 5, 9, 9, 9];
}

#[test]
fn late_failures_saturate_at_the_cap() {
    for failure in [32, 65, 1025, u32::MAX] {
        for text in [
            "exp(1s, max = 10ms)",
            "fib(1s, max = 10ms)",
            "linear(500w, max = 10ms)",
            "exp(1s, factor = 1.9, max = 10ms)",
        ] {
            assert_eq!(at_failure(text, failure), ms(10), "{text} at {failure}");
        }
    }
    assert_eq!(at_failure("exp(1s)", u32::MAX), Duration::from_nanos(u64::MAX));
    assert_eq!(at_failure("steps(1s x4294967295, 2s)", u32::MAX), secs(1));
    assert_eq!(Backoff::fixed(Duration::MAX).delays().next(), Some(Duration::from_nanos(u64::MAX)));
}

#[test]
fn a_zero_base_stays_zero() {
    for text in [
        "exp(0s, max = 60s)",
        "exp(0s, factor = 2.5)",
        "fib(0s)",
        "linear(0s)",
        "exp(0s, jitter = 50%)",
    ] {
        assert_eq!(at_failure(text, 1025), Duration::ZERO, "{text}");
    }
}

#[test]
fn jitter_at_the_cap_stays_under_it_and_spread_over_its_range() {
    let ranges = [
        ("exp(1s, max = 10s, jitter = full)", 0),
        ("exp(1s, max = 10s, jitter = equal)", 5000),
        ("exp(1s, max = 10s, jitter = 25%)", 7500),
        ("decorrelated(1s, max = 10s)", 1000),
    ];
    for (text, least) in ranges {
        let (waits, _) =
            test::record(|| (0..1000).map(|_| at_failure(text, 20)).collect::<HashSet<_>>());
        let (low, high) = (*waits.iter().min().unwrap(), *waits.iter().max().unwrap());
        assert!((ms(least)..ms(least + 200)).contains(&low), "{text}: {low:?}");
        assert!((ms(9800)..=secs(10)).contains(&high), "{text}: {high:?}");
        assert_eq!(waits.len(), 1000, "{text}");
    }
}

#[test]
fn a_percentage_spreads_both_ways_below_the_cap() {
    let (waits, _) =
        test::record(|| parse("fixed(1s, jitter = 25%)").delays().take(1000).collect::<Vec<_>>());
    assert!(waits.iter().all(|wait| (ms(750)..=ms(1250)).contains(wait)));
    assert!(waits.iter().any(|&wait| wait < ms(760)) && waits.iter().any(|&wait| wait > ms(1240)));
}

#[test]
fn a_decorrelated_wait_is_at_most_three_times_the_previous() {
    let (waits, _) =
        test::record(|| parse("decorrelated(1s, max = 1h)").delays().take(500).collect::<Vec<_>>());
    assert!(waits[0] <= secs(3));
    assert!(waits.windows(2).all(|pair| (secs(1)..=3 * pair[0]).contains(&pair[1])));
    assert!(waits.iter().any(|&wait| wait > secs(60)));
}

#[test]
fn unrecorded_jitter_differs_between_calls() {
    let first = || parse("fixed(1h, jitter = full)").delays().next();
    assert!((0..10).map(|_| first()).collect::<HashSet<_>>().len() > 1);
}

#[test]
fn no_wait_is_ever_above_max() {
    let mut rng = rng();
    test::record(|| {
        for _ in 0..2000 {
            let max = Duration::from_nanos(rng.u64(..) >> rng.u32(..64));
            let backoff = any_backoff(&mut rng).max(max);
            assert!(backoff.delays().take(100).all(|wait| wait <= max), "{backoff}");
        }
    });
}

#[test]
fn constructors_agree_with_the_text() {
    const STEPS: Backoff =
        Backoff::steps(&[Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(2)]);
    assert_eq!(STEPS, parse("steps(1s, 2s x2)"));
    assert_eq!(Backoff::linear(secs(1)).jitter(Jitter::Equal), parse("linear(1s, jitter = equal)"));
    assert_eq!(Backoff::default(), parse("exp(100ms, max = 10s, jitter = full)"));
}

#[test]
#[should_panic(expected = "at least 1")]
fn a_shrinking_factor_is_refused() {
    let _ = Backoff::exp_with_factor(secs(1), 0.5);
}

#[test]
fn the_table_in_the_docs_is_true() {
    let rows = include_str!("../../docs/attribute/backoff.md")
        .lines()
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let rows: Vec<_> = rows
        .filter(|cells| cells.len() == 5 && cells[1].starts_with('`') && !cells[3].is_empty())
        .collect();
    assert_eq!(rows.len(), 9);
    for cells in rows {
        let count = cells[3].split(',').count();
        let waits = |text: &str| parse(text).delays().take(count).collect::<Vec<_>>();
        assert_eq!(waits(cells[1].trim_matches('`')), waits(&format!("steps({})", cells[3])));
    }
}

#[test]
fn jitter_is_drawn_between_min_and_the_wait() {
    for jitter in ["full", "equal", "90%", "none"] {
        let text = format!("exp(1s, min = 3s, max = 8s, jitter = {jitter})");
        let backoff: Backoff = text.parse().unwrap();
        assert_eq!(backoff.to_string().parse(), Ok(backoff));
        assert!(
            backoff.delays().take(500).all(|wait| (secs(3)..=secs(8)).contains(&wait)),
            "{text}"
        );
    }
    let full = Backoff::fixed(secs(8)).min(secs(3)).jitter(retry_core::Jitter::Full);
    let waits: Vec<_> = full.delays().take(500).collect();
    assert!(waits.iter().any(|wait| *wait < secs(4)) && waits.iter().any(|wait| *wait > secs(7)));
    let refusal = "exp(1s, max = 2s, min = 3s)".parse::<Backoff>().unwrap_err();
    assert!(refusal.to_string().starts_with("`min` is above `max`"), "{refusal}");
}
