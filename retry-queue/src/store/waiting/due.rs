//! Finds the first ready jobs. The index keeps those of each kind apart, and retries apart from fresh jobs.
//! They are merged here, so that many kinds do not mean many times the rows.

use crate::JobId;
use crate::error::Result;
use crate::store::Transaction;
use crate::store::jobs::{Entry, SortKey};
use crate::store::sql::{statements, values};
use crate::time::Micros;

statements!(NEXT_READY);

/// Up to this many kinds, one round that reads too much is cheaper than two.
const FEW_KINDS: usize = 3;
const MAX_ROUNDS: usize = 6;

/// The longest that an entry is hidden from claims. A `hidden_until` far beyond this was written
/// before the clock stepped back, and is ignored.
pub(in crate::store) const LONGEST_HIDDEN: Micros = 60_000_000;

/// The range of `hidden_until` that hides an entry now.
pub(in crate::store) fn hidden_range<T: Transaction>(tx: &T) -> [Micros; 2] {
    let now = tx.began().real_now;
    [now + 1, now + 2 * LONGEST_HIDDEN]
}

/// A ready job that this transaction has locked.
pub(in crate::store) struct Candidate {
    /// The index of its kind in `Claimant::kinds`.
    pub(in crate::store) kind: usize,
    pub(in crate::store) entry: Entry,
    /// The entry's `ctid` on PostgreSQL. The row lock keeps it valid.
    pub(in crate::store) address: Option<String>,
}

/// How far the fresh jobs, or the retries, of one kind have been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    kind: usize,
    is_retry: bool,
    after: SortKey,
    first: Option<SortKey>,
}

impl Cursor {
    /// A cursor just before this job.
    pub(in crate::store) fn before(job: &Candidate) -> Self {
        let (rank, due_at, JobId(id)) = job.entry.sort_key();
        let after = (rank, due_at, JobId(id - 1));
        Self { kind: job.kind, is_retry: job.entry.is_retry, after, first: None }
    }

    pub(in crate::store) fn kind(&self) -> usize {
        self.kind
    }

    /// The job that [`Self::before`] was given, hidden or not, if it is still ready.
    pub(in crate::store) async fn job<T: Transaction>(
        self,
        tx: &mut T,
        names: &[&str],
    ) -> Result<Vec<Candidate>> {
        let rows = next(tx, names, &[self], [0, 0], 1).await?.into_iter();
        let rows = rows.filter(|(_, job)| job.entry.job.0 - 1 == self.after.2.0);
        Ok(rows.map(|(_, job)| job).collect())
    }
}

/// Locks the next `limit` jobs of each cursor, and returns each with its cursor's index.
async fn next<T: Transaction>(
    tx: &mut T,
    names: &[&str],
    cursors: &[Cursor],
    [hidden_from, hidden_to]: [Micros; 2],
    limit: usize,
) -> Result<Vec<(usize, Candidate)>> {
    let row = |(number, cursor): (usize, &Cursor)| {
        let (rank, due_at, job) = cursor.after;
        values![number, names[cursor.kind], cursor.is_retry, rank, due_at, job]
    };
    let rows: Vec<_> = cursors.iter().enumerate().map(row).collect();
    let found: Vec<(usize, Entry, Option<String>)> =
        tx.query_each(NEXT_READY, &rows, &values![hidden_from, hidden_to, limit]).await?;
    let candidate = |(number, entry, address): (usize, _, _)| {
        (number, Candidate { kind: cursors[number].kind, entry, address })
    };
    Ok(found.into_iter().map(candidate).collect())
}

/// Reads about `limit` fresh jobs and as many retries, in claim order. If there may be more, it
/// also returns the best rank (negated priority) that an unread job can have. `kinds` are indexes
/// into `names`.
pub(in crate::store) async fn first<T: Transaction>(
    tx: &mut T,
    names: &[&str],
    kinds: &[usize],
    limit: usize,
) -> Result<(Vec<Candidate>, Option<i64>)> {
    let start = (i32::MIN.into(), 0, JobId(0));
    let cursors = |&kind: &usize| {
        [false, true].map(|is_retry| Cursor { kind, is_retry, after: start, first: None })
    };
    let mut to_read: Vec<Cursor> = kinds.iter().flat_map(cursors).collect();
    let mut quota = if kinds.len() <= FEW_KINDS { limit } else { limit.div_ceil(kinds.len()) };
    // Cursors that may have more than has been read.
    let mut open: Vec<Cursor> = Vec::new();
    let (mut found, hidden) = (Vec::new(), hidden_range(tx));
    for _ in 0..MAX_ROUNDS {
        let mut counts = vec![0; to_read.len()];
        for (number, job) in next(tx, names, &to_read, hidden, quota).await? {
            let (cursor, sort_key) = (&mut to_read[number], job.entry.sort_key());
            cursor.after = cursor.after.max(sort_key);
            cursor.first = Some(cursor.first.map_or(sort_key, |first| first.min(sort_key)));
            counts[number] += 1;
            found.push(job);
        }
        open.extend(to_read.drain(..).zip(counts).filter(|(_, n)| *n == quota).map(|(it, _)| it));

        let mut lacking = 0;
        for is_retry in [false, true] {
            let Some(frontier) = frontier(&open, is_retry) else { continue };
            let entries = found.iter().map(|job| &job.entry);
            let certain = entries.filter(|it| it.is_retry == is_retry && it.sort_key() <= frontier);
            let short_by = limit.saturating_sub(certain.count());
            // Half of `limit` is enough, because the worker asks again for the rest. That avoids
            // reading jobs that it will not claim.
            if short_by > limit / 2 {
                lacking = lacking.max(short_by);
                let holds_it_back = |cursor: &mut Cursor| {
                    cursor.is_retry == is_retry && cursor.first <= Some(frontier)
                };
                to_read.extend(open.extract_if(.., holds_it_back));
            }
        }
        if to_read.is_empty() {
            break;
        }
        quota = lacking.div_ceil(to_read.len());
    }

    open.append(&mut to_read);
    let frontiers = [false, true].map(|is_retry| frontier(&open, is_retry));
    found.retain(|Candidate { entry, .. }| {
        frontiers[usize::from(entry.is_retry)].is_none_or(|last| entry.sort_key() <= last)
    });
    found.sort_by_key(|job| job.entry.sort_key());
    Ok((found, frontiers.into_iter().flatten().map(|(rank, ..)| rank).min()))
}

/// The sort key up to which all fresh jobs, or all retries, have been read.
fn frontier(open: &[Cursor], is_retry: bool) -> Option<SortKey> {
    open.iter().filter(|cursor| cursor.is_retry == is_retry).map(|cursor| cursor.after).min()
}
