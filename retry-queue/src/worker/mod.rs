//! Runs jobs. This file is the builder. `machine` decides, and `dispatch` and `keeper` act.

mod blocking;
mod dispatch;
mod handler;
mod keeper;
mod machine;
mod metrics;
mod panic;
mod request;
mod shared;
#[cfg(all(test, feature = "sqlite"))]
mod simulation;

use std::fmt;
use std::time::{Duration, Instant};

use self::dispatch::Dispatcher;
use self::handler::{Handler, Handlers, MakeSpan};
use self::machine::{Machine, Until};
use crate::__private::Contexts;
use crate::error::{Error, ErrorKind, Result};
use crate::store::jobs::{NewJob, When};
use crate::store::leases::{Claimant, DEFAULT_LEASE, random_token};
use crate::store::schedules::schedule::Schedule;
use crate::{IntoPush, Job, JobInfo, Queue};

const MIN_LEASE: Duration = Duration::from_millis(100);
/// Longer durations are clamped to this, so that adding one to an `Instant` cannot overflow.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

/// Claims jobs from one or more queues and runs them.
///
/// Any number of workers, in any number of processes, can serve one queue. A worker claims only
/// the kinds that were registered with it, and a failing database never ends it.
///
/// ```no_run
/// use retry_queue::{Queue, Worker, job};
///
/// struct Settings {
///     root: std::path::PathBuf,
/// }
///
/// #[job]
/// fn remove(file: String, #[context] settings: &Settings) -> std::io::Result<()> {
///     std::fs::remove_file(settings.root.join(file))
/// }
///
/// # async fn example() -> Result<(), retry_queue::Error> {
/// let queue = Queue::open("jobs.db").await?;
/// Worker::new(&queue)
///     .register::<RemoveJob>()
///     .context(Settings { root: "uploads".into() })
///     .concurrency(8)
///     .run_until(tokio::signal::ctrl_c())
///     .await
/// # }
/// ```
#[must_use = "a worker does nothing until `run_until` or `drain` is awaited"]
pub struct Worker {
    queues: Vec<Queue>,
    handlers: Vec<Handler>,
    contexts: Contexts,
    make_span: Option<MakeSpan>,
    settings: Settings,
    schedules: Vec<Result<Schedule, String>>,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    concurrency: usize,
    lease: Duration,
    grace: Duration,
    retention: Duration,
    retry_share: f64,
    rotate_after: usize,
}

impl Settings {
    const DEFAULT: Self = Self {
        concurrency: 16,
        lease: DEFAULT_LEASE,
        grace: Duration::from_secs(10),
        retention: Duration::from_secs(7 * 86_400),
        retry_share: 0.1,
        rotate_after: 1000,
    };
}

impl Worker {
    /// A worker for this queue that knows no kinds yet.
    pub fn new(queue: &Queue) -> Self {
        let settings = Settings::DEFAULT;
        let contexts = Contexts::default();
        Self {
            queues: vec![queue.clone()],
            handlers: Vec::new(),
            contexts,
            make_span: None,
            settings,
            schedules: Vec::new(),
        }
    }

    /// Runs jobs of this kind.
    pub fn register<J: Job>(mut self) -> Self {
        self.handlers.push(Handler::of::<J>());
        self
    }

