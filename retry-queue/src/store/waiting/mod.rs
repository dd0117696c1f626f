//! The lines in which jobs wait: the rows of `retry_waiting`.
//!
//! A waiting job has one [`Entry`] in `retry_waiting`. The first job in a free key's line has a
//! second entry, its *ticket*, in [`Line::Ready`]. So a claim reads only jobs that may start,
//! however many others wait.

pub(super) mod due;
pub(super) mod pick;

use std::borrow::Cow;
use std::collections::BTreeMap;

use self::due::Candidate;
pub(crate) use self::pick::RetryShare;
use super::jobs::{Entry, SortKey};
use super::sql::{Value, statements, values};
use super::{Lock, Transaction};
use crate::JobId;
use crate::error::Result;
use crate::time::Micros;

statements!(ADD_ENTRY, ADD_PUSHED, REMOVE_ENTRY, REMOVE_CLAIMED);
statements!(TAKE_ENTRY, TAKE_LINE, TAKE_DUE_FROM_LATER, URGENT_AND_DUE);

/// The most jobs that one claim moves out of [`Line::Later`], over all of its kinds.
const PROMOTIONS_AT_ONCE: usize = 4096;
/// Keeps each statement of a large push within its time limit.
const PUSHED_AT_ONCE: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Line {
    /// Due, and waiting only for a worker.
    Ready,
    /// Not due when it was added, or pushed by a `PushStatement`, which cannot check its key.
    Later,
    /// Due, and waiting for its turn at its key.
    Key,
    /// Due, and waiting for a running duplicate to end.
    Unique,
}

impl Line {
    /// The stored name of this line, for a job with this key or unique value.
    pub(super) fn name(self, label: &str) -> Value<'static> {
        Value::Text(Some(match self {
            Self::Ready => Cow::Borrowed("ready"),
            Self::Later => Cow::Borrowed("later"),
            Self::Key => Cow::Owned(["key:", label].concat()),
            Self::Unique => Cow::Owned(["unique:", label].concat()),
        }))
    }
}

/// The extra columns of a ticket or a ready entry.
#[derive(Clone, Copy, Default)]
pub(super) struct TicketState {
    /// Claims skip the entry until then. This is real time, as a test's clock may stand still.
    pub(super) hidden_until: Option<Micros>,
    /// Jobs of other kinds have already yielded the key to this job once, and will not again.
    pub(super) was_offered: bool,
}

impl Entry {
    /// The lines that this job can be in.
    pub(super) fn lines(&self) -> impl Iterator<Item = Line> {
        let (key, unique) = (self.key.as_ref(), self.unique.as_ref());
        [Line::Ready, Line::Later]
            .into_iter()
            .chain(key.map(|_| Line::Key))
            .chain(unique.map(|_| Line::Unique))
    }

    /// The values of the columns `line, kind, is_retry, rank, due_at, job`.
    fn primary_key(&self, line: Line) -> [Value<'_>; 6] {
        let label = if line == Line::Key { &self.key } else { &self.unique };
        let rank = if line == Line::Later { 0 } else { self.sort_key().0 };
        let line = line.name(label.as_deref().unwrap_or_default());
        values![line, &self.kind, self.is_retry, rank, self.due_at, self.job]
    }

    fn columns(&self, line: Line, ticket: TicketState) -> [Value<'_>; 13] {
        let [line, kind, is_retry, rank, due_at, job] = self.primary_key(line);
        values![
            line,
            kind,
            is_retry,
            rank,
            due_at,
            job,
            self.priority,
            self.alone,
            self.undecodable,
            ticket.was_offered,
            ticket.hidden_until,
            &self.key,
            &self.unique,
        ]
    }
}

/// Adds entries to lines. An entry that is already there is left unchanged.
pub(super) fn add<'a, T: Transaction>(
    tx: &mut T,
    entries: impl Iterator<Item = (&'a Entry, Line, TicketState)>,
) -> impl Future<Output = Result<()>> + Send {
    let rows: Vec<_> = entries.map(|(entry, line, ticket)| entry.columns(line, ticket)).collect();
    async move { tx.execute_each(ADD_ENTRY, &rows, &[]).await }
}

