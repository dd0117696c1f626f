//! Storing jobs from another store, with their history.

use std::collections::{HashMap, HashSet};

use super::jobs::{Entry, Labels, NewJob, OrderRow, When, check_label, invalid};
use super::limits::pauses::SetPaused;
use super::limits::{lines, order, unique};
use super::schedules::{self, StoredSchedule};
use super::sql::{Value, statements, values};
use super::{Access, Lock, Locks, Operation, Transaction};
use crate::cause::Cause;
use crate::error::{Error, ErrorKind, Result};
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{JobId, JobRecord, Json, State, action, failure};

statements!(from "jobs": IMPORT, RESERVE_IDS, SET_ORIGIN, TAKEN_IDS);

/// Stored in `on_death_of` or `follows` when an import with new ids did not include the job that
/// they named.
pub(super) const NOT_IMPORTED: JobId = JobId(0);

/// The highest id that can be imported. It leaves the store room for new ids, and every JSON reader
/// can represent it exactly.
const MAX_ID: i64 = 1 << 53;
/// Bounds the memory that the parameters take.
const ROWS_AT_ONCE: usize = 2000;

/// What [`Queue::import`](crate::Queue::import) does with the records' ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportIds {
    /// Keeps them, and refuses the import if one is in use. No job can arrive twice.
    Keep,
    /// Gives each job a new one.
    New,
}

pub(crate) struct ImportedJob {
    /// The job's id in the store that it was exported from.
    id: JobId,
    merged_ids: Vec<JobId>,
    job: NewJob,
    state: State,
    tries: u32,
    created_at: Micros,
    started_at: Option<Micros>,
    absorbed_at: Option<Micros>,
    worker: Option<String>,
    progress: Option<Box<JobProgress>>,
    result: Option<String>,
    checkpoint: Option<String>,
    failures: Option<String>,
    cause: Option<Box<Cause>>,
}

impl ImportedJob {
    pub(crate) fn new(record: JobRecord) -> Result<Self> {
        if !record
            .merged_ids
            .iter()
            .chain([&record.id])
            .chain(&record.order_position)
            .all(|id| (1..=MAX_ID).contains(&id.0))
        {
            return invalid(format!("its id is not between 1 and {MAX_ID}"));
        }
        if record.kind.is_empty() {
            return invalid("its kind is empty".to_owned());
        }
        if record.masked {
            return invalid(
                "its secrets are masked; import what `retryctl export` writes".to_owned(),
            );
        }
        record.worker.iter().try_for_each(|worker| check_label("worker", worker))?;
        // No worker of this store is running the job, so a running job is imported as if its worker
        // had handed it back.
        let (state, tries) = match (record.state, record.tries.saturating_sub(1)) {
            (State::Running, tries) if record.cancelling => (State::Cancelled, tries),
            (State::Running, tries) => (State::waiting_after(tries), tries),
            (state, _) => (state, record.tries),
        };
        let mut progress = record.progress;
        if record.postponement.is_some() || record.death_reason.is_some() || !record.log.is_empty()
        {
            let progress = progress.get_or_insert_default();
            (progress.postponement, progress.death_reason) =
                (record.postponement.map(Box::new), record.death_reason);
            progress.log = record.log;
        }
        let postponement = progress.as_ref().and_then(|it| it.current_postponement());
        let cause = Cause::of(
            &record.kind,
            postponement.filter(|_| state.is_waiting()),
            record.failures.last(),
        );

        let labels = Labels {
            key: record.key,
            tags: record.tags,
            unique: record.unique,
            priority: record.priority,
        };
        let job = NewJob::new(record.kind, record.args.0, labels)?.with_secrets(&record.secrets);
        let mut job =
            job.ordered(record.ordered)?.replacing(record.replaces)?.with_meta(&record.meta)?;
        job.order_position = job.order_position.map(|_| record.order_position.map_or(0, i64::from));
        let time = if state.is_finished() { record.finished_at } else { record.due_at };
        job.due = time.map(time::from_system).map_or(When::NOW, When::At);
        (job.actions, job.on_death_of) =
            (action::write(&record.actions, &record.earlier_endings), record.on_death_of);
        job.follows = record.follows;
        Ok(Self {
            id: record.id,
            merged_ids: record.merged_ids,
            job,
            state,
            tries,
            created_at: time::from_system(record.created_at),
            started_at: record.started_at.map(time::from_system),
            absorbed_at: record.absorbed_at.map(time::from_system),
            worker: record.worker,
            progress,
            result: record.result.into_stored(),
            checkpoint: record.checkpoint.and_then(Json::into_stored),
            failures: failure::write_history(&record.failures),
            cause: cause.map(Box::new),
        })
    }

