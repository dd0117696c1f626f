//! Who gets a key next.

use std::collections::{HashMap, HashSet};

use super::due::Candidate;
use super::sql::{self, Value};
use super::{Keys, Transaction};
use crate::JobId;
use crate::error::Result;
use crate::time::{self, Micros};

const HELD: &str = "SELECT key FROM retry_jobs WHERE key = ANY($1) AND state = 'running'";
const PARK: &str = "UPDATE retry_jobs SET parked = 1 WHERE id = ANY($1)";
const UNPARK: &str = "UPDATE retry_jobs SET parked = 0, yields_until = $2 WHERE id = ANY($1)";

/// Parks and removes the jobs whose key is held, or that are not first in its line. `due` is in
/// order. Returns whether there were any.
pub(super) async fn park_blocked<T: Transaction>(
    tx: &mut T,
    due: &mut Vec<Candidate>,
) -> Result<bool> {
    let keys: Vec<&str> = due.iter().filter_map(|job| job.key.as_deref()).collect();
    if keys.is_empty() {
        return Ok(false);
    }
    tx.lock_keys(Keys::These(&keys)).await?;
    let held = sql::column(tx.query(HELD, &[Value::Texts(keys)]).await?, "key")?;
    let (held, mut lines) = (HashSet::<String>::from_iter(held), HashSet::new());
    let is_blocked = |job: &mut Candidate| {
        let Some(key) = &job.key else { return false };
        held.contains(key) || !lines.insert((key.clone(), job.kind, job.state))
    };
    let blocked: Vec<JobId> = due.extract_if(.., is_blocked).map(|job| job.id).collect();
    if blocked.is_empty() {
        return Ok(false);
    }
    tx.query(PARK, &[Value::ids(blocked)]).await?;
    Ok(true)
}

/// Removes the jobs that leave their key to an earlier one for now. Returns whether there were any.
pub(super) fn remove_yielding<T: Transaction>(tx: &T, due: &mut Vec<Candidate>) -> bool {
    // A transaction that began after this one writes a later end. One further off still was written
    // before the clock stepped back.
    let latest = time::after(yield_end(tx), 2 * T::TRAITS.poll_interval);
    let pending = tx.began().real_now + 1..=latest;
    let count = due.len();
    due.retain(|job| !job.yields_until.is_some_and(|until| pending.contains(&until)));
    due.len() < count
}

/// Two polls, so that the worker that knows the earlier job's kind gets to see it. This is real
/// time, as a test's clock may stand still.
fn yield_end<T: Transaction>(tx: &T) -> Micros {
    time::after(tx.began().real_now, 2 * T::TRAITS.poll_interval)
}

/// Why a key's line is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// Its holder has ended, so the turns start anew.
    Freed,
    /// Jobs have joined or left it, which must not prolong the wait of the others.
    Changed,
}

/// For each of these keys that no running job holds, unparks the first waiting job of each kind and
/// state. All but the earliest of those yield to it for a while. Needs [`Transaction::lock_keys`].
pub(super) async fn unpark<T: Transaction>(
    tx: &mut T,
    keys: &[&str],
    occasion: Occasion,
) -> Result<()> {
    struct First {
        place: (Micros, JobId),
        is_parked: bool,
        has_yielded: bool,
        kind: String,
    }

    if keys.is_empty() {
        return Ok(());
    }
    let mut by_key = HashMap::<String, Vec<First>>::new();
    for mut row in tx.firsts_in_line(keys).await? {
        by_key.entry(row.take("key")?).or_default().push(First {
            place: (row.take("state_time")?, row.take("id")?),
            kind: row.take("kind")?,
            is_parked: row.take("parked")?,
            has_yielded: row.take::<Option<Micros>>("yields_until")?.is_some(),
        });
    }
    let is_contested = by_key.values().any(|firsts| firsts.len() > 1);
    let holds = if is_contested { super::kinds::holds(tx).await? } else { HashMap::new() };
    let now = tx.now();
    // Nobody yields to a job that cannot start.
    let is_held = |job: &First| {
        holds.get(&job.kind).is_some_and(|hold| hold.is_paused || hold.next_start > Some(now))
    };
    let (mut earliest, mut yielding) = (Vec::new(), Vec::new());
    for firsts in by_key.values_mut() {
        firsts.sort_by_key(|job| (is_held(job), job.place));
        let (first, others) = (&firsts[0], &firsts[1..]);
        earliest.extend((first.is_parked || first.has_yielded).then_some(first.place.1));
        // One that is not due keeps its row as it is.
        let yields =
            |job: &&First| job.is_parked || (occasion == Occasion::Freed && job.place.0 <= now);
        yielding.extend(others.iter().filter(yields).map(|job| job.place.1));
    }
    for (ids, until) in [(earliest, None), (yielding, Some(yield_end(tx)))] {
        if !ids.is_empty() {
            tx.query(UNPARK, &[Value::ids(ids), Value::Int(until)]).await?;
            // The job may be of a kind that only another worker knows.
            tx.announce();
        }
    }
    Ok(())
}