/// Adds the entries of jobs that have just been pushed. They are copied from the jobs' rows, which is
/// faster than to send them. `ordered` jobs are left out.
pub(super) async fn add_pushed<T: Transaction>(tx: &mut T, entries: &[Entry]) -> Result<()> {
    let now = tx.now();
    for part in entries.chunks(PUSHED_AT_ONCE) {
        let ids = Value::ids(part.iter().map(|entry| entry.job));
        tx.execute(ADD_PUSHED, &values![ids, part[0].job, part[part.len() - 1].job, now]).await?;
    }
    Ok(())
}

pub(super) async fn remove<T: Transaction>(tx: &mut T, entries: Vec<(&Entry, Line)>) -> Result<()> {
    let rows: Vec<_> = entries.into_iter().map(|(entry, line)| entry.primary_key(line)).collect();
    tx.execute_each(REMOVE_ENTRY, &rows, &[]).await
}

/// As [`remove`], for entries that this transaction has read from [`Line::Ready`]. SQLite finds them by the
/// first and the last of each kind, and PostgreSQL by their addresses.
pub(super) async fn remove_claimed<T: Transaction>(tx: &mut T, jobs: &[Candidate]) -> Result<()> {
    let mut runs = BTreeMap::<(&str, bool), Vec<SortKey>>::new();
    for Candidate { entry, .. } in jobs {
        runs.entry((&entry.kind, entry.is_retry)).or_default().push(entry.sort_key());
    }
    let mut rows = Vec::with_capacity(runs.len());
    for ((kind, is_retry), mut sort_keys) in runs {
        sort_keys.sort_unstable();
        let (first, last) = (sort_keys[0], sort_keys[sort_keys.len() - 1]);
        let ids = Value::ids(sort_keys.iter().map(|(.., job)| *job));
        rows.push(values![kind, is_retry, first.0, first.1, first.2, last.0, last.1, last.2, ids]);
    }
    let addresses = Value::Texts(jobs.iter().filter_map(|job| job.address.as_deref()).collect());
    tx.execute_each(REMOVE_CLAIMED, &rows, &[addresses]).await
}

/// As [`remove`]. Returns the job of each entry that was there, and whether it had been offered its key.
pub(super) async fn take<T: Transaction>(
    tx: &mut T,
    entries: Vec<(&Entry, Line)>,
) -> Result<Vec<(JobId, bool)>> {
    let rows: Vec<_> = entries.into_iter().map(|(entry, line)| entry.primary_key(line)).collect();
    tx.query_each(TAKE_ENTRY, &rows, &[]).await
}

/// Removes and returns the entries that wait for these unique values.
pub(super) async fn take_duplicates<T: Transaction>(
    tx: &mut T,
    values: &[Lock<'_>],
) -> Result<Vec<Entry>> {
    let rows: Vec<_> =
        values.iter().map(|it| values![Line::Unique.name(it.name), it.kind]).collect();
    tx.query_each(TAKE_LINE, &rows, &[]).await
}

/// Removes and returns the entries of these kinds in [`Line::Later`] that have come due.
pub(super) async fn take_due<T: Transaction>(tx: &mut T, kinds: &[&str]) -> Result<Vec<Entry>> {
    let lines =
        kinds.iter().flat_map(|kind| [false, true].map(|is_retry| values![*kind, is_retry]));
    let lines: Vec<_> = lines.collect();
    let limit = PROMOTIONS_AT_ONCE.div_ceil(lines.len().max(1));
    let mut due: Vec<Entry> =
        tx.query_each(TAKE_DUE_FROM_LATER, &lines, &values![tx.now(), limit]).await?;
    if due.len() >= limit {
        // More may be due, and an urgent one must not wait until they have all been moved.
        let kinds: Vec<_> = kinds.iter().map(|kind| values![*kind]).collect();
        let urgent: Vec<Entry> =
            tx.query_each(URGENT_AND_DUE, &kinds, &values![tx.now(), limit]).await?;
        remove(tx, urgent.iter().map(|entry| (entry, Line::Later)).collect()).await?;
        due.extend(urgent);
    }
    Ok(due)
}

/// [`Transaction::guard`], for the locks of these jobs.
pub(super) fn guard<'a, T: Transaction>(
    tx: &mut T,
    entries: impl IntoIterator<Item = &'a Entry>,
) -> impl Future<Output = Result<()>> + Send {
    let locks: Vec<Lock<'_>> = entries.into_iter().flat_map(Entry::locks).collect();
    async move { tx.guard(super::Locks::These(&locks)).await }
}
