//! Arguments and results as JSON text, which keeps every digit and character.

mod finite;

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::{Error, ErrorKind, Result};

/// A job's arguments or result, as the JSON text that was stored.
#[derive(Clone, PartialEq, Eq)]
pub struct Json(pub(crate) String);

impl Json {
    /// The text.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads the text as a `T`: the job's type for arguments, or the success type for a result.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`] if the text does not fit `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.0).map_err(invalid)
    }

    pub(crate) fn encode(value: &impl Serialize) -> Result<Self> {
        let text = serde_json::to_string(value).map_err(invalid)?;
        // serde_json writes NaN and the infinities as `null` without complaint.
        if text.contains("null") {
            value.serialize(finite::Check).map_err(invalid)?;
        }
        Ok(Self(text))
    }

    pub(crate) fn check_size(&self, limit: usize) -> Result<()> {
        let bytes = self.0.len();
        if bytes <= limit {
            return Ok(());
        }
        let message = format!("its JSON takes {bytes} bytes, and the limit is {limit}");
        Err(Error::new(ErrorKind::InvalidJob, message))
    }

    /// These arguments, with some replaced. The others keep their text.
    pub(crate) fn with_arguments(&self, replacements: &[(String, Self)]) -> Result<Self> {
        let mut arguments: std::collections::BTreeMap<String, Self> = self.decode()?;
        for (name, value) in replacements {
            let known = arguments.keys().cloned().collect::<Vec<_>>().join("`, `");
            let unknown = || {
                Error::new(
                    ErrorKind::InvalidJob,
                    format!("it has no argument `{name}`, only `{known}`"),
                )
            };
            arguments.get_mut(name).ok_or_else(unknown)?.clone_from(value);
        }
        serde_json::to_string(&arguments).map(Self).map_err(invalid)
    }

    /// Stores keep `null` as SQL's NULL.
    pub(crate) fn into_stored(self) -> Option<String> {
        Some(self.0).filter(|text| text != "null")
    }
}

fn invalid(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::InvalidJob, error.to_string()).caused_by(error)
}

/// Drops the spaces between tokens, so that a value is one line however it was written.
fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let significant = |character: &char| {
        in_string ^= *character == '"' && !escaped;
        escaped = *character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(significant).collect()
}

impl std::str::FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(invalid)
    }
}

impl Default for Json {
    /// `null`
    fn default() -> Self {
        Self("null".to_owned())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match RawValue::from_string(compact(&self.0)) {
            Ok(value) => value.serialize(to),
            // A row that was damaged from outside can still be shown and exported.
            Err(_) => self.0.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(from).map(|value| Self(compact(value.get())))
    }
}
