//! The worker's loop. It carries out the machine's actions and feeds the results back. Store
//! requests run as separate tasks, so a store that hangs holds up nothing else.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::{oneshot, watch};
use tokio::task::{self, AbortHandle, JoinError, JoinSet};

use super::handler::Handlers;
use super::machine::{Action, ClaimId, JobEnd, Machine};
use super::request::Answer;
use super::shared::Shared;
use super::{blocking, keeper};
use crate::Queue;
use crate::error::Result;
use crate::store::Store;

/// The size of the worker's own pool: two concurrent exchanges, and two more requests that may wait
/// for a lock. The worker does not share the queue's pool, which the program's own pushes can use
/// up.
const CONNECTIONS: usize = 4;

enum Event {
    Arrival(watch::Receiver<()>),
    Answer(Box<Answer>),
}

pub(super) struct Dispatcher {
    shared: Arc<Shared>,
    handlers: Arc<Handlers>,
    queues: Vec<Queue>,
    stores: Vec<Store>,
    lease: Duration,
    keeper_ended: oneshot::Receiver<()>,
    /// Each event comes with the index of its store.
    events: JoinSet<(usize, Event)>,
    async_jobs: JoinSet<JobEnd>,
    tasks: HashMap<task::Id, (ClaimId, AbortHandle)>,
    sync_jobs: Vec<(ClaimId, AbortHandle)>,
}

impl Dispatcher {
    pub(super) fn start(
        machine: Machine,
        handlers: Handlers,
        queues: Vec<Queue>,
        lease: Duration,
    ) -> Result<Self> {
        let shared = Arc::new(Shared::new(machine));
        let stores = |connections| {
            queues.iter().map(|queue| queue.store().with_own_connections(connections)).collect()
        };
        let (keeper_ended, stores) =
            (keeper::start(shared.clone(), stores(1))?, stores(CONNECTIONS));
        let (events, async_jobs, tasks, sync_jobs) = Default::default();
        Ok(Self {
            shared,
            handlers: handlers.into(),
            queues,
            stores,
            lease,
            keeper_ended,
            events,
            async_jobs,
            tasks,
            sync_jobs,
        })
    }

    pub(super) async fn run(mut self, shutdown: impl Future) {
        let mut shutdown = pin!(shutdown.fuse());
        for store in 0..self.queues.len() {
            self.await_arrival(store, self.queues[store].store().arrivals());
        }
        while let Some(pause) = self.turn() {
            tokio::select! {
                biased;
                _ = &mut shutdown => self.shared.machine().shut_down(Instant::now()),
                Some(event) = self.events.join_next() => match event.map_err(JoinError::try_into_panic) {
                    Ok((store, event)) => self.receive(store, event),
                    Err(Ok(panic)) => std::panic::resume_unwind(panic),
                    Err(Err(_runtime_is_shutting_down)) => return,
                },
                Some(joined) = self.async_jobs.join_next_with_id() => {
                    if let Some((id, end)) = self.ending(joined) {
                        self.shared.machine().job_ended(id, end, Instant::now());
                    }
                }
                () = self.shared.wake_loop.notified() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
        self.events.abort_all();
        self.shared.wake_keeper.send_replace(());
        // Wait for the keeper to drop its stores, so that they are closed once the caller drops its
        // queues.
        if self.shared.machine().keeper_is_done(Instant::now()) {
            let _ = (&mut self.keeper_ended).await;
        }
    }

    /// Runs one turn of the loop. Returns how long to sleep if nothing happens, or `None` when the
    /// worker is done.
    fn turn(&mut self) -> Option<Duration> {
        let mut ended = Vec::new();
        while let Some(joined) = self.async_jobs.try_join_next_with_id() {
            ended.extend(self.ending(joined));
        }
        // Not tokio's `Instant`: leases pass in real time even if a test has paused that clock.
        let (mut machine, now) = (self.shared.machine(), Instant::now());
        for (id, end) in ended {
            machine.job_ended(id, end, now);
        }
        let (actions, deadline) = (machine.poll(now), machine.next_deadline(now));
        if machine.needs_keeper() {
            self.shared.wake_keeper.send_replace(());
        }
        if machine.is_stopping() {
            self.shared.recorded.notify_all();
        }
        drop(machine);
        self.act(actions?);
        Some(deadline - now)
    }

    fn act(&mut self, actions: Vec<Action>) {
        let mut stops = Vec::new();
        for action in actions {
            match action {
                Action::Send { store, request, limits } => {
                    let runner = self.stores[store].clone();
                    self.events.spawn(async move {
                        (store, Event::Answer(request.run((&runner, limits)).await.into()))
                    });
                }
                Action::Start { id, claim, is_blocking } => {
                    let run = self.handlers.clone().run(claim, self.queues[id.store].clone());
                    if is_blocking {
                        let job = || run.now_or_never().expect("a sync job never suspends");
                        let task = blocking::spawn(self.shared.clone(), id, self.lease, job);
                        if self.sync_jobs.len() == self.sync_jobs.capacity() {
                            self.sync_jobs.retain(|(_, task)| !task.is_finished());
                        }
                        self.sync_jobs.extend(task.map(|task| (id, task)));
                    } else {
                        let task = self.async_jobs.spawn(run);
                        self.tasks.insert(task.id(), (id, task));
                    }
                }
                Action::Stop(id) => stops.push(id),
            }
        }
        if !stops.is_empty() {
            stops.sort_unstable();
            let tasks = self.tasks.values().chain(&self.sync_jobs);
            tasks
                .filter(|(id, _)| stops.binary_search(id).is_ok())
                .for_each(|(_, task)| task.abort());
        }
    }

    fn ending(
        &mut self,
        joined: Result<(task::Id, JobEnd), JoinError>,
    ) -> Option<(ClaimId, JobEnd)> {
        let (task, end) = joined.unwrap_or_else(|error| {
            (error.id(), if error.is_cancelled() { JobEnd::Dropped } else { JobEnd::Unknown })
        });
        Some((self.tasks.remove(&task)?.0, end))
    }

    fn receive(&mut self, store: usize, event: Event) {
        match event {
            Event::Arrival(arrivals) => {
                self.shared.machine().jobs_may_have_arrived(store);
                self.await_arrival(store, arrivals);
            }
            Event::Answer(answer) => self.shared.machine().receive(store, *answer, Instant::now()),
        }
    }

    fn await_arrival(&mut self, store: usize, mut arrivals: watch::Receiver<()>) {
        self.events.spawn(async move {
            // The queue keeps the sender alive.
            let _ = arrivals.changed().await;
            (store, Event::Arrival(arrivals))
        });
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.shared.machine().abandon();
        self.shared.wake_keeper.send_replace(());
        self.shared.recorded.notify_all();
    }
}
