//! A job that is about to be stored.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::Entry;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Lock;
use crate::store::sql::{Value, values};
use crate::time::{self, Micros};
use crate::{ActionKind, JobId, action};

/// Keeps index entries within what PostgreSQL can store.
const MAX_LABEL_BYTES: usize = 1024;
const MAX_TAGS: usize = 100;
const MAX_META_BYTES: usize = 8 << 10;

pub(crate) type Meta = BTreeMap<String, String>;

/// Whether this program could run a job with these stored arguments.
pub(crate) type Decoder = fn(&str) -> bool;

/// The decoder of each kind. The arguments of a kind that has none are assumed to decode.
pub(crate) type Decoders<'a> = HashMap<&'a str, Decoder>;

#[doc(hidden)]
#[derive(Default)]
pub struct Labels {
    pub(crate) key: Option<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) unique: Option<String>,
    pub(crate) priority: i16,
}

/// A time that may depend on the store's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    After(Duration),
    At(Micros),
    /// At this time, or now if it has passed.
    NotBefore(Micros),
}

impl When {
    pub(crate) const NOW: Self = Self::After(Duration::ZERO);

    pub(crate) fn resolve(self, now: Micros) -> Micros {
        match self {
            Self::After(wait) => time::after(now, wait),
            Self::At(time) => time,
            Self::NotBefore(time) => time.max(now),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NewJob {
    pub(crate) kind: String,
    pub(crate) args: String,
    pub(crate) due: When,
    pub(crate) priority: i16,
    pub(crate) on_death_of: Option<JobId>,
    pub(crate) follows: Option<JobId>,
    pub(crate) decoder: Option<Decoder>,
    /// The column's value: `None` unless the job is `ordered`, and 0 if its position is its id.
    pub(in crate::store) order_position: Option<i64>,
    pub(in crate::store) replaces: bool,
    key: Option<String>,
    unique: Option<String>,
    tags: Option<String>,
    meta: Option<String>,
    secrets: Option<String>,
    pub(in crate::store) actions: Option<String>,
}

impl NewJob {
    pub(crate) fn new(
        kind: String,
        args: String,
        Labels { key, tags, unique, priority }: Labels,
    ) -> Result<Self> {
        unique.iter().try_for_each(|value| check_label("unique value", value))?;
        check_label("name", &kind)?;
        key.iter().try_for_each(|key| check_label("key", key))?;
        tags.iter().try_for_each(|tag| check_label("tag", tag))?;
        if tags.len() > MAX_TAGS {
            return invalid(format!("it has {} tags, and the limit is {MAX_TAGS}", tags.len()));
        }
        let tags = (!tags.is_empty()).then(|| serde_json::Value::from(tags).to_string());
        Ok(Self {
            kind,
            args,
            due: When::NOW,
            priority,
            on_death_of: None,
            follows: None,
            decoder: None,
            order_position: None,
            replaces: false,
            key,
            unique,
            tags,
            meta: None,
            secrets: None,
            actions: None,
        })
    }

    pub(crate) fn ordered(self, is_ordered: bool) -> Result<Self> {
        if is_ordered && (self.key.is_none() || self.unique.is_some()) {
            return invalid("an ordered job needs a key, and can have no unique value".to_owned());
        }
        Ok(Self { order_position: is_ordered.then_some(0), ..self })
    }

    pub(crate) fn replacing(self, replaces: bool) -> Result<Self> {
        if replaces && self.unique.is_none() {
            let message = "`replace` finds the job to replace by its unique value; add `unique = …` to the `#[job]`";
            return invalid(message.to_owned());
        }
        Ok(Self { replaces, ..self })
    }

    pub(crate) fn with_meta(self, meta: &Meta) -> Result<Self> {
        let bytes: usize = meta.iter().map(|(name, value)| name.len() + value.len()).sum();
        if bytes > MAX_META_BYTES {
            return invalid(format!(
                "its metadata has {bytes} bytes, and the limit is {MAX_META_BYTES}"
            ));
        }
        Ok(Self { meta: (!meta.is_empty()).then(|| serde_json::json!(meta).to_string()), ..self })
    }

    /// Records the names of the job's secret arguments.
    pub(crate) fn with_secrets(self, names: &[impl serde::Serialize]) -> Self {
        Self { secrets: (!names.is_empty()).then(|| serde_json::json!(names).to_string()), ..self }
    }

    /// Roughly how many bytes the job adds to a statement.
    pub(crate) fn bytes(&self) -> usize {
        self.args.len() + self.meta.as_ref().map_or(0, String::len)
    }

    pub(crate) fn pushed_by(self, actor: Option<&str>) -> Self {
        Self { actions: actor.map(|actor| action::line(ActionKind::Pushed, actor, None)), ..self }
    }

    pub(in crate::store) fn unique_lock(&self) -> Option<Lock<'_>> {
        Some(Lock { name: self.unique.as_deref()?, kind: &self.kind })
    }

    pub(in crate::store) fn locks(&self) -> impl Iterator<Item = Lock<'_>> {
        self.key.as_deref().map(Lock::key).into_iter().chain(self.unique_lock())
    }

    /// The job's entry, with an id of 0 for the caller to fill in.
    pub(in crate::store) fn entry(&self, now: Micros) -> Entry {
        Entry {
            job: JobId(0),
            kind: self.kind.clone(),
            is_retry: false,
            priority: self.priority,
            due_at: self.due.resolve(now),
            alone: false,
            undecodable: false,
            key: self.key.clone(),
            unique: self.unique.clone(),
        }
    }

    /// The first parameters of `PUSH` and of `IMPORT`.
    pub(in crate::store) fn columns(
        &self,
        id: Option<JobId>,
        priority: i16,
        due_at: Option<Micros>,
    ) -> [Value<'_>; 15] {
        let Self { kind, key, unique, tags, args, actions, meta, secrets, .. } = self;
        values![
            id,
            kind,
            priority,
            due_at,
            key,
            unique,
            tags,
            args,
            actions,
            self.on_death_of,
            self.order_position,
            self.replaces,
            meta,
            secrets,
            self.follows,
        ]
    }

    /// The one parameter of a store's push statement.
    pub(crate) fn to_parameter(&self, now: Option<Micros>) -> String {
        let Self { kind, priority, key, tags, args, actions, unique, meta, secrets, .. } = self;
        let (delay, not_before) = match self.due {
            When::After(_) => (self.due.resolve(0), 0),
            When::At(time) | When::NotBefore(time) => (0, time),
        };
        serde_json::json!({
            "kind": kind, "priority": priority, "key": key, "unique_value": unique, "tags": tags,
            "args": args, "actions": actions, "meta": meta, "secrets": secrets,
            "order_position": self.order_position, "replaces": u8::from(self.replaces),
            "now": now, "delay": delay, "not_before": not_before,
        })
        .to_string()
    }
}

pub(crate) fn check_label(what: &str, label: &str) -> Result<()> {
    match label.len() {
        bytes if bytes > MAX_LABEL_BYTES => {
            invalid(format!("its {what} has {bytes} bytes, and the limit is {MAX_LABEL_BYTES}"))
        }
        _ if label.contains('\0') => invalid(format!("its {what} holds a NUL character")),
        _ => Ok(()),
    }
}

pub(in crate::store) fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidJob, message))
}
