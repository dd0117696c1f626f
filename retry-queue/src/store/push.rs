//! Pushing jobs.

use std::collections::HashMap;

use super::jobs::{Decoders, Entry, NewJob, OrderRow};
use super::limits::unique::{self, Absorbed};
use super::limits::{lines, order};
use super::sql::{statements, values};
use super::{Access, Lock, Locks, Operation, Transaction};
use crate::JobId;
use crate::error::Result;

statements!(from "jobs": PUSH);

pub(crate) struct Push(pub(crate) Vec<NewJob>);

impl Operation for Push {
    type Output = Vec<JobId>;

    const ACCESS: Access = Access::ConfirmedWrite;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobId>> {
        push(tx, &Vec::from_iter(&self.0)).await
    }
}

/// The job that a push resolves to, as an index into the duplicates that were already waiting or
/// into the new jobs.
#[derive(Clone, Copy)]
enum Target {
    Waiting(usize),
    New(usize),
}

/// Returns an id for each job: its own, or that of the duplicate that absorbed it.
pub(super) async fn push<T: Transaction>(tx: &mut T, jobs: &[&NewJob]) -> Result<Vec<JobId>> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let locks: Vec<Lock<'_>> = jobs.iter().flat_map(|job| job.locks()).collect();
    tx.guard(Locks::These(&locks)).await?;
    let with_values = || jobs.iter().filter(|job| job.unique_lock().is_some());
    let decoders: Decoders<'_> =
        with_values().filter_map(|job| Some((&*job.kind, job.decoder?))).collect();
    let values = with_values().filter_map(|job| job.unique_lock()).collect();
    let (before, now) = (unique::absorbers(tx, values, &decoders).await?, tx.now());

    let duplicates = before
        .iter()
        .enumerate()
        .filter_map(|(n, it)| Some((it.unique_lock()?, Target::Waiting(n))));
    let mut duplicates: HashMap<Lock<'_>, Target> = duplicates.collect();
    let (mut after, mut new, mut entries) = (before.clone(), Vec::new(), Vec::<Entry>::new());
    let mut absorbed = vec![Absorbed::default(); before.len()];
    let (mut targets, mut to_replace) = (Vec::with_capacity(jobs.len()), Vec::new());
    for job in jobs {
        let (entry, own) = (job.entry(now), Target::New(new.len()));
        // To replace a stored duplicate, the new job is stored too and then merged with it, as
        // happens after a `PushStatement`.
        let target = job.unique_lock().map_or(own, |value| {
            let target = duplicates.entry(value).or_insert(own);
            if job.replaces && matches!(target, Target::Waiting(_)) {
                to_replace.push(value);
                *target = own;
            }
            *target
        });
        match target {
            Target::Waiting(duplicate) => {
                after[duplicate].absorb(&entry);
                absorbed[duplicate]
                    .add(Absorbed { pushed_at: now, is_ordinary: job.on_death_of.is_none() });
            }
            Target::New(duplicate) if duplicate < new.len() && job.replaces => {
                (new[duplicate], entries[duplicate]) = (*job, entry);
            }
            Target::New(duplicate) if duplicate < new.len() => entries[duplicate].absorb(&entry),
            Target::New(_) => {
                new.push(*job);
                entries.push(entry);
            }
        }
        targets.push(target);
    }

    let rows =
        new.iter().zip(&entries).map(|(job, it)| job.columns(None, it.priority, Some(it.due_at)));
    let rows: Vec<_> = rows.collect();
    let mut ids = tx.write_jobs(PUSH, &rows, &values![now]).await?;
    for (entry, id) in entries.iter_mut().zip(&ids) {
        entry.job = *id;
    }
    lines::enter_pushed(tx, &entries).await?;
    let ordered =
        new.iter().zip(&entries).filter_map(|(job, it)| OrderRow::of(it, job.order_position));
    order::join(tx, ordered.collect()).await?;
    let absorptions = before.iter().cloned().zip(after).zip(absorbed);
    unique::save_absorptions(tx, absorptions.map(|((old, new), it)| (old, new, it)).collect())
        .await?;
    if !to_replace.is_empty() {
        unique::merge(tx, to_replace, &decoders).await?;
        ids = unique::forget_merged(tx, &ids).await?;
    }
    tx.announce();
    let id = |target| match target {
        Target::Waiting(duplicate) => before[duplicate].job,
        Target::New(position) => ids[position],
    };
    Ok(targets.into_iter().map(id).collect())
}
