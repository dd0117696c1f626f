use core::fmt;
use std::collections::BTreeSet;
use std::format;
use std::string::String;
use std::sync::Mutex;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::setting::{Problem, Read, Setting, invalid};
use super::{Fields, policy};
use crate::{Breaker, Budget, Class, Classes, Profile, Throttle};

const FIELDS: &[&str] = &[
    "name",
    "tries",
    "backoff",
    "deadline",
    "last_try",
    "timeout",
    "max_retry_after",
    "reset_after",
    "on",
    "except",
    "budget",
    "breaker",
    "throttle",
    "redact",
];

impl<'de> Deserialize<'de> for Profile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(WholeProfile)
    }
}

struct WholeProfile;

impl<'de> Visitor<'de> for WholeProfile {
    type Value = Profile;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a retry profile: a table with fields such as `tries`, `timeout` and `on`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Profile, A::Error> {
        let (mut profile, mut fields) = (Profile::new(), Fields::new(FIELDS));
        while let Some(name) = map.next_key_seed(&mut fields)? {
            let fields: Option<&[&str]> = match name {
                "tries" | "backoff" | "deadline" | "last_try" => {
                    let mut policy = profile.get_policy();
                    map.next_value_seed(policy::Value { field: name, policy: &mut policy })?;
                    profile = profile.policy(policy);
                    continue;
                }
                "budget" => Some(&["max_tokens", "ratio"]),
                "breaker" => Some(&["failure_ratio", "min_calls", "window", "open_for"]),
                "throttle" => Some(&[]),
                _ => None,
            };
            let setting = map.next_value_seed(Read { name, fields })?;
            profile = apply(profile, name, &setting).map_err(|problem| invalid(name, &problem))?;
        }
        for wanted in profile.get_on() {
            let how = match profile.get_except().find(|it| Classes::from(wanted).contains(*it)) {
                None => continue,
                Some(same) if same == wanted => format!("`{}` is in `on` too", same.name()),
                Some(wider) => format!("`{}` covers `{}` of `on`", wider.name(), wanted.name()),
            };
            return Err(invalid("except", &format!("{how}, so it would never be retried")));
        }
        Ok(profile)
    }
}

/// Refuses whatever the builder would panic on.
fn apply(profile: Profile, field: &str, setting: &Setting) -> Result<Profile, Problem> {
    Ok(match field {
        _ if setting.is_unset() => profile,
        "name" => profile.name(name(setting.text()?)?),
        "timeout" => profile.timeout(setting.positive_duration()?),
        "max_retry_after" => profile.max_retry_after(setting.duration()?),
        "reset_after" => profile.reset_after(setting.positive_duration()?),
        "on" => match &setting.classes()?[..] {
            [] => {
                return Err(
                    "an empty list would retry nothing; leave it out to retry every error".into()
                );
            }
            classes if classes.contains(&Class::Cancelled) => {
                return Err("a `cancelled` error is never retried".into());
            }
            classes => profile.on(classes),
        },
        "except" => profile.except(&setting.classes()?),
        "redact" => profile.redact(setting.switch()?),
        _ => match (field, setting.table()?) {
            (_, None) => profile,
            ("budget", Some(table)) => profile.budget(budget(table)?),
            ("breaker", Some(table)) => {
                profile.breaker(table.iter().try_fold(Breaker::new(), breaker)?)
            }
            _ => profile.throttle(Throttle::new()),
        },
    })
}

fn budget(table: &[(&str, Setting)]) -> Result<Budget, Problem> {
    let field = |name: &str| {
        let found = table.iter().find(|(field, _)| *field == name).map(|(_, setting)| setting);
        found.ok_or_else(|| format!("it lacks `{name}`, as in {{ max_tokens = 10, ratio = 0.1 }}"))
    };
    let max_tokens = field("max_tokens")?.number(Budget::SIZES).map_err(within("max_tokens"))?;
    Ok(Budget::new(max_tokens, field("ratio")?.number(Budget::RATIOS).map_err(within("ratio"))?))
}

fn breaker(
    breaker: Breaker,
    (field, setting): &(&'static str, Setting),
) -> Result<Breaker, Problem> {
    match *field {
        "failure_ratio" => setting.number(0.0..=1.0).and_then(|ratio: f64| {
            if ratio > 0.0 {
                Ok(breaker.failure_ratio(ratio))
            } else {
                Err("it cannot be zero".into())
            }
        }),
        "min_calls" => setting.number(0..=u32::MAX).map(|calls| breaker.min_calls(calls)),
        "window" => setting.positive_duration().map(|window| breaker.window(window)),
        _ => setting.duration().map(|duration| breaker.open_for(duration)),
    }
    .map_err(within(field))
}

fn within(field: &'static str) -> impl FnOnce(Problem) -> Problem {
    move |problem| format!("`{field}`: {problem}")
}

/// Interns the name, because events and metrics need a `&'static str`. Each distinct name is leaked
/// only once.
fn name(text: &str) -> Result<&'static str, Problem> {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    if !(1..=200).contains(&text.len()) || text.contains(char::is_control) {
        return Err("expected 1 to 200 bytes with no control characters".into());
    }
    let mut known = crate::lock::lock(&KNOWN);
    let name = known.get(text).copied().unwrap_or_else(|| String::from(text).leak());
    known.insert(name);
    Ok(name)
}
