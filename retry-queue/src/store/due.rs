//! Finds the earliest due jobs. The index keeps a line for each kind and state, and they are merged
//! here, so that many kinds do not mean many times the rows.

use super::Transaction;
use super::sql::Row;
use crate::error::Result;
use crate::time::Micros;
use crate::{JobId, State};

/// Up to this many kinds, one round that reads too much is cheaper than two.
const FEW_KINDS: usize = 3;
const MAX_ROUNDS: usize = 6;

const RESERVED: &str = "
    SELECT id, kind, state, state_time, key, alone, yields_until FROM retry_jobs
    WHERE id = $1 AND (state IN ('queued', 'retrying') AND alone = 1 AND parked = 0) IS TRUE
    FOR UPDATE SKIP LOCKED";

/// A job's place in the order of claims.
pub(super) type Place = (Micros, JobId);

/// The unparked jobs of one kind and state, beyond those that have been read.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub(super) state: State,
    pub(super) kind: &'static str,
    pub(super) after: Place,
    kind_position: usize,
    first: Option<Place>,
}

pub(super) struct Candidate {
    pub(super) id: JobId,
    pub(super) state: State,
    pub(super) kind: usize,
    pub(super) due_at: Micros,
    pub(super) key: Option<String>,
    pub(super) alone: bool,
    pub(super) yields_until: Option<Micros>,
}

impl Candidate {
    fn read(row: &mut Row, state: State, kind: usize) -> Result<Self> {
        Ok(Self {
            state,
            kind,
            id: row.take("id")?,
            due_at: row.take("state_time")?,
            key: row.take("key")?,
            alone: row.take("alone")?,
            yields_until: row.take("yields_until")?,
        })
    }

    /// From a row that also has `state` and `kind`.
    pub(super) fn read_any(row: &mut Row, kinds: &[&str]) -> Result<Self> {
        let (state, kind): (State, String) = (row.take("state")?, row.take("kind")?);
        Self::read(row, state, kinds.iter().position(|known| *known == kind).unwrap_or(0))
    }

    pub(super) fn place(&self) -> Place {
        (self.due_at, self.id)
    }
}

pub(super) async fn reserved<T: Transaction>(
    tx: &mut T,
    kinds: &[&str],
    id: JobId,
) -> Result<Vec<Candidate>> {
    tx.will_lock_rows();
    let mut rows = tx.query(RESERVED, &[id.0.into()]).await?;
    rows.iter_mut().map(|row| Candidate::read_any(row, kinds)).collect()
}

/// The earliest due jobs in order, about `limit` of each waiting state, and whether that is all. `kinds`
/// are positions in `names`.
pub(super) async fn earliest<T: Transaction>(
    tx: &mut T,
    names: &[&'static str],
    kinds: &[usize],
    limit: usize,
) -> Result<(Vec<Candidate>, bool)> {
    if kinds.is_empty() {
        return Ok((Vec::new(), true));
    }
    let lines_of = |state| {
        let line = move |&kind_position: &usize| Line {
            state,
            kind: names[kind_position],
            after: (Micros::MIN, JobId(0)),
            kind_position,
            first: None,
        };
        kinds.iter().map(line)
    };
    let mut to_read: Vec<Line> = lines_of(State::Queued).chain(lines_of(State::Retrying)).collect();
    let mut quota = if kinds.len() <= FEW_KINDS { limit } else { limit.div_ceil(kinds.len()) };
    // Lines that may hold more than has been read.
    let mut open: Vec<Line> = Vec::new();
    let mut found = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let mut counts = vec![0; to_read.len()];
        for mut row in tx.due(&to_read, quota).await? {
            let position: usize = row.take("line")?;
            let line = &mut to_read[position];
            let job = Candidate::read(&mut row, line.state, line.kind_position)?;
            line.after = line.after.max(job.place());
            line.first = Some(line.first.map_or(job.place(), |first| first.min(job.place())));
            counts[position] += 1;
            found.push(job);
        }
        open.extend(
            to_read.drain(..).zip(counts).filter(|(_, n)| *n == quota).map(|(line, _)| line),
        );

        let mut lacking = 0;
        for state in [State::Queued, State::Retrying] {
            let Some(frontier) = frontier(&open, state) else { continue };
            let certain = found.iter().filter(|job| job.state == state && job.place() <= frontier);
            let short_by = limit.saturating_sub(certain.count());
            // Half will do: the worker asks again for the rest, and reads no more than it takes.
            if short_by > limit / 2 {
                lacking = lacking.max(short_by);
                let holds_it_back =
                    |line: &mut Line| line.state == state && line.first <= Some(frontier);
                to_read.extend(open.extract_if(.., holds_it_back));
            }
        }
        if to_read.is_empty() {
            break;
        }
        quota = lacking.div_ceil(to_read.len());
    }

    open.append(&mut to_read);
    let frontiers = [State::Queued, State::Retrying].map(|state| (state, frontier(&open, state)));
    for (state, frontier) in frontiers {
        found.retain(|job| job.state != state || frontier.is_none_or(|last| job.place() <= last));
    }
    found.sort_by_key(Candidate::place);
    Ok((found, open.is_empty()))
}

/// No job of this state that has yet to be read comes before this place.
fn frontier(open: &[Line], state: State) -> Option<Place> {
    open.iter().filter(|line| line.state == state).map(|line| line.after).min()
}
