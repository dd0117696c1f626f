//! Relaunching, cancelling and purging, in batches that are short enough for workers not to notice.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::counted::{Counted, Membership};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::store::jobs::Decoders;
use crate::store::leases::take_over::{Scope, Watch, Watcher};
use crate::store::leases::{Claimant, DEFAULT_LEASE, random_token};
use crate::store::operator::change::{ChangeBatch, FindDuplicates};
use crate::store::operator::list::List;
use crate::store::operator::scan::{Found, Scan};
use crate::store::worker::exchange::Exchange;
use crate::store::worker::settlement::Settlement;
use crate::{Change, Changed, Filter, JobId, State, time};

/// The most extra passes that a cancel makes over follow-up jobs. A chain may keep pushing new
/// ones.
const MAX_FOLLOW_UP_PASSES: usize = 100;

/// What a change needs of the queue that it is made through.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) store: &'a Store,
    /// The name given to `Queue::acting_as`.
    pub(crate) actor: Option<&'a str>,
    pub(crate) max_json_bytes: usize,
}

/// Logs how many jobs were changed, if the change's future is dropped before it finishes.
struct WarnIfInterrupted(Changed);

impl Drop for WarnIfInterrupted {
    fn drop(&mut self) {
        if self.0.count > 0 {
            tracing::warn!(changed = self.0.count, "a change of many jobs was interrupted");
        }
    }
}

impl Changed {
    fn add(&mut self, kinds: impl IntoIterator<Item = String>) {
        for kind in kinds {
            self.count += 1;
            *self.kinds.entry(kind).or_default() += 1;
        }
    }

    /// How many more jobs may be changed within the filter's limit.
    fn room(&self, filter: &Filter) -> usize {
        let room = filter.limit.map(|limit| u64::from(limit).saturating_sub(self.count));
        room.and_then(|room| room.try_into().ok()).unwrap_or(usize::MAX)
    }
}

pub(crate) async fn preview(
    target: Target<'_>,
    change: &Change,
    filter: &Filter,
) -> Result<Changed> {
    new_args(target, change, filter).await?;
    let (store, mut scan) = (target.store, Scan::for_counting(filter, change));
    let (mut changed, mut taken, mut counted) = (Changed::default(), HashSet::new(), Vec::new());
    'pages: while let Some(page) = scan.next(store).await? {
        changed.up_to = Some(page.highest);
        let may_be_duplicates =
            page.jobs.iter().filter(|job| job.is_unique && matches!(change, Change::Relaunch(_)));
        let mut values =
            store.run(FindDuplicates(may_be_duplicates.map(|job| job.id).collect())).await?;
        for Found { id, kind, version, is_finished, .. } in page.jobs {
            if changed.room(filter) == 0 {
                break 'pages;
            }
            // The job's duplicate may have been on an earlier page.
            let is_skipped =
                |value: Option<String>| value.is_none_or(|it| !taken.insert((kind.clone(), it)));
            if values.remove(&id).is_some_and(is_skipped) {
                changed.skipped += 1;
            } else {
                changed.add([kind]);
                // A job's version grows with each try, and a cancel must still reach a job that keeps failing.
                let may_change = *change == Change::Cancel && !is_finished;
                counted.push((id, (!may_change).then_some(version)));
            }
        }
    }
    Ok(Changed { counted: Some(Counted::new(counted)), ..changed })
}

/// The result of a change, which may have stopped early.
pub(crate) struct Applied {
    pub(crate) changed: Changed,
    /// Whether it got to the end, or the error that stopped it.
    pub(crate) is_complete: Result<bool>,
}

impl Applied {
    pub(crate) fn into_result(self) -> Result<Changed> {
        match (self.is_complete, self.changed.count) {
            (Ok(_), _) => Ok(self.changed),
            (Err(error), 0) => Err(error),
            (Err(error), count) => {
                Err(error.context(format_args!("stopped after changing {count} jobs")))
            }
        }
    }
}

/// Makes the change. `should_stop` is called between batches, with the number of jobs changed so
/// far.
pub(crate) async fn apply(
    target: Target<'_>,
    change: &Change,
    filter: &Filter,
    counted: Option<&Counted>,
    should_stop: impl Fn(u64) -> bool,
) -> Applied {
    let mut progress = WarnIfInterrupted(Changed::default());
    let is_complete =
        in_batches(target, change, filter, counted, &mut progress.0, should_stop).await;
    let mut changed = std::mem::take(&mut progress.0);
    if let (Some(counted), Ok(true), true) = (counted, &is_complete, changed.room(filter) > 0) {
        changed.stale = counted.len().saturating_sub(changed.count + changed.skipped);
    }
    Applied { changed, is_complete }
}