    /// Lends this value to each `#[context]` argument of type `&T`, in place of any earlier `T`.
    pub fn context<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.contexts.insert(value);
        self
    }

    /// Pushes `job` once in each `period`, at its multiples since 1970, however many workers do the same.
    ///
    /// A schedule is identified by its period and the job's kind and arguments, and starts at its
    /// next tick. Ticks that were missed while no worker ran make one job. A tick is skipped, with
    /// a warning, while the previous tick's job is unfinished. The job goes to this worker's first
    /// queue, and runs on any worker that has registered it.
    pub fn every(self, period: Duration, job: impl IntoPush) -> Self {
        self.schedule(job, |job| Schedule::every(period, job))
    }

    /// As [`every`](Self::every), at the times of a cron line in a time zone such as `"Europe/Berlin"`.
    ///
    /// If daylight saving skips the time, the schedule ticks when the gap ends. If it repeats the
    /// time, the schedule ticks once. A line whose minute or hour starts with `*` keeps ticking in
    /// real time through either change.
    pub fn cron(self, line: &str, zone: &str, job: impl IntoPush) -> Self {
        self.schedule(job, |job| Schedule::cron(line, zone, job))
    }

    fn schedule<J: Job>(
        mut self,
        job: impl IntoPush<Job = J>,
        make: impl FnOnce(NewJob) -> Result<Schedule, String>,
    ) -> Self {
        let job = self.queues[0].encode(job).map_err(|error| error.to_string());
        let schedule = job.and_then(|job| match job.due {
            When::After(_) => make(job),
            _ => Err("its ticks say when it is due, so remove `at`".to_owned()),
        });
        self.schedules.push(
            schedule
                .map_err(|problem| format!("the schedule of `{}` is invalid: {problem}", J::NAME)),
        );
        self
    }

    /// Makes the span in which each try runs, and in which the queue's events about it are sent. The default
    /// is `job`, at level `INFO`, with the fields `kind`, `id` and `attempt`.
    ///
    /// ```
    /// # fn example(worker: retry_queue::Worker) -> retry_queue::Worker {
    /// worker.span(|job| {
    ///     let trace = job.meta().get("traceparent").map(String::as_str);
    ///     tracing::info_span!("job", kind = job.kind(), id = %job.id(), trace)
    /// })
    /// # }
    /// ```
    pub fn span(
        mut self,
        make: impl Fn(JobInfo<'_>) -> tracing::Span + Send + Sync + 'static,
    ) -> Self {
        self.make_span = Some(Box::new(make));
        self
    }

    /// Records the file and line of a job's panic. This installs a panic hook for the process,
    /// which then calls the previous hook.
    pub fn panic_hook(self) -> Self {
        panic::install_hook();
        self
    }

    /// Serves this queue too. The worker stays with one queue until nothing in it is due or
    /// [`rotate_after`](Self::rotate_after) claims have passed. A job's retries stay in its queue.
    pub fn queue(mut self, queue: &Queue) -> Self {
        self.queues.push(queue.clone());
        self
    }

    /// How many claims one queue gets before the next has its turn. 1,000 by default.
    pub fn rotate_after(mut self, claims: usize) -> Self {
        self.settings.rotate_after = claims;
        self
    }

    /// How many jobs run at once. 16 by default. The worker holds no jobs beyond these.
    pub fn concurrency(mut self, jobs: usize) -> Self {
        self.settings.concurrency = jobs;
        self
    }

    /// How long this worker may go without renewing its leases before others take over its jobs. 15
    /// s by default, and at least 100 ms.
    ///
    /// A thread of the worker's own renews the lease while a job runs, so it does not limit the job's
    /// length. After a crash, jobs run again within one and a half leases. A worker that is cut off
    /// from its server drops its async jobs before their leases end, and they lose no try.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease.min(LONGEST);
        self
    }

    /// How long [`run_until`](Self::run_until) lets running jobs finish. 10 s by default.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace.min(LONGEST);
        self
    }

    /// How long succeeded jobs of this worker's kinds are kept. 7 days by default;
    /// `Duration::MAX` keeps them for ever. Dead and cancelled jobs stay until they are purged.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.settings.retention = retention;
        self
    }

    /// The share of claims, from 0 to 1, that retries get while fresh jobs are due too. 0.1 by
    /// default. 0.1 by default. When only retries or only fresh jobs are due, they get all the
    /// claims.
    pub fn retry_share(mut self, share: f64) -> Self {
        self.settings.retry_share = share;
        self
    }

    /// Runs jobs until `shutdown` completes.
    ///
    /// It then stops claiming, waits up to the [`grace`](Self::grace) period, and hands unfinished
    /// jobs back without charging them a try. Async jobs are dropped. A sync job cannot be
    /// stopped: it keeps its lease while the process lives, and its outcome is recorded when it ends.
    /// If it has a key, the worker waits for it. A store that does not answer is waited for up to one
    /// lease.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidWorker`], before any job is claimed, if no kind is registered, two have
    /// one name, a context is missing, or a setting or a schedule is invalid.
    pub async fn run_until(self, shutdown: impl Future) -> Result<(), Error> {
        self.dispatcher(Until::Shutdown)?.run(shutdown).await;
        Ok(())
    }

    /// Runs jobs until none of this worker's kinds is due or running, here or on another worker.
    /// Retries that are due later stay in the queue. The jobs of a worker that has died are waited for,
    /// and run again. So are those that wait for a `rate` or a `key_rate`, but not those of a paused kind.
    ///
    /// # Errors
    /// Those of [`run_until`](Self::run_until).
    pub async fn drain(self) -> Result<(), Error> {
        self.dispatcher(Until::Drained)?.run(std::future::pending::<()>()).await;
        Ok(())
    }

    fn dispatcher(self, until: Until) -> Result<Dispatcher> {
        if let Some(problem) = self.problem() {
            return Err(Error::new(ErrorKind::InvalidWorker, problem));
        }
        let Self { queues, handlers, contexts, make_span, settings, schedules } = self;
        let mut schedules: Vec<Schedule> = schedules.into_iter().flatten().collect();
        // Sort the schedules the same way on every worker, because a tick locks them in this order.
        schedules
            .sort_by(|one, other| (&one.job.kind, one.hash).cmp(&(&other.job.kind, other.hash)));
        let limits = handlers.iter().map(|handler| handler.limits).collect();
        let worker = format!("{}:{}", gethostname::gethostname().display(), std::process::id());
        let (kinds, blocking) =
            handlers.iter().map(|handler| (handler.name, handler.blocking)).unzip();
        let decoders = handlers.iter().map(|handler| (handler.name, handler.decoder)).collect();
        let claimant =
            Claimant { worker: worker.clone(), kinds, limits, decoders, lease: settings.lease };
        let stores = queues.iter().map(|queue| (queue.name().to_owned(), queue.store().traits()));
        let machine = Machine::new(
            (claimant, blocking),
            stores,
            (settings, until),
            random_token(),
            Instant::now(),
        )
        .with_schedules(schedules);
        Dispatcher::start(
            machine,
            Handlers { worker, kinds: handlers, contexts, make_span },
            queues,
            settings.lease,
        )
    }

    fn problem(&self) -> Option<String> {
        for (position, Handler { name, missing_context, .. }) in self.handlers.iter().enumerate() {
            if self.handlers[..position].iter().any(|earlier| earlier.name == *name) {
                return Some(format!(
                    "two registered jobs are named `{name}`: give one another with \
                     `#[job(name = \"…\")]`"
                ));
            }
            if let Some(context) = missing_context(&self.contexts) {
                return Some(format!(
                    "the job `{name}` needs a `{context}`: pass one to `Worker::context`"
                ));
            }
        }
        let mut names = std::collections::HashSet::new();
        for schedule in &self.schedules {
            match schedule {
                Err(problem) => return Some(problem.clone()),
                Ok(Schedule { job, hash, text, .. }) if !names.insert((&job.kind, hash)) => {
                    return Some(format!(
                        "two schedules of `{}` are `{text}` with the same arguments, arrays in any order",
                        job.kind
                    ));
                }
                Ok(_) => {}
            }
        }
        let Settings { concurrency, lease, retry_share, rotate_after, .. } = self.settings;
        let checks = [
            (
                self.handlers.is_empty() && self.schedules.is_empty(),
                "the worker knows no jobs: call `Worker::register`",
            ),
            (concurrency == 0, "`concurrency` must be at least 1"),
            (rotate_after == 0, "`rotate_after` must be at least 1"),
            (lease < MIN_LEASE, "`lease` must be at least 100 ms"),
            (!(0.0..=1.0).contains(&retry_share), "`retry_share` must be from 0 to 1"),
        ];
        checks.into_iter().find(|(failed, _)| *failed).map(|(_, problem)| problem.to_owned())
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds: Vec<_> = self.handlers.iter().map(|handler| handler.name).collect();
        f.debug_struct("Worker")
            .field("queues", &self.queues)
            .field("kinds", &kinds)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
