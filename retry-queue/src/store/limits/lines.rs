//! Moves jobs into and out of the waiting lines, and keeps the tickets of their keys up to date.

use std::collections::HashSet;

use super::tickets;
use crate::JobId;
use crate::error::Result;
use crate::store::jobs::Entry;
use crate::store::waiting::{self, Line, TicketState};
use crate::store::{Lock, Transaction};

/// Puts each job in the line where it belongs now. The caller must hold the guard of the due jobs'
/// keys.
pub(in crate::store) async fn enter<T: Transaction>(tx: &mut T, entries: &[Entry]) -> Result<()> {
    let now = tx.now();
    let line_of = |entry: &Entry| match entry.key {
        _ if entry.due_at > now => Line::Later,
        Some(_) => Line::Key,
        None => Line::Ready,
    };
    waiting::add(tx, entries.iter().map(|entry| (entry, line_of(entry), TicketState::default())))
        .await?;
    let at_keys = entries.iter().filter(|entry| line_of(entry) == Line::Key);
    tickets::issue(tx, at_keys.filter_map(|entry| entry.key.as_deref()).collect()).await
}

/// As [`enter`], for jobs that have just been pushed.
pub(in crate::store) async fn enter_pushed<T: Transaction>(
    tx: &mut T,
    entries: &[Entry],
) -> Result<()> {
    waiting::add_pushed(tx, entries).await?;
    let now = tx.now();
    let due = entries.iter().filter(|entry| entry.due_at <= now);
    tickets::issue(tx, due.filter_map(|entry| entry.key.as_deref()).collect()).await
}

/// Takes jobs out of every line, and returns those that were in one. The caller must hold the guard
/// of their keys.
pub(in crate::store) async fn leave<T: Transaction>(
    tx: &mut T,
    entries: &[Entry],
) -> Result<HashSet<JobId>> {
    let mut left = HashSet::new();
    // Try twice, because a statement misses an entry that a concurrent claim moves to another line.
    for _ in 0..2 {
        let missing = entries.iter().filter(|entry| !left.contains(&entry.job));
        let taken = waiting::take(
            tx,
            missing.flat_map(|entry| entry.lines().map(move |it| (entry, it))).collect(),
        );
        left.extend(taken.await?.into_iter().map(|(job, _)| job));
    }
    tickets::issue(tx, entries.iter().filter_map(|entry| entry.key.as_deref()).collect()).await?;
    Ok(left)
}

/// Moves the duplicates that were waiting for these unique values back into their normal lines.
pub(in crate::store) async fn resume_duplicates<T: Transaction>(
    tx: &mut T,
    values: &[Lock<'_>],
) -> Result<()> {
    let duplicates = waiting::take_duplicates(tx, values).await?;
    if !duplicates.is_empty() {
        tx.announce();
    }
    waiting::guard(tx, &duplicates).await?;
    enter(tx, &duplicates).await
}