async fn in_batches(
    target: Target<'_>,
    change: &Change,
    filter: &Filter,
    counted: Option<&Counted>,
    changed: &mut Changed,
    should_stop: impl Fn(u64) -> bool,
) -> Result<bool> {
    let new_args = new_args(target, change, filter).await?;
    let step = match change {
        Change::Relaunch(options) if !options.spread.is_zero() => {
            let jobs = match counted {
                Some(counted) => counted.len().min(filter.limit.map_or(u64::MAX, u64::from)),
                None => preview(target, change, filter).await?.count,
            };
            Some(options.spread / u32::try_from(jobs.max(1)).unwrap_or(u32::MAX))
        }
        _ => None,
    };
    let (store, mut scan) = (target.store, Scan::new(filter, change));
    let (mut first_due, mut lapsed) = (None, HashSet::new());
    // A job in a chain may succeed, and push its follow-up, before the cancel reaches it. So a
    // cancel makes further passes over the follow-ups that were pushed meanwhile.
    let is_open_ended = filter.ids.is_none() && filter.up_to.is_none() && counted.is_none();
    let mut passes_left =
        if *change == Change::Cancel && is_open_ended { MAX_FOLLOW_UP_PASSES } else { 0 };
    let (mut has_found_any, mut first_missed) = (false, None);
    while let Some(page) = scan.next(store).await? {
        changed.up_to = Some(page.highest);
        has_found_any |= !page.jobs.is_empty();
        let (first_due, began) = (*first_due.get_or_insert(page.now), Instant::now());
        let mut ids = Vec::new();
        for job in &page.jobs {
            match counted.map_or(Membership::Counted, |it| it.membership(job.id, job.version)) {
                Membership::Counted => ids.push(job.id),
                Membership::Uncounted if filter.limit.is_none() => changed.uncounted += 1,
                _ => {}
            }
        }
        // This repeats only if the filter has a limit, and skipped jobs left the limit unreached.
        while !ids.is_empty() && changed.room(filter) > 0 {
            let ids: Vec<JobId> = ids.drain(..ids.len().min(changed.room(filter))).collect();
            let done = u32::try_from(changed.count).unwrap_or(u32::MAX);
            let spread = step.map(|step| (time::after(first_due, step.saturating_mul(done)), step));
            let (change, filter, new_args) = (change.clone(), filter.clone(), new_args.clone());
            let (actor, counted) = (target.actor.map(str::to_owned), counted.cloned());
            let (wanted, lowest) = (ids.len(), ids.iter().copied().min());
            let batch = store
                .run(ChangeBatch { change, filter, counted, ids, actor, spread, new_args })
                .await?;
            first_missed =
                first_missed.into_iter().chain(lowest.filter(|_| batch.kinds.len() < wanted)).min();
            changed.add(batch.kinds);
            changed.skipped += batch.duplicates as u64;
            lapsed.extend(batch.lapsed);
        }
        if scan.is_over() && passes_left > 0 && std::mem::take(&mut has_found_any) {
            let after = first_missed.take().or(Some(page.highest));
            let follow_ups =
                Filter { after, only_follow_ups: true, newest_first: false, ..filter.clone() };
            (scan, passes_left) = (Scan::new(&follow_ups, change), passes_left - 1);
        }
        if scan.is_over() || changed.room(filter) == 0 {
            break;
        }
        if should_stop(changed.count) {
            return Ok(false);
        }
        // Pause between batches. Another program's connection may poll for SQLite's write lock only
        // every 100 ms, so it would miss shorter gaps.
        if store.traits().has_one_writer && !page.jobs.is_empty() {
            tokio::time::sleep((began.elapsed() / 2).min(Duration::from_millis(100))).await;
        }
    }
    let count = changed.count;
    end_lapsed(target, lapsed, || should_stop(count)).await
}

/// The job's new arguments, if `Relaunch::set` was used.
async fn new_args(target: Target<'_>, change: &Change, filter: &Filter) -> Result<Option<String>> {
    let Change::Relaunch(options) = change else { return Ok(None) };
    let refuse = |why: &str| Error::new(ErrorKind::InvalidJob, why);
    let id = match filter.ids.as_deref() {
        _ if options.arguments.is_empty() => return Ok(None),
        Some(&[id]) => id,
        _ => return Err(refuse("arguments can be set for one job at a time, named by its id")),
    };
    let job = target.store.run(List(id.into())).await?.pop().ok_or_else(|| Error::not_found(id))?;
    let args = if job.key.is_some() || job.unique.is_some() {
        Err(refuse("its key or unique value may depend on them; push a new job instead"))
    } else {
        job.args.with_arguments(&options.arguments)
    };
    let args = args.and_then(|args| args.check_size(target.max_json_bytes).map(|()| Some(args.0)));
    args.map_err(|error| error.context(format_args!("cannot set the arguments of job {id}")))
}

/// Takes over and ends the cancelled jobs whose leases stay lapsed. This cannot be left to workers,
/// as no live worker may have registered those kinds.
async fn end_lapsed(
    target: Target<'_>,
    ids: HashSet<JobId>,
    should_stop: impl Fn() -> bool,
) -> Result<bool> {
    let claimant = Arc::new(Claimant {
        worker: String::new(),
        kinds: Vec::new(),
        limits: Vec::new(),
        decoders: Decoders::new(),
        lease: DEFAULT_LEASE,
    });
    let mut watcher = Watcher::default();
    let mut next = (!ids.is_empty()).then(Instant::now);
    while let Some(time) = next {
        tokio::time::sleep(time.saturating_duration_since(Instant::now())).await;
        if should_stop() {
            return Ok(false);
        }
        let (scope, credit) = (Scope::Cancelling(ids.clone()), watcher.credit(Instant::now()));
        let token = random_token();
        let watch = Watch { claimant: claimant.clone(), token, scope, lost: Vec::new(), credit };
        let mut answer = target.store.run(watch).await?;
        next = watcher.succeeded(&mut answer, Instant::now());
        let cancel = |claim| Settlement::new(Arc::new(claim), State::Cancelled);
        let settlements: Vec<_> = answer.claims.into_iter().map(cancel).collect();
        if !settlements.is_empty() {
            let (claimant, ended_leases) = (claimant.clone(), vec![token]);
            target
                .store
                .run(Exchange { claimant, settlements, ended_leases, request: None })
                .await?;
        }
    }
    Ok(true)
}