    fn columns(&self, ids: ImportIds, now: Micros) -> [Value<'_>; 31] {
        let Self { job, state, progress, .. } = self;
        let time = job.due.resolve(now);
        let due_at = (!matches!(state, State::Dead | State::Cancelled)).then_some(time);
        let is_postponed =
            state.is_waiting() && progress.as_ref().is_some_and(|it| it.postponements > 0);
        let history = values![
            *state,
            self.tries,
            self.created_at,
            self.started_at,
            state.is_finished().then_some(time),
            &self.worker,
            progress.as_deref().map(JobProgress::to_stored),
            is_postponed,
            &self.result,
            &self.checkpoint,
            &self.failures,
        ];
        let first = job.columns((ids == ImportIds::Keep).then_some(self.id), job.priority, due_at);
        let mut all = first
            .into_iter()
            .chain(history)
            .chain(Cause::columns(self.cause.as_deref().cloned()))
            .chain([self.absorbed_at.into()]);
        std::array::from_fn(|_| all.next().expect("the parts have 31 values"))
    }

    fn entry(&self, job: JobId, now: Micros) -> Entry {
        let progress = self.progress.as_deref();
        Entry {
            job,
            is_retry: self.state == State::Retrying,
            alone: progress.is_some_and(|it| it.alone),
            undecodable: progress.is_some_and(|it| it.undecodable),
            ..self.job.entry(now)
        }
    }
}

/// Returns the jobs' ids. A whole export also brings pauses and schedules.
pub(crate) struct Import {
    pub(crate) jobs: Vec<ImportedJob>,
    pub(crate) ids: ImportIds,
    pub(crate) paused: Vec<String>,
    pub(crate) schedules: Vec<StoredSchedule>,
}

impl Operation for Import {
    type Output = Vec<JobId>;

    const ACCESS: Access = Access::ConfirmedWrite;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobId>> {
        let locks: Vec<Lock<'_>> = self.waiting().flat_map(|job| job.job.locks()).collect();
        tx.guard(Locks::These(&locks)).await?;
        self.check(tx).await?;
        self.reserve_ids(tx).await?;
        let (now, mut all_ids) = (tx.now(), Vec::with_capacity(self.jobs.len()));
        for jobs in self.jobs.chunks(ROWS_AT_ONCE) {
            let rows: Vec<_> = jobs.iter().map(|job| job.columns(self.ids, now)).collect();
            let ids = tx.write_jobs(IMPORT, &rows, &[]).await?;
            let waiting = jobs
                .iter()
                .zip(&ids)
                .filter(|(it, _)| it.state.is_waiting() && it.job.order_position.is_none());
            let entries: Vec<Entry> = waiting.map(|(job, id)| job.entry(*id, now)).collect();
            lines::enter(tx, &entries).await?;
            all_ids.extend(ids);
        }
        self.restore_order(tx, &all_ids).await?;
        match self.ids {
            ImportIds::Keep => self.restore_merges(tx).await?,
            ImportIds::New => self.link_to_origins(tx, &all_ids).await?,
        }
        for kind in &self.paused {
            SetPaused(kind.clone(), true).run(tx).await?;
        }
        for schedule in &self.schedules {
            let position = self.jobs.iter().position(|job| Some(job.id) == schedule.last_job);
            schedules::import(tx, schedule, position.map(|position| all_ids[position])).await?;
        }
        tx.announce();
        Ok(all_ids)
    }
}

/// Fails where the [`Import`] would, and writes nothing.
pub(crate) struct CheckImport(pub(crate) Import);

impl Operation for CheckImport {
    type Output = ();

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<()> {
        self.0.check(tx).await
    }
}

impl Import {
    fn waiting(&self) -> impl Iterator<Item = &ImportedJob> {
        self.jobs.iter().filter(|job| job.state.is_waiting())
    }

    fn kept_ids(&self) -> impl Iterator<Item = JobId> {
        let ids = self.jobs.iter().flat_map(|job| job.merged_ids.iter().copied().chain([job.id]));
        ids.filter(|_| self.ids == ImportIds::Keep)
    }

