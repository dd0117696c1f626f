//! Policies and profiles in configuration files. Written by hand so that every error names its field.

mod policy;
#[cfg(feature = "std")]
mod profile;
#[cfg(feature = "std")]
mod setting;
#[cfg(feature = "std")]
mod status;

use core::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

/// Reads a table's keys, and refuses those that are unknown or repeated.
struct Fields {
    names: &'static [&'static str],
    given: u32,
}

impl Fields {
    fn new(names: &'static [&'static str]) -> Self {
        Self { names, given: 0 }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Fields {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl Visitor<'_> for &mut Fields {
    type Value = &'static str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", OneOf(self.names))
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        let Some(index) = self.names.iter().position(|field| is_spelling(name, field)) else {
            let shown = name.escape_debug();
            return Err(
                match retry_grammar::suggest(name, self.names, retry_grammar::OPTION_SYNONYMS) {
                    Some(field) => {
                        E::custom(format_args!("unknown field `{shown}`; did you mean `{field}`?"))
                    }
                    None => E::custom(format_args!(
                        "unknown field `{shown}`, expected {}",
                        OneOf(self.names)
                    )),
                },
            );
        };
        if self.given & (1 << index) != 0 {
            return Err(E::duplicate_field(self.names[index]));
        }
        self.given |= 1 << index;
        Ok(self.names[index])
    }
}

/// Whether `written` is `name`, ignoring case and treating `-` as `_`.
fn is_spelling(written: &str, name: &str) -> bool {
    written
        .bytes()
        .map(|byte| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() })
        .eq(name.bytes())
}

struct OneOf<'a>(&'a [&'a str]);

impl fmt::Display for OneOf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((last, others)) = self.0.split_last() else { return f.write_str("no field") };
        for (index, name) in others.iter().enumerate() {
            write!(f, "`{name}`{}", if index + 1 == others.len() { " or " } else { ", " })?;
        }
        write!(f, "`{last}`")
    }
}
