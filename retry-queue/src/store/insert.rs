//! New rows, from a push or an import.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::keys::{self, Occasion};
use super::sql::{self, Value};
use super::unique::{self, Holders, Unique};
use super::{Access, Keys, Operation, Transaction};
use crate::error::{Error, ErrorKind, Result};
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{ActionKind, JobId, JobRecord, State, action, failure};

/// Keeps index entries within what PostgreSQL can store.
const MAX_LABEL_BYTES: usize = 1024;
const MAX_TAGS: usize = 100;
/// Leaves the store room for new ids, and is exact in every JSON reader.
const MAX_ID: i64 = 1 << 53;

#[doc(hidden)]
#[derive(Default)]
pub struct Labels {
    pub(crate) key: Option<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) unique: Option<String>,
}

const TAKEN_IDS: &str = "SELECT id FROM retry_jobs WHERE id = ANY($1)";

/// The columns of [`NewJob::values`] after `id`, for the statements that insert them.
macro_rules! inserted_columns {
    () => {
        "kind, state, state_time, parked, key, alone, tries, created_at, started_at, worker, \
         progress, tags, result, failures, args, unique_value, checkpoint, actions, on_death_of"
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
    pub(crate) kind: String,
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
    pub(crate) args: String,
    pub(crate) unique: Option<String>,
    checkpoint: Option<String>,
    actions: Option<String>,
    pub(crate) on_death_of: Option<JobId>,
    /// Its id where it comes from.
    imported_as: Option<JobId>,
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
            unique,
            checkpoint: None,
            actions: None,
            on_death_of: None,
            imported_as: None,
        })
    }

    pub(crate) fn pushed_by(self, actor: Option<&str>) -> Self {
        Self { actions: actor.map(|actor| action::line(ActionKind::Pushed, actor, None)), ..self }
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
        let mut progress = record.progress;
        if record.postponement.is_some() || record.death_reason.is_some() || !record.log.is_empty()
        {
            let progress = progress.get_or_insert_default();
            (progress.postponement, progress.death_reason) =
                (record.postponement.map(Box::new), record.death_reason);
            progress.log = record.log;
        }
        let labels = Labels { key: record.key, tags: record.tags, unique: record.unique };
        Ok(Self {
            id: Some(record.id),
            imported_as: Some(record.id),
            checkpoint: record.checkpoint.and_then(crate::Json::into_stored),
            actions: action::write(&record.actions),
            on_death_of: record.on_death_of,
            state_time: state_time.map(time::from_system).map_or(When::NOW, When::At),
            state,
            tries,
            alone: progress.as_ref().is_some_and(|progress| progress.alone),
            created_at: When::At(time::from_system(record.created_at)),
            started_at: record.started_at.map(time::from_system),
            worker: record.worker,
            progress: progress.as_deref().map(JobProgress::to_stored),
            result: record.result.into_stored(),
            failures: failure::write_history(&record.failures),
            ..Self::new(record.kind, record.args.0, labels)?
        })
    }

    pub(super) fn values(&self, now: Micros) -> [Value<'_>; 20] {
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
            Value::Text(self.unique.as_deref()),
            Value::Text(self.checkpoint.as_deref()),
            Value::Text(self.actions.as_deref()),
            Value::Int(self.on_death_of.map(i64::from)),
        ]
    }

    /// A due job with a key starts parked, so that no claim has to step over it.
    fn parked(&self, now: Micros) -> bool {
        self.key.is_some() && self.state.is_waiting() && self.state_time.resolve(now) <= now
    }

    /// The unique value that it is to hold.
    fn claims(&self) -> Option<Unique<'_>> {
        Some((&*self.kind, self.unique.as_deref().filter(|_| !self.state.is_finished())?))
    }

    /// The one parameter of a store's push statement.
    pub(crate) fn to_parameter(&self, now: Option<Micros>) -> String {
        let Self { kind, key, tags, args, actions, unique, .. } = self;
        let delay = self.state_time.resolve(0);
        serde_json::json!({
            "kind": kind, "key": key, "tags": tags, "args": args, "now": now, "delay": delay,
            "actions": actions, "unique_value": unique,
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

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidJob, message))
}

