//! Arguments and results as JSON text, which keeps every digit and character.

pub(crate) mod ignored;
pub(crate) mod lossless;

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::{Error, ErrorKind, Result};

/// A job's arguments or result, as the JSON text that was stored.
#[derive(Clone, PartialEq, Eq)]
pub struct Json(pub(crate) String);

impl Json {
    /// Stands for a result that could not be stored. It shows as `null`, and does not decode.
    pub(crate) const DROPPED: Self = Self(String::new());

    /// The text.
    #[must_use]
    pub fn as_str(&self) -> &str {
        if *self == Self::DROPPED { "null" } else { &self.0 }
    }

    /// Reads the text as a `T`: the job's type for arguments, or the success type for a result.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`] if the text does not fit `T`, or this is a result that could not be stored.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        if *self == Self::DROPPED {
            let message = "the result was dropped; the job's last failure says why";
            return Err(Error::new(ErrorKind::InvalidJob, message));
        }
        serde_json::from_str(&self.0).map_err(invalid)
    }

    pub(crate) fn encode_result(value: &impl Serialize) -> Result<Self> {
        Self::encode_counting_lossy_somes(value).map(|(json, _)| json)
    }

    /// The type that will read the checkpoint is not known, so anything that JSON cannot hold is
    /// refused.
    pub(crate) fn encode_checkpoint(value: &impl Serialize) -> Result<Self> {
        match Self::encode_counting_lossy_somes(value)? {
            (json, 0) => json.check_depth().map(|()| json),
            _ => Err(lossy_some()),
        }
    }

    pub(crate) fn encode_counting_lossy_somes(value: &impl Serialize) -> Result<(Self, usize)> {
        let text = serde_json::to_string(value).map_err(invalid)?;
        // serde_json silently writes NaN, the infinities and `Some(None)` as `null`, and decoding
        // cannot tell them from `None`. Finding them runs the value's `Serialize` again, which can
        // be costly, so that is skipped when the text has no `null`.
        let somes =
            if text.contains("null") { lossless::somes_written_as_null(value) } else { Ok(0) };
        Ok((Self(text), somes.map_err(invalid)?))
    }

    /// `serde_json` writes any depth, and reads only 127 levels.
    pub(crate) fn check_depth(&self) -> Result<()> {
        let may_be_deep = self.0.matches(['[', '{']).nth(126).is_some();
        if may_be_deep && serde_json::from_str::<serde_json::Value>(&self.0).is_err() {
            let message = "its JSON is nested too deep: the limit is 127 levels";
            return Err(Error::new(ErrorKind::InvalidJob, message));
        }
        Ok(())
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
        let json = serde_json::to_string(&arguments).map(Self).map_err(invalid)?;
        json.check_depth().map(|()| json)
    }

    /// Stores keep `null` as SQL's NULL.
    pub(crate) fn into_stored(self) -> Option<String> {
        (self.as_str() != "null").then_some(self.0)
    }
}

pub(crate) fn invalid(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::InvalidJob, error.to_string()).caused_by(error)
}

pub(crate) fn lossy_some() -> Error {
    let message = "a `Some` that holds `None`, `()` or `null` would come back as `None`";
    Error::new(ErrorKind::InvalidJob, message)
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
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match RawValue::from_string(compact(self.as_str())) {
            Ok(value) => value.serialize(to),
            // Corrupt JSON is written as a string, so that its job can still be shown and exported.
            Err(_) => self.0.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(from).map(|value| Self(compact(value.get())))
    }
}
