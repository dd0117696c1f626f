use core::fmt;

use retry_grammar::Tries;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Fields;
use crate::time::OptionalDuration;
use crate::{Backoff, Policy};

const FIELDS: &[&str] = &["tries", "backoff", "deadline", "last_try"];
const EXPECTED_BACKOFF: &str = "`backoff` to be text such as \"exp(1s, max = 1m)\"";

struct AsText<T>(T);

impl<T: fmt::Display> Serialize for AsText<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl Serialize for Backoff {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Binary formats cannot tell a number from a string, or skip a field.
        if !serializer.is_human_readable() {
            return serializer.collect_str(self);
        }
        let len = 1 + usize::from(self.tries.is_some()) + self.durations().count();
        let mut map = serializer.serialize_map(Some(len))?;
        match self.tries {
            Some(Tries::Count(count)) => map.serialize_entry("tries", &count)?,
            Some(Tries::Forever) => map.serialize_entry("tries", "forever")?,
            None => {}
        }
        map.serialize_entry("backoff", &self.backoff)?;
        for (name, text) in self.durations() {
            map.serialize_entry(name, &AsText(text))?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Backoff {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(WholeBackoff)
    }
}

/// Reads a `Backoff` by itself. Unlike a policy's field, it rejects blank text, as there is no
/// default to fall back on.
struct WholeBackoff;

impl Visitor<'_> for WholeBackoff {
    type Value = Backoff;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED_BACKOFF)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Backoff, E> {
        text.parse().map_err(|error| E::custom(format_args!("invalid `backoff`: {error}")))
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(WholePolicy)
        } else {
            deserializer.deserialize_str(WholePolicy)
        }
    }
}

struct WholePolicy;

impl<'de> Visitor<'de> for WholePolicy {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a retry policy with the fields `tries`, `backoff`, `deadline` and `last_try`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Policy, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Policy, A::Error> {
        let mut policy = Policy::new();
        let mut fields = Fields::new(FIELDS);
        while let Some(field) = map.next_key_seed(&mut fields)? {
            map.next_value_seed(Value { field, policy: &mut policy })?;
        }
        Ok(policy)
    }
}

/// Reads one field's value into `policy`.
pub(super) struct Value<'a> {
    pub(super) field: &'static str,
    pub(super) policy: &'a mut Policy,
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Value<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.field {
            "tries" => "`tries` to be a whole number of calls or \"forever\"",
            "backoff" => EXPECTED_BACKOFF,
            "deadline" => "`deadline` to be text with a unit, such as \"30s\"",
            _ => "`last_try` to be text with a unit, such as \"2s\"",
        })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        let Self { field, policy } = self;
        let span = || retry_grammar::parse_duration(text).map(Some).map(OptionalDuration::of_nanos);
        match field {
            // An empty environment variable leaves the default.
            _ if text.trim().is_empty() => Ok(()),
            "tries" => retry_grammar::parse_tries(text).map(|tries| policy.tries = Some(tries)),
            "backoff" => {
                retry_grammar::parse_backoff(text).map(|parsed| policy.backoff = Backoff(parsed))
            }
            "deadline" => span().map(|span| policy.deadline = span),
            _ => span().map(|span| policy.last_try = span),
        }
        .map_err(|error| E::custom(format_args!("invalid `{field}`: {error}")))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        let count = u32::try_from(number).ok().filter(|_| self.field == "tries");
        let count =
            count.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(number), &self))?;
        self.policy.tries = Some(Tries::Count(count));
        Ok(())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        let negative = |_| E::invalid_value(de::Unexpected::Signed(number), &self);
        let number = u64::try_from(number).map_err(negative)?;
        self.visit_u64(number)
    }

    // Null leaves the default.
    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }
}
