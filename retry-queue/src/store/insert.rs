//! New rows, from a push or an import.

use std::collections::HashSet;
use std::time::Duration;

use super::keys::{self, Occasion};
use super::sql::{self, Value};
use super::{Access, Operation, Transaction};
use crate::error::{Error, ErrorKind, Result};
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{JobId, JobRecord, State, failure};

/// Keeps index entries within what PostgreSQL can store.
const MAX_LABEL_BYTES: usize = 1024;
const MAX_TAGS: usize = 100;
/// Leaves the store room for new ids, and is exact in every JSON reader.
const MAX_ID: i64 = 1 << 53;

const TAKEN_IDS: &str = "SELECT id FROM retry_jobs WHERE id = ANY($1)";

/// The columns of [`NewJob::values`] after `id`, for the statements that insert them.
macro_rules! inserted_columns {
    () => {
        "kind, state, state_time, parked, key, alone, tries, created_at, started_at, worker, \
         progress, tags, result, failures, args"
    };
}
pub(super) use inserted_columns;

/// A time that may depend on the store's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    After(Duration),
    At(Micros),
}

impl When {
    pub(crate) const NOW: Self = Self::After(Duration::ZERO);

    pub(super) fn resolve(self, now: Micros) -> Micros {
        match self {
            Self::After(wait) => time::after(now, wait),
            Self::At(time) => time,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NewJob {
    pub(crate) id: Option<JobId>,
    pub(crate) state_time: When,
    kind: String,
    state: State,
    key: Option<String>,
    tries: u32,
    alone: bool,
    created_at: When,
    started_at: Option<Micros>,
    worker: Option<String>,
    progress: Option<String>,
    tags: Option<String>,
    result: Option<String>,
    failures: Option<String>,
    args: String,
}

impl NewJob {
    pub(crate) fn new(
        kind: String,
        args: String,
        key: Option<String>,
        tags: &[String],
    ) -> Result<Self> {
        check_label("name", &kind)?;
        key.iter().try_for_each(|key| check_label("key", key))?;
        tags.iter().try_for_each(|tag| check_label("tag", tag))?;
        if tags.len() > MAX_TAGS {
            return invalid(format!("it has {} tags, and the limit is {MAX_TAGS}", tags.len()));
        }
        Ok(Self {
            id: None,
            state_time: When::NOW,
            kind,
            state: State::Queued,
            key,
            tries: 0,
            alone: false,
            created_at: When::NOW,
            started_at: None,
            worker: None,
            progress: None,
            tags: (!tags.is_empty()).then(|| serde_json::Value::from(tags).to_string()),
            result: None,
            failures: None,
            args,
        })
    }

    pub(crate) fn imported(record: JobRecord) -> Result<Self> {
        if !(1..=MAX_ID).contains(&record.id.0) {
            return invalid(format!("its id is not between 1 and {MAX_ID}"));
        }
        if record.kind.is_empty() {
            return invalid("its kind is empty".to_owned());
        }
        record.worker.iter().try_for_each(|worker| check_label("worker", worker))?;
        // No worker of this store runs it, so it arrives as if it had been handed back.
        let (state, tries) = match (record.state, record.tries.saturating_sub(1)) {
            (State::Running, tries) => (State::waiting_after(tries), tries),
            (state, _) => (state, record.tries),
        };
        let state_time = if state.is_finished() { record.finished_at } else { record.due_at };
        Ok(Self {
            id: Some(record.id),
            state_time: state_time.map(time::from_system).map_or(When::NOW, When::At),
            state,
            tries,
            alone: record.progress.is_some_and(|progress| progress.alone),
            created_at: When::At(time::from_system(record.created_at)),
            started_at: record.started_at.map(time::from_system),
            worker: record.worker,
            progress: record.progress.map(JobProgress::to_stored),
            result: record.result.into_stored(),
            failures: failure::write_history(&record.failures),
            ..Self::new(record.kind, record.args.0, record.key, &record.tags)?
        })
    }

    pub(super) fn values(&self, now: Micros) -> [Value<'_>; 16] {
        [
            Value::Int(self.id.map(i64::from)),
            self.kind.as_str().into(),
            self.state.as_str().into(),
            self.state_time.resolve(now).into(),
            i64::from(self.parked(now)).into(),
            Value::Text(self.key.as_deref()),
            i64::from(self.alone).into(),
            i64::from(self.tries).into(),
            self.created_at.resolve(now).into(),
            Value::Int(self.started_at),
            Value::Text(self.worker.as_deref()),
            Value::Text(self.progress.as_deref()),
            Value::Text(self.tags.as_deref()),
            Value::Text(self.result.as_deref()),
            Value::Text(self.failures.as_deref()),
            self.args.as_str().into(),
        ]
    }

    /// A due job with a key starts parked, so that no claim has to step over it.
    fn parked(&self, now: Micros) -> bool {
        self.key.is_some() && self.state.is_waiting() && self.state_time.resolve(now) <= now
    }

    /// The one parameter of a store's push statement.
    pub(crate) fn to_parameter(&self, now: Option<Micros>) -> String {
        let Self { kind, key, tags, args, .. } = self;
        let delay = self.state_time.resolve(0);
        serde_json::json!({
            "kind": kind, "key": key, "tags": tags, "args": args, "now": now, "delay": delay,
        })
        .to_string()
    }
}

fn check_label(what: &str, label: &str) -> Result<()> {
    match label.len() {
        bytes if bytes > MAX_LABEL_BYTES => {
            invalid(format!("its {what} has {bytes} bytes, and the limit is {MAX_LABEL_BYTES}"))
        }
        _ if label.contains('\0') => invalid(format!("its {what} holds a NUL character")),
        _ => Ok(()),
    }
}

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidJob, message))
}

pub(crate) struct Insert(pub(crate) Vec<NewJob>);

impl Operation for Insert {
    type Output = Vec<JobId>;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobId>> {
        let mut ids = Vec::with_capacity(self.0.len());
        // Few enough that a statement stays under PostgreSQL's 1 GiB.
        for jobs in self.0.chunks(500) {
            refuse_taken_ids(tx, jobs).await?;
            ids.extend(tx.insert(jobs).await?);
        }
        let now = tx.now();
        let parked = self.0.iter().filter(|job| job.parked(now));
        let keys: HashSet<&str> = parked.filter_map(|job| job.key.as_deref()).collect();
        if !keys.is_empty() {
            tx.lock_keys().await?;
            keys::unpark(tx, &Vec::from_iter(keys), Occasion::Changed).await?;
        }
        tx.announce();
        Ok(ids)
    }
}

async fn refuse_taken_ids<T: Transaction>(tx: &mut T, jobs: &[NewJob]) -> Result<()> {
    let ids: Vec<JobId> = jobs.iter().filter_map(|job| job.id).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let mut seen = HashSet::new();
    let repeated = ids.iter().copied().find(|id| !seen.insert(*id));
    let stored = sql::column::<JobId>(tx.query(TAKEN_IDS, &[Value::ids(ids)]).await?, "id")?;
    let stored = stored.into_iter().min();
    match stored.or(repeated) {
        Some(id) => Err(Error::new(ErrorKind::IdTaken(id), format!("id {id} is already in use"))),
        None => Ok(()),
    }
}