pub(crate) struct Insert(pub(crate) Vec<NewJob>);

impl Operation for Insert {
    type Output = Vec<JobId>;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobId>> {
        insert(tx, &self.0).await
    }
}

/// Returns an id for each job: its own, or that of the job that holds its unique value.
pub(super) async fn insert<T: Transaction>(tx: &mut T, jobs: &[NewJob]) -> Result<Vec<JobId>> {
    let claimed: BTreeSet<Unique<'_>> = jobs.iter().filter_map(NewJob::claims).collect();
    let mut holders = unique::lock(tx, &claimed).await?;
    let mut free: HashSet<Unique<'_>> =
        claimed.into_iter().filter(|it| !holders.contains_key(it)).collect();
    let mut is_stored = Vec::with_capacity(jobs.len());
    refuse_twins(jobs, &holders)?;
    for job in jobs {
        // Twins that a program of format 1 has made are moved as they are.
        is_stored.push(job.claims().is_none_or(|it| free.remove(&it)) || job.imported_as.is_some());
    }

    let stored: Vec<&NewJob> =
        jobs.iter().zip(&is_stored).filter(|(_, it)| **it).map(|(job, _)| job).collect();
    let mut ids = Vec::with_capacity(stored.len());
    // Few enough that a statement stays under PostgreSQL's 1 GiB.
    for jobs in stored.chunks(400) {
        refuse_taken_ids(tx, jobs).await?;
        ids.extend(tx.insert(jobs).await?);
    }
    let takers: HashMap<_, _> =
        stored.iter().zip(&ids).filter_map(|(job, id)| Some((job.claims()?, *id))).collect();
    unique::take(tx, Vec::from_iter(takers.clone())).await?;
    holders.extend(takers);

    let now = tx.now();
    let keys: HashSet<&str> =
        stored.iter().filter(|job| job.parked(now)).filter_map(|job| job.key.as_deref()).collect();
    if !keys.is_empty() {
        let keys = Vec::from_iter(keys);
        tx.lock_keys(Keys::These(&keys)).await?;
        keys::unpark(tx, &keys, Occasion::Changed).await?;
    }
    tx.announce();
    let mut ids = ids.into_iter();
    let id_of = |(job, is_stored): (&NewJob, bool)| {
        if is_stored { ids.next() } else { holders.get(&job.claims()?).copied() }
    };
    Ok(jobs.iter().zip(is_stored).filter_map(id_of).collect())
}

/// Fails where an [`Insert`] would, and writes nothing.
pub(crate) struct CheckInsert {
    pub(crate) jobs: Vec<NewJob>,
    pub(crate) is_upgraded: bool,
}

impl Operation for CheckInsert {
    type Output = ();

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<()> {
        if self.is_upgraded {
            let claimed = self.jobs.iter().filter_map(NewJob::claims).collect();
            refuse_twins(&self.jobs, &unique::read(tx, &claimed).await?)?;
        }
        refuse_taken_ids(tx, &Vec::from_iter(&self.jobs)).await
    }
}

/// A push takes the holder's id, but an import would lose a job that way.
fn refuse_twins(jobs: &[NewJob], holders: &Holders<'_>) -> Result<()> {
    let Some((id, holder)) =
        jobs.iter().find_map(|job| Some((job.imported_as?, *holders.get(&job.claims()?)?)))
    else {
        return Ok(());
    };
    let message = format!(
        "job {id} has the same unique value as the store's job {holder}, which is unfinished"
    );
    Err(Error::new(ErrorKind::NotUnique(id), message))
}

async fn refuse_taken_ids<T: Transaction>(tx: &mut T, jobs: &[&NewJob]) -> Result<()> {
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
