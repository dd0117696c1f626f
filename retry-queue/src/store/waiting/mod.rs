//! The lines in which jobs wait, and claiming from them.
//!
//! A waiting job has one [`Entry`] in `retry_waiting`. The first job in a free key's line has a second, its
//! *ticket*, in [`Line::Ready`]. So a claim reads only jobs that may start, however many others wait.

pub(crate) mod claim;
mod due;
pub(crate) mod peek;
mod pick;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use self::due::Candidate;
pub(crate) use self::pick::RetryShare;
use super::limits::{keys, order};
use super::sql::{Value, row, statements, values};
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
    /// Not due when it entered, or pushed by a statement that could not look at its key.
    Later,
    /// Due, and waiting for its turn at its key.
    Key,
    /// Due, and waiting for a running twin to end.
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

/// A job's place in the order of claims: its negated priority, its due time and its id.
pub(crate) type Place = (i64, Micros, JobId);

row! {
    /// What a claim needs to know of a waiting job.
    #[derive(Clone, Debug, PartialEq)]
    pub(crate) struct Entry {
        pub(crate) job: JobId,
        pub(crate) kind: String,
        pub(crate) is_retry: bool,
        pub(crate) priority: i16,
        pub(crate) due_at: Micros,
        /// It must have a worker to itself.
        pub(crate) alone: bool,
        /// It then absorbs no push, and is merged with no twin.
        pub(crate) undecodable: bool,
        pub(crate) key: Option<String>,
        pub(crate) unique: Option<String>,
    }
}

/// What a ticket or a ready entry says besides.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    /// Claims pass over it until then, in real time, as a test's clock may stand still.
    pub(super) hidden_until: Option<Micros>,
    /// Other kinds have left its key to it once, and will not again.
    pub(super) was_offered: bool,
}

impl Entry {
    pub(crate) fn place(&self) -> Place {
        (-i64::from(self.priority), self.due_at, self.job)
    }

    pub(super) fn unique_lock(&self) -> Option<Lock<'_>> {
        Some(Lock { name: self.unique.as_deref()?, kind: &self.kind })
    }

    /// What the job holds while it runs.
    pub(crate) fn locks(&self) -> impl Iterator<Item = Lock<'_>> {
        self.key.as_deref().map(Lock::key).into_iter().chain(self.unique_lock())
    }

    /// The lines that it can be in.
    fn lines(&self) -> impl Iterator<Item = Line> {
        let (key, unique) = (self.key.as_ref(), self.unique.as_ref());
        [Line::Ready, Line::Later]
            .into_iter()
            .chain(key.map(|_| Line::Key))
            .chain(unique.map(|_| Line::Unique))
    }

    /// `line, kind, is_retry, rank, due_at, job`
    fn primary_key(&self, line: Line) -> [Value<'_>; 6] {
        let label = if line == Line::Key { &self.key } else { &self.unique };
        let rank = if line == Line::Later { 0 } else { self.place().0 };
        let line = line.name(label.as_deref().unwrap_or_default());
        values![line, &self.kind, self.is_retry, rank, self.due_at, self.job]
    }

    fn columns(&self, line: Line, turn: Turn) -> [Value<'_>; 13] {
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
            turn.was_offered,
            turn.hidden_until,
            &self.key,
            &self.unique,
        ]
    }
}

/// Puts each job in the line where it belongs now. Needs the guard of the due jobs' keys.
pub(super) async fn enter<T: Transaction>(tx: &mut T, entries: &[Entry]) -> Result<()> {
    let now = tx.now();
    let line_of = |entry: &Entry| match entry.key {
        _ if entry.due_at > now => Line::Later,
        Some(_) => Line::Key,
        None => Line::Ready,
    };
    add(tx, entries.iter().map(|entry| (entry, line_of(entry), Turn::default()))).await?;
    let at_keys = entries.iter().filter(|entry| line_of(entry) == Line::Key);
    keys::issue_tickets(tx, at_keys.filter_map(|entry| entry.key.as_deref()).collect()).await
}

