use retry_core::{Backoff, Policy};

use crate::support::{any_backoff, rng, secs};

fn expected() -> Policy {
    Policy::new().tries(5).backoff(Backoff::exp(secs(1)).max(secs(60))).deadline(secs(90))
}

#[derive(Debug, serde::Deserialize, serde::Serialize)]
struct Config {
    retry: Policy,
}

fn from_toml(text: &str) -> Result<Policy, String> {
    toml::from_str::<Config>(text)
        .map(|config| config.retry)
        .map_err(|error| error.message().to_owned())
}

fn from_json(text: &str) -> Result<Policy, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

#[test]
fn toml_and_json_are_read_as_people_type_them() {
    assert_eq!(
        from_toml("[retry]\r\ntries = 5\r\nbackoff = 'exp(1s, max = 1m)'\r\ndeadline = '1m30s'"),
        Ok(expected())
    );
    assert_eq!(
        from_toml("retry = 'tries = 5, backoff = exp(1s, max = 1m), deadline = 90s'"),
        Ok(expected())
    );
    assert_eq!(
        from_json(
            r#"{"Tries": " 5 ", "backoff": "EXP(1 sec, max=1 min)", "deadline": "90 seconds"}"#
        ),
        Ok(expected())
    );
    assert_eq!(from_json(r#"{"tries": "Forever", "deadline": null}"#), Ok(Policy::new().forever()));
    assert_eq!(from_toml("[retry]"), Ok(Policy::new()));
}

#[test]
fn an_environment_variable_is_read_as_people_type_it() {
    for text in [
        "tries=5,backoff=exp(1s,max=1m),deadline=90s",
        "tries=5 backoff=exp(1s, max=1m) deadline=90s\r\n",
        r#"deadline = "90s", tries = 5, backoff = "exp(1s, max = 1m)","#,
        "'TRIES: 5; BACKOFF: exp(1s, max = 1m); DEADLINE: 1.5 min'",
    ] {
        assert_eq!(text.parse(), Ok(expected()), "{text}");
    }
}

#[test]
fn a_mistake_names_its_field_and_its_cause() {
    let in_toml = [
        ("max_retries = 3", "unknown field `max_retries`; did you mean `tries`?"),
        (
            "colour = 3",
            "unknown field `colour`, expected `tries`, `backoff`, `deadline` or `last_try`",
        ),
        (
            "tries = -1",
            "invalid value: integer `-1`, expected `tries` to be a whole number of calls or \"forever\"",
        ),
        (
            "tries = 2.5",
            "invalid type: floating point `2.5`, expected `tries` to be a whole number of calls or \"forever\"",
        ),
        (
            "tries = 'lots'",
            "invalid `tries`: expected a whole number of calls or `forever` at column 1, found `lots`",
        ),
        (
            "deadline = 30",
            "invalid value: integer `30`, expected `deadline` to be text with a unit, such as \"30s\"",
        ),
        (
            "deadline = '30'",
            "invalid `deadline`: `30` at column 1 has no unit; write `30s` or `30ms`",
        ),
        (
            "backoff = 'expo(1s)'",
            "invalid `backoff`: unknown strategy `expo` at column 1; did you mean `exp`?",
        ),
    ];
    for (line, message) in in_toml {
        assert_eq!(from_toml(&format!("[retry]\n{line}")), Err(message.to_owned()));
    }
    assert!(
        from_json(r#"{"tries": 1, "tries": 2}"#)
            .unwrap_err()
            .starts_with("duplicate field `tries`")
    );

    let in_text = [
        (
            "",
            "expected a field (`tries`, `backoff`, `deadline`, `last_try`) at column 1, found the end of the text",
        ),
        ("attempts=3", "unknown field `attempts` at column 1; did you mean `tries`?"),
        (
            "tries=3, deadline=30",
            "invalid `deadline`: `30` at column 19 has no unit; write `30s` or `30ms`",
        ),
        ("tries=3 tries=4", "`tries` is given again at column 9; remove one"),
    ];
    for (text, message) in in_text {
        assert_eq!(text.parse::<Policy>().unwrap_err().to_string(), message);
    }
}

#[test]
fn what_is_written_reads_back() {
    let json = serde_json::to_string(&expected()).unwrap();
    assert_eq!(json, r#"{"tries":5,"backoff":"exp(1s, max = 1m)","deadline":"1m30s"}"#);

    let mut rng = rng();
    for _ in 0..300 {
        let backoff = any_backoff(&mut rng);
        let policy = Policy::new().backoff(backoff);
        let policy = [policy, policy.forever(), policy.tries(rng.u32(..))][rng.usize(..3)];
        let policy = if rng.bool() { policy.deadline(secs(rng.u64(..))) } else { policy };
        assert_eq!(policy.to_string().parse(), Ok(policy));
        assert_eq!(from_toml(&toml::to_string(&Config { retry: policy }).unwrap()), Ok(policy));
        assert_eq!(
            serde_json::from_value::<Backoff>(serde_json::to_value(backoff).unwrap()).unwrap(),
            backoff
        );
    }
}
