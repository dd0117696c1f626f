//! A profile from configuration.

use retry_core::{Backoff, Breaker, Budget, Class, Policy, Profile, Throttle};

use crate::support::{rng, secs};

const CLEAN: &str = r#"
    name = "payments"
    tries = 4
    backoff = "fixed(1s)"
    deadline = "30s"
    timeout = "2s"
    max_retry_after = "5m"
    reset_after = "1h"
    on = ["timeout", "connect"]
    except = ["contention"]
    budget = { max_tokens = 10, ratio = 0.1 }
    breaker = { failure_ratio = 0.25, min_calls = 4, window = "1m", open_for = "5s" }
    throttle = {}
    redact = true
"#;

fn read(text: &str) -> Result<String, String> {
    toml::from_str::<Profile>(text)
        .map(|profile| format!("{profile:?}"))
        .map_err(|error| error.message().to_owned())
}

#[test]
fn a_table_gives_what_the_builder_does() {
    let built = Profile::new()
        .name("payments")
        .policy("tries = 4, backoff = fixed(1s), deadline = 30s".parse::<Policy>().unwrap())
        .timeout(secs(2))
        .max_retry_after(secs(300))
        .reset_after(secs(3600))
        .on(&[Class::Timeout, Class::Connect])
        .except(&[Class::Contention])
        .budget(Budget::new(10, 0.1))
        .breaker(Breaker::new().failure_ratio(0.25).min_calls(4).window(secs(60)).open_for(secs(5)))
        .throttle(Throttle::new())
        .redact(true);
    assert_eq!(read(CLEAN), Ok(format!("{built:?}")));
    assert_eq!(read("breaker = false"), Ok(format!("{:?}", Profile::new())));
    assert_eq!(read("breaker = true"), Ok(format!("{:?}", Profile::new().breaker(Breaker::new()))));
}

