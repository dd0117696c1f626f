//! `Queue::wait`. One task polls the store on behalf of all callers that wait on a queue.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use retry_core::{Class, Classify};
use tokio::sync::{Notify, oneshot};

use crate::error::{Error, Result};
use crate::store::operator::list::Ended;
use crate::store::{Store, TimeLimits};
use crate::{JobId, JobRecord};

/// The pause between polls doubles from the shortest to the longest. It starts over for a new
/// waiter, whose job may be a quick one.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// Keeps the polls a small share of the store's work, however many wait.
const PAUSE_PER_JOB: Duration = Duration::from_micros(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
const LIMITS: TimeLimits =
    TimeLimits { connect: Duration::from_secs(5), statement: Duration::from_secs(10) };

type Replies = HashMap<JobId, Vec<Waiter>>;

struct Waiter {
    reply: oneshot::Sender<Result<JobRecord>>,
    /// Whether the waiter was there when the current poll began. A later waiter must not get that
    /// poll's answer, which is stale if the waiter has just relaunched the job.
    is_in_poll: bool,
}

#[derive(Default)]
pub(crate) struct Waiters {
    /// `None` while no task polls.
    replies: Mutex<Option<Replies>>,
    changed: Notify,
}

impl Waiters {
    fn replies(&self) -> MutexGuard<'_, Option<Replies>> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The polling task keeps a clone of `owner`, so that a temporary queue's files outlive its last poll.
pub(crate) async fn wait(
    store: &Store,
    waiters: &Arc<Waiters>,
    owner: &(impl Clone + Send + Sync + 'static),
    id: JobId,
) -> Result<JobRecord> {
    loop {
        let (reply, answer) = oneshot::channel();
        let needs_task = {
            let mut replies = waiters.replies();
            let needs_task = replies.is_none();
            replies
                .get_or_insert_default()
                .entry(id)
                .or_default()
                .push(Waiter { reply, is_in_poll: false });
            needs_task
        };
        if needs_task {
            let (store, waiters) = (store.clone(), waiters.clone());
            tokio::spawn(Poller { store, waiters, is_active: true, _owner: owner.clone() }.run());
        } else {
            waiters.changed.notify_one();
        }
        // The channel closes if the polling task was spawned on another runtime that has since shut
        // down. The loop then starts a new task.
        if let Ok(job) = answer.await {
            return job;
        }
    }
}

struct Poller<O> {
    store: Store,
    waiters: Arc<Waiters>,
    is_active: bool,
    /// Last, so that the store is closed before the owner deletes its files.
    _owner: O,
}

impl<O> Poller<O> {
    async fn run(mut self) {
        let mut pause = SHORTEST_PAUSE;
        while let Some(ids) = self.awaited() {
            let count = u32::try_from(ids.len()).unwrap_or(u32::MAX);
            let mut least = (PAUSE_PER_JOB * count).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let asked = Arc::new(Ended(ids));
            match self.store.run_within(asked.clone(), Some(LIMITS)).await {
                Ok(ended) => self.reply(
                    ended
                        .into_iter()
                        .map(|(id, job)| (id, job.ok_or_else(|| Error::not_found(id)))),
                ),
                Err(error) if error.classes().contains(Class::Transient) => {
                    least = PAUSE_AFTER_FAILURE;
                }
                Err(error) => self.reply(asked.0.iter().map(|id| (*id, Err(error.clone())))),
            }
            // Check before sleeping, so that this task does not keep the store open after the last
            // caller has gone.
            if self.awaited().is_none() {
                return;
            }
            tokio::time::sleep(least).await;
            let rest =
                tokio::time::timeout(pause.saturating_sub(least), self.waiters.changed.notified());
            pause =
                if rest.await.is_ok() { SHORTEST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        }
    }

    /// The ids to poll for. If nobody is waiting, this marks the task as ended and returns `None`.
    fn awaited(&mut self) -> Option<Vec<JobId>> {
        let mut guard = self.waiters.replies();
        let replies = guard.as_mut()?;
        replies.retain(|_, waiters| {
            waiters.retain(|waiter| !waiter.reply.is_closed());
            for waiter in &mut *waiters {
                waiter.is_in_poll = true;
            }
            !waiters.is_empty()
        });
        let ids: Vec<JobId> = replies.keys().copied().collect();
        if ids.is_empty() {
            (*guard, self.is_active) = (None, false);
        }
        self.is_active.then_some(ids)
    }

    fn reply(&self, answers: impl Iterator<Item = (JobId, Result<JobRecord>)>) {
        let mut guard = self.waiters.replies();
        let Some(replies) = guard.as_mut() else { return };
        for (id, answer) in answers {
            let Some(waiters) = replies.get_mut(&id) else { continue };
            for waiter in waiters.extract_if(.., |waiter| waiter.is_in_poll) {
                let _ = waiter.reply.send(answer.clone());
            }
        }
    }
}

impl<O> Drop for Poller<O> {
    fn drop(&mut self) {
        if self.is_active {
            *self.waiters.replies() = None;
        }
    }
}
