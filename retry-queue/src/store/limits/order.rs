//! `ordered`: the jobs of one kind and key start in the order of their pushes.
//!
//! Each such job has a row in `retry_order` until it finishes. Only the first is in a line or runs,
//! so the others cost a claim nothing. The caller of any function here must hold the guard of the
//! jobs' keys.
//!
//! A push in the user's transaction holds no guard, so it cannot tell whether its job is first. It
//! stores the job as behind the others, and adds a *reminder* to [`Line::Later`]: an entry with the
//! job's id negated. The claim that finds the reminder due calls [`advance`].

use std::collections::{BTreeSet, HashSet};

use super::lines;
use crate::JobId;
use crate::error::Result;
use crate::store::Transaction;
use crate::store::jobs::{self, Entry, Order, OrderRow};
use crate::store::sql::{Value, statements, values};
use crate::store::waiting::{self, Line};

statements!(JOIN_ORDER, LEAVE_ORDER, FIRST_IN_ORDER, NEW_POSITION, SAVE_POSITION, ORDERED_KINDS);

impl OrderRow {
    fn columns(&self, is_behind: bool) -> [Value<'_>; 6] {
        values![&self.key, &self.kind, is_behind, self.position, self.job, self.is_retry]
    }
}

impl Entry {
    pub(in crate::store) fn is_reminder(&self) -> bool {
        self.job.0 < 0
    }

    pub(in crate::store) fn order(&self) -> Option<Order> {
        Some((self.key.clone()?, self.kind.clone()))
    }
}

/// Adds waiting jobs to their orders. Their rows must have been written, and they must be in no
/// line.
pub(in crate::store) async fn join<T: Transaction>(tx: &mut T, jobs: Vec<OrderRow>) -> Result<()> {
    let rows: Vec<_> = jobs.iter().map(|job| job.columns(true)).collect();
    tx.execute_each(JOIN_ORDER, &rows, &[]).await?;
    advance(tx, jobs.iter().map(OrderRow::order).collect()).await
}

/// Removes finished jobs from the front of their orders, and lets the next jobs in.
pub(in crate::store) async fn finish<T: Transaction>(
    tx: &mut T,
    jobs: Vec<&OrderRow>,
) -> Result<()> {
    remove(tx, &jobs, false).await?;
    advance(tx, jobs.into_iter().map(OrderRow::order).collect()).await
}

/// Removes those of these jobs that are behind another if `are_behind`, and otherwise those that
/// are first. The caller must then [`advance`] their orders.
pub(in crate::store) async fn remove<T: Transaction>(
    tx: &mut T,
    jobs: &[&OrderRow],
    are_behind: bool,
) -> Result<HashSet<JobId>> {
    let rows: Vec<_> = jobs.iter().map(|job| job.columns(are_behind)).collect();
    Ok(tx.query_each(LEAVE_ORDER, &rows, &[]).await?.into_iter().collect())
}

/// Removes the reminders of ordered jobs that an operator has cancelled or relaunched.
pub(in crate::store) async fn remove_reminders<T: Transaction>(
    tx: &mut T,
    jobs: Vec<Entry>,
) -> Result<()> {
    let reminders: Vec<Entry> =
        jobs.into_iter().map(|it| Entry { job: JobId(-it.job.0), ..it }).collect();
    waiting::remove(tx, reminders.iter().map(|entry| (entry, Line::Later)).collect()).await
}

/// Puts the first job of each of these orders in its line, unless it is there or running.
pub(in crate::store) async fn advance<T: Transaction>(
    tx: &mut T,
    mut orders: BTreeSet<Order>,
) -> Result<()> {
    while !orders.is_empty() {
        let rows: Vec<_> = orders.iter().map(|(key, kind)| values![key, kind]).collect();
        let firsts: Vec<(OrderRow, bool)> = tx.query_each(FIRST_IN_ORDER, &rows, &[]).await?;
        let ids: Vec<JobId> = firsts.iter().map(|(it, _)| it.job).collect();
        let mut heads = jobs::heads(tx, &ids).await?;
        heads.retain(|_, head| !head.status.is_finished());
        // A job whose row was deleted by hand must not hold up the rest.
        let is_gone = |job: &OrderRow| !heads.contains_key(&job.job);
        orders = firsts.iter().filter(|(it, _)| is_gone(it)).map(|(it, _)| it.order()).collect();

        let moved = firsts.iter().filter(|(it, is_behind)| *is_behind || is_gone(it));
        let rows: Vec<_> = moved.map(|(it, is_behind)| it.columns(*is_behind)).collect();
        tx.execute_each(LEAVE_ORDER, &rows, &[]).await?;
        let admitted = || firsts.iter().filter(|(it, is_behind)| *is_behind && !is_gone(it));
        let rows: Vec<_> = admitted().map(|(it, _)| it.columns(false)).collect();
        tx.execute_each(JOIN_ORDER, &rows, &[]).await?;
        let entries: Vec<Entry> = admitted().map(|(it, _)| heads[&it.job].entry()).collect();
        lines::enter(tx, &entries).await?;
    }
    Ok(())
}

/// As [`advance`], for every kind that has jobs with these keys. It reads them all.
pub(in crate::store) async fn advance_keys<T: Transaction>(
    tx: &mut T,
    keys: Vec<&str>,
) -> Result<()> {
    let rows: Vec<_> = keys.into_iter().map(|key| values![key]).collect();
    let orders = tx.query_each(ORDERED_KINDS, &rows, &[]).await?;
    advance(tx, orders.into_iter().collect()).await
}

/// Puts these jobs after all that have been pushed, in the order that they had among themselves.
pub(in crate::store) async fn send_to_back<T: Transaction>(
    tx: &mut T,
    jobs: &mut [OrderRow],
) -> Result<()> {
    let rows: Vec<_> = jobs.iter().map(|_| values![1_i64]).collect();
    let mut positions: Vec<i64> = tx.query_each(NEW_POSITION, &rows, &[]).await?;
    positions.sort_unstable();
    jobs.sort_by_key(|job| job.position);
    jobs.iter_mut().zip(positions).for_each(|(job, position)| job.position = position);
    save_positions(tx, jobs.iter().collect()).await
}

pub(in crate::store) async fn save_positions<T: Transaction>(
    tx: &mut T,
    jobs: Vec<&OrderRow>,
) -> Result<()> {
    let rows: Vec<_> = jobs.into_iter().map(|job| values![job.job, job.position]).collect();
    tx.execute_each(SAVE_POSITION, &rows, &[]).await
}