#[test]
fn written_as_people_write_it_it_is_the_same_profile() {
    for (clean, written) in [
        (r#"["timeout", "connect"]"#, r#"["Timeout", " CONNECT "]"#),
        (r#"["timeout", "connect"]"#, r#""timeout, connect""#),
        (r#"["timeout", "connect"]"#, r#""[Timeout, Connect]""#),
        (r#"["contention"]"#, r#""Contention""#),
        ("tries = 4", r#"TRIES = " 4""#),
        ("max_tokens = 10, ratio = 0.1", r#"max-tokens = "10", ratio = "0.1 ""#),
        ("min_calls = 4", "min_calls = 4.0"),
        ("max_retry_after", "max-retry-after"),
        (r#""2s""#, r#""2 seconds""#),
        ("throttle = {}", "throttle = true"),
        ("throttle = {}", r#"throttle = "TRUE""#),
    ] {
        assert!(CLEAN.contains(clean));
        assert_eq!(read(&CLEAN.replace(clean, written)), read(CLEAN), "{written}");
    }
    let json = r#"{"timeout": null, "breaker": {"window": null}, "on": null}"#;
    assert_eq!(
        Ok(format!("{:?}", serde_json::from_str::<Profile>(json).unwrap())),
        read("breaker = true")
    );
}

#[test]
fn a_blank_value_is_the_same_as_leaving_its_field_out() {
    for blank in ["''", "' \t'"] {
        for line in CLEAN.trim().lines() {
            let (field, _) = line.split_once('=').unwrap();
            let without = read(&CLEAN.replace(line, "")).unwrap();
            assert_eq!(read(&CLEAN.replace(line, &format!("{field} = {blank}"))), Ok(without));
        }
        let policy = format!("tries = {blank}\nbackoff = {blank}\ndeadline = {blank}");
        assert_eq!(toml::from_str(&policy), Ok(Policy::new()));
    }
    for (written, meant) in [
        ("on = ['']", ""),
        ("on = ['io', ' ']", "on = 'io'"),
        ("budget = { max_tokens = '', ratio = '' }", ""),
        ("breaker = { window = '' }", ""),
        ("breaker = { window = '', min_calls = 4 }", "breaker = { min_calls = 4 }"),
    ] {
        assert_eq!(read(written), Ok(read(meant).unwrap()), "{written}");
    }
    // By itself it has no default to fall back on.
    assert!(serde_json::from_str::<Backoff>(r#""""#).is_err());
}

#[test]
fn a_switch_takes_the_usual_words_and_digits() {
    for (meant, spellings) in [
        ("true", ["1", "'1'", "'yes'", "'On'", "' TRUE '"]),
        ("false", ["0", "'0'", "'NO'", "'off'", "'False'"]),
    ] {
        for (field, written) in spellings.iter().flat_map(|it| [("throttle", it), ("breaker", it)])
        {
            let meant = read(&format!("{field} = {meant}")).unwrap();
            assert_eq!(read(&format!("{field} = {written}")), Ok(meant), "{field} = {written}");
        }
    }
    assert_eq!(read("budget = 'off'"), read(""));
}

#[test]
fn it_can_be_flattened_into_other_settings() {
    #[derive(serde::Deserialize)]
    struct Service {
        url: String,
        #[serde(flatten)]
        retry: Profile,
    }
    let service: Service = toml::from_str(&format!("url = 'here'\n{CLEAN}")).unwrap();
    assert_eq!((service.url.as_str(), Ok(format!("{:?}", service.retry))), ("here", read(CLEAN)));
}

#[test]
fn each_mistake_names_its_field_and_its_cause() {
    for (text, message) in [
        ("timeuot = '1s'", "unknown field `timeuot`; did you mean `timeout`?"),
        ("timeout = 5", "invalid `timeout`: `5` at column 1 has no unit"),
        ("timeout = '0s'", "invalid `timeout`: it cannot be zero"),
        ("timeout = ['1s']", "invalid `timeout`: expected one value"),
        ("timeout = { s = 1 }", "invalid `timeout`: it is not a table"),
        ("name = \"a\\tb\"", "invalid `name`: expected 1 to 200 bytes"),
        ("on = []", "invalid `on`: an empty list would retry nothing"),
        ("on = 'timout'", "invalid `on`: unknown class `timout`; did you mean `timeout`?"),
        ("on = 'cancelled'", "invalid `on`: a `cancelled` error is never retried"),
        ("on = 'io'\nexcept = 'Io'", "invalid `except`: `io` is in `on` too"),
        (
            "budget = { max_tokens = 0, ratio = 1 }",
            "invalid `budget`: `max_tokens`: expected a number from 1 to",
        ),
        (
            "budget = { max_tokens = 9, ratio = nan }",
            "invalid `budget`: `ratio`: expected a number from 0.001",
        ),
        ("budget = { max_tokens = 9 }", "invalid `budget`: it lacks `ratio`"),
        ("on = 'timeout'\nexcept = 'transient'", "`transient` covers `timeout` of `on`"),
        ("budget = 9", "invalid `budget`: expected a table"),
        (
            "breaker = { failure_ratio = 0 }",
            "invalid `breaker`: `failure_ratio`: it cannot be zero",
        ),
        (
            "breaker = { failure_ratio = 50 }",
            "invalid `breaker`: `failure_ratio`: expected a number from 0 to 1",
        ),
        ("breaker = { window = '0s' }", "invalid `breaker`: `window`: it cannot be zero"),
        ("breaker = { min_call = 1 }", "unknown field `min_call`; did you mean `min_calls`?"),
        ("throttle = 2", "invalid `throttle`: expected a table, `true` or `false`"),
        ("budget = { max_tokens = 9, ratio = '' }", "invalid `budget`: it lacks `ratio`"),
        ("throttle = { rate = 1 }", "unknown field `rate`"),
        ("tries = 1\nTries = 2", "duplicate field `tries`"),
    ] {
        let found = read(text).unwrap_err();
        assert!(found.contains(message), "{text}: {found}");
    }
}

#[test]
fn no_value_in_any_field_makes_it_panic() {
    let values = [
        "0",
        "-1",
        "1",
        "0.5",
        "1e99",
        "inf",
        "nan",
        "''",
        "'0s'",
        "'1ns'",
        "'999999w'",
        "'io'",
        "[]",
        "[[]]",
        "{}",
        "true",
    ];
    let (mut rng, mut accepted) = (rng(), 0);
    for _ in 0..5000 {
        let line = rng.choice(CLEAN.trim().lines().collect::<Vec<_>>()).unwrap();
        let mut words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let equals: Vec<_> = (0..words.len()).filter(|at| words[*at] == "=").collect();
        let value = &mut words[rng.choice(equals).unwrap() + 1];
        *value = format!(
            "{}{}",
            rng.choice(values).unwrap(),
            if value.ends_with(',') { "," } else { "" }
        );
        accepted += u32::from(read(&words.join(" ")).is_ok());
    }
    assert!((200..4800).contains(&accepted), "{accepted}");
}