/// As [`enter`], for jobs that have just been pushed. They are copied from their rows, which is faster. Those
/// that are ordered are left out.
pub(super) async fn enter_pushed<T: Transaction>(tx: &mut T, entries: &[Entry]) -> Result<()> {
    let now = tx.now();
    for part in entries.chunks(PUSHED_AT_ONCE) {
        let ids = Value::ids(part.iter().map(|entry| entry.job));
        tx.execute(ADD_PUSHED, &values![ids, part[0].job, part[part.len() - 1].job, now]).await?;
    }
    let due = entries.iter().filter(|entry| entry.due_at <= now);
    keys::issue_tickets(tx, due.filter_map(|entry| entry.key.as_deref()).collect()).await
}

/// Takes jobs out of every line, and returns those that were in one. Needs the guard of their keys.
pub(super) async fn leave<T: Transaction>(tx: &mut T, entries: &[Entry]) -> Result<HashSet<JobId>> {
    let mut left = HashSet::new();
    // A statement misses an entry that a claim moves to another line meanwhile. The next one sees it.
    for _ in 0..2 {
        let missing = entries.iter().filter(|entry| !left.contains(&entry.job));
        let taken =
            take(tx, missing.flat_map(|entry| entry.lines().map(move |it| (entry, it))).collect());
        left.extend(taken.await?.into_iter().map(|(job, _)| job));
    }
    keys::issue_tickets(tx, entries.iter().filter_map(|entry| entry.key.as_deref()).collect())
        .await?;
    Ok(left)
}

/// Leaves an entry that is there already as it is.
pub(super) fn add<'a, T: Transaction>(
    tx: &mut T,
    entries: impl Iterator<Item = (&'a Entry, Line, Turn)>,
) -> impl Future<Output = Result<()>> + Send {
    let rows: Vec<_> = entries.map(|(entry, line, turn)| entry.columns(line, turn)).collect();
    async move { tx.execute_each(ADD_ENTRY, &rows, &[]).await }
}

pub(super) async fn remove<T: Transaction>(tx: &mut T, entries: Vec<(&Entry, Line)>) -> Result<()> {
    let rows: Vec<_> = entries.into_iter().map(|(entry, line)| entry.primary_key(line)).collect();
    tx.execute_each(REMOVE_ENTRY, &rows, &[]).await
}

/// As [`remove`], for entries that this transaction has read from [`Line::Ready`]. SQLite finds them by the
/// first and the last of each kind, and PostgreSQL by their addresses.
async fn remove_claimed<T: Transaction>(tx: &mut T, jobs: &[Candidate]) -> Result<()> {
    let mut runs = BTreeMap::<(&str, bool), Vec<Place>>::new();
    for Candidate { entry, .. } in jobs {
        runs.entry((&entry.kind, entry.is_retry)).or_default().push(entry.place());
    }
    let mut rows = Vec::with_capacity(runs.len());
    for ((kind, is_retry), mut places) in runs {
        places.sort_unstable();
        let (first, last) = (places[0], places[places.len() - 1]);
        let ids = Value::ids(places.iter().map(|(.., job)| *job));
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

/// Lets the jobs go on that waited for these unique values.
pub(super) async fn resume_twins<T: Transaction>(tx: &mut T, values: &[Lock<'_>]) -> Result<()> {
    let rows: Vec<_> =
        values.iter().map(|it| values![Line::Unique.name(it.name), it.kind]).collect();
    let twins: Vec<Entry> = tx.query_each(TAKE_LINE, &rows, &[]).await?;
    if !twins.is_empty() {
        tx.announce();
    }
    guard(tx, &twins).await?;
    enter(tx, &twins).await
}

/// Moves jobs of these kinds that have come due out of [`Line::Later`].
async fn promote<T: Transaction>(tx: &mut T, kinds: &[&str]) -> Result<()> {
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
    guard(tx, &due).await?;
    let (reminders, jobs): (Vec<Entry>, Vec<Entry>) = due.into_iter().partition(Entry::is_reminder);
    order::advance(tx, reminders.iter().filter_map(Entry::order).collect()).await?;
    enter(tx, &jobs).await
}

/// [`Transaction::guard`], for the locks of these jobs.
pub(super) fn guard<'a, T: Transaction>(
    tx: &mut T,
    entries: impl IntoIterator<Item = &'a Entry>,
) -> impl Future<Output = Result<()>> + Send {
    let locks: Vec<Lock<'_>> = entries.into_iter().flat_map(Entry::locks).collect();
    async move { tx.guard(super::Locks::These(&locks)).await }
}
