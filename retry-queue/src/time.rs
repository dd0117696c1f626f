//! Stored times: microseconds since 1970, which both databases compare as plain integers.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) type Micros = i64;

/// Stands in for the store's own clock.
pub(crate) type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// The start of the year 9999. Later times could not be exported.
const LATEST: Micros = 253_370_764_800_000_000;

/// Rounds up, so that a job never runs early.
pub(crate) fn span(duration: Duration) -> Micros {
    Micros::try_from(duration.as_nanos().div_ceil(1000)).map_or(LATEST, |span| span.min(LATEST))
}

pub(crate) fn after(time: Micros, wait: Duration) -> Micros {
    time.saturating_add(span(wait)).min(LATEST)
}

/// Zero if `end` is not after `start`.
pub(crate) fn between(start: Micros, end: Micros) -> Duration {
    Duration::from_micros(end.saturating_sub(start).try_into().unwrap_or(0))
}

pub(crate) fn from_system(time: SystemTime) -> Micros {
    span(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn to_system(time: Micros) -> SystemTime {
    UNIX_EPOCH + between(0, time.min(LATEST))
}

/// Serializes a time as RFC 3339 text. Unlike jiff's own conversions, these cannot fail: a time is
/// rounded to microseconds and clamped to the range that a store holds.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Rfc3339(jiff::Timestamp);

impl From<SystemTime> for Rfc3339 {
    fn from(time: SystemTime) -> Self {
        Self(jiff::Timestamp::from_microsecond(from_system(time)).unwrap_or_default())
    }
}

impl From<Rfc3339> for SystemTime {
    fn from(time: Rfc3339) -> Self {
        to_system(time.0.as_microsecond())
    }
}

pub(crate) fn seconds<S: serde::Serializer>(span: &Duration, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(span.as_secs_f64())
}

/// For `#[serde(with)]` on a `SystemTime`.
pub(crate) mod required {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Rfc3339, SystemTime};

    pub(crate) fn serialize<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        Rfc3339::from(*time).serialize(to)
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<SystemTime, D::Error> {
        Rfc3339::deserialize(from).map(SystemTime::from)
    }
}

/// For `#[serde(with)]` on an `Option<SystemTime>`.
pub(crate) mod optional {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Rfc3339, SystemTime};

    #[allow(clippy::ref_option, reason = "serde passes the field by reference")]
    pub(crate) fn serialize<S: Serializer>(
        time: &Option<SystemTime>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        time.map(Rfc3339::from).serialize(to)
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(
        from: D,
    ) -> Result<Option<SystemTime>, D::Error> {
        Ok(Option::<Rfc3339>::deserialize(from)?.map(SystemTime::from))
    }
}