    async fn reserve_ids<T: Transaction>(&self, tx: &mut T) -> Result<()> {
        // A relaunched `ordered` job draws its position from the sequence of ids, so positions are
        // reserved too.
        let positions = self.jobs.iter().filter_map(|it| it.job.order_position.map(JobId));
        let Some(highest) = self.kept_ids().max() else { return Ok(()) };
        let highest = positions.fold(highest, JobId::max);
        tx.execute(RESERVE_IDS, &values![highest]).await
    }

    async fn restore_order<T: Transaction>(&self, tx: &mut T, ids: &[JobId]) -> Result<()> {
        let as_exported = |(it, id): (&ImportedJob, &JobId)| {
            let exported = OrderRow::of(&it.entry(it.id, 0), it.job.order_position)?;
            Some((OrderRow { job: *id, ..exported }, it.state.is_waiting()))
        };
        let mut jobs: Vec<(OrderRow, bool)> =
            self.jobs.iter().zip(ids).filter_map(as_exported).collect();
        if self.ids == ImportIds::New {
            let new_ids: Vec<JobId> = jobs.iter().map(|(it, _)| it.job).collect();
            jobs.sort_by_key(|(it, _)| it.position);
            jobs.iter_mut().zip(new_ids).for_each(|((it, _), id)| it.position = id.0);
            order::save_positions(tx, jobs.iter().map(|(it, _)| it).collect()).await?;
        }
        let waiting = jobs.into_iter().filter_map(|(it, is_waiting)| is_waiting.then_some(it));
        order::join(tx, waiting.collect()).await
    }

    async fn restore_merges<T: Transaction>(&self, tx: &mut T) -> Result<()> {
        let merges = self.jobs.iter().flat_map(|job| job.merged_ids.iter().map(|id| (*id, job.id)));
        let merges: Vec<(JobId, JobId)> = merges.collect();
        unique::add_merges(tx, merges).await?;
        // Reserve the ids again, because SQLite has no sequence to advance before a table's first
        // row.
        self.reserve_ids(tx).await
    }

    /// Rewrites each `on_death_of` and `follows` to the new id of the job that it names.
    async fn link_to_origins<T: Transaction>(&self, tx: &mut T, new_ids: &[JobId]) -> Result<()> {
        let jobs = || self.jobs.iter().zip(new_ids);
        let new_id: HashMap<JobId, JobId> = jobs().map(|(job, id)| (job.id, *id)).collect();
        let link = |(job, id): (&ImportedJob, &JobId)| {
            let [dead, follows] = [job.job.on_death_of, job.job.follows]
                .map(|old| Some(*new_id.get(&old?).unwrap_or(&NOT_IMPORTED)));
            dead.or(follows).map(|_| values![*id, dead, follows])
        };
        let rows: Vec<_> = jobs().filter_map(link).collect();
        tx.execute_each(SET_ORIGIN, &rows, &[]).await
    }

    async fn check<T: Transaction>(&self, tx: &mut T) -> Result<()> {
        // A duplicate in the store would absorb the imported job, whose history would be lost.
        // Duplicates within the import, such as a job that was running and the one that waited for
        // it, are stored as they are.
        let values: Vec<Lock<'_>> =
            self.waiting().filter_map(|job| job.job.unique_lock()).collect();
        let duplicates = unique::unfinished(tx, &values).await?;
        let duplicate_of =
            |job: &ImportedJob| Some((job.id, *duplicates.get(&job.job.unique_lock()?)?));
        if let Some((id, duplicate)) = self.waiting().find_map(duplicate_of) {
            let message = format!(
                "job {id} has the same unique value as the store's job {duplicate}, which is unfinished"
            );
            return Err(Error::new(ErrorKind::NotUnique(id), message));
        }

        let (ids, mut seen) = (self.kept_ids().collect::<Vec<_>>(), HashSet::new());
        for ids in ids.chunks(ROWS_AT_ONCE) {
            let stored: Vec<JobId> =
                tx.query(TAKEN_IDS, &[Value::ids(ids.iter().copied())]).await?;
            let repeated = ids.iter().copied().find(|id| !seen.insert(*id));
            if let Some(id) = stored.into_iter().min().or(repeated) {
                return Err(Error::new(
                    ErrorKind::IdTaken(id),
                    format!("id {id} is already in use"),
                ));
            }
        }
        Ok(())
    }
}
