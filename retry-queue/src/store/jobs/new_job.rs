//! A job that is about to be stored.

use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};
use crate::store::Lock;
use crate::store::limits::unique::Decoder;
use crate::store::sql::{Value, values};
use crate::store::waiting::Entry;
use crate::time::{self, Micros};
use crate::{ActionKind, JobId, action};

/// Keeps index entries within what PostgreSQL can store.
const MAX_LABEL_BYTES: usize = 1024;
const MAX_TAGS: usize = 100;

#[doc(hidden)]
#[derive(Default)]
pub struct Labels {
    pub(crate) key: Option<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) unique: Option<String>,
}

/// A time that may depend on the store's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    After(Duration),
    At(Micros),
}

impl When {
    pub(crate) const NOW: Self = Self::After(Duration::ZERO);

    pub(crate) fn resolve(self, now: Micros) -> Micros {
        match self {
            Self::After(wait) => time::after(now, wait),
            Self::At(time) => time,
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
    pub(crate) decoder: Option<Decoder>,
    key: Option<String>,
    unique: Option<String>,
    tags: Option<String>,
    pub(super) actions: Option<String>,
}

impl NewJob {
    pub(crate) fn new(
        kind: String,
        args: String,
        Labels { key, tags, unique }: Labels,
    ) -> Result<Self> {
        unique.iter().try_for_each(|value| check_label("unique value", value))?;
        check_label("name", &kind)?;
        key.iter().try_for_each(|key| check_label("key", key))?;
        tags.iter().try_for_each(|tag| check_label("tag", tag))?;
        if tags.len() > MAX_TAGS {
            return invalid(format!("it has {} tags, and the limit is {MAX_TAGS}", tags.len()));
        }
        let tags = (!tags.is_empty()).then(|| serde_json::Value::from(tags).to_string());
        let (due, priority, on_death_of, decoder, actions) = (When::NOW, 0, None, None, None);
        Ok(Self { kind, args, due, priority, on_death_of, decoder, key, unique, tags, actions })
    }

    pub(crate) fn pushed_by(self, actor: Option<&str>) -> Self {
        Self { actions: actor.map(|actor| action::line(ActionKind::Pushed, actor, None)), ..self }
    }

    pub(super) fn unique_lock(&self) -> Option<Lock<'_>> {
        Some(Lock { name: self.unique.as_deref()?, kind: &self.kind })
    }

    pub(in crate::store) fn locks(&self) -> impl Iterator<Item = Lock<'_>> {
        self.key.as_deref().map(Lock::key).into_iter().chain(self.unique_lock())
    }

    /// Its id is yet to be filled in.
    pub(super) fn entry(&self, now: Micros) -> Entry {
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
    pub(super) fn columns(
        &self,
        id: Option<JobId>,
        priority: i16,
        due_at: Option<Micros>,
    ) -> [Value<'_>; 10] {
        let Self { kind, key, unique, tags, args, actions, on_death_of, .. } = self;
        values![id, kind, priority, due_at, key, unique, tags, args, actions, *on_death_of]
    }

    /// The one parameter of a store's push statement.
    pub(crate) fn to_parameter(&self, now: Option<Micros>) -> String {
        let Self { kind, priority, key, tags, args, actions, unique, .. } = self;
        serde_json::json!({
            "kind": kind, "priority": priority, "key": key, "unique_value": unique, "tags": tags,
            "args": args, "actions": actions, "now": now, "delay": self.due.resolve(0),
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

pub(super) fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidJob, message))
}
