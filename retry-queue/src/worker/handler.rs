//! Runs one claim, and turns its outcome into a settlement through the core's engine.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use retry_core::{Backoff, Jitter, StopReason};
use tracing::{Instrument, Span};

use super::machine::JobEnd;
use super::metrics::TryMetrics;
use super::panic;
use crate::__private::{Contexts, Ending, FollowUp, Judgement, Outcome, Try};
use crate::failure::RESULT_DROPPED;
use crate::progress::JobProgress;
use crate::store::jobs::{Decoder, When};
use crate::store::leases::{Claim, Limits, Purpose};
use crate::store::worker::settlement::Settlement;
use crate::{Failure, Job, JobHandle, JobInfo, Postponement, Queue, State, job_arguments, time};

const LAPSED: &str = "the lease lapsed: the worker died, stalled or lost the database";

const TOO_LATE: &str = "the deadline passed before it could start";

const POSTPONEMENT_BACKOFF: Backoff =
    Backoff::exp(Duration::from_secs(1)).max(Duration::from_secs(60)).jitter(Jitter::Equal);

/// A registered kind.
pub(super) struct Handler {
    pub(super) name: &'static str,
    pub(super) blocking: bool,
    pub(super) limits: Limits,
    secrets: &'static [&'static str],
    pub(super) decoder: Decoder,
    on_dead: fn(&Try<'_>, &Contexts) -> Option<FollowUp>,
    pub(super) missing_context: fn(&Contexts) -> Option<&'static str>,
    call: for<'a> fn(&'a mut Try<'_>, &'a Contexts) -> BoxFuture<'a, Ending>,
}

impl Handler {
    pub(super) fn of<J: Job>() -> Self {
        Self {
            name: J::NAME,
            blocking: J::__BLOCKING,
            limits: Limits {
                interval: J::__INTERVAL.map(time::span),
                key_interval: J::__KEY_INTERVAL.map(time::span),
                concurrency: J::__CONCURRENCY,
            },
            secrets: J::__SECRETS,
            decoder: job_arguments::decodes::<J>,
            on_dead: J::__on_dead,
            missing_context: J::__missing_context,
            call: decode_and_run::<J>,
        }
    }
}

fn decode_and_run<'a, J: Job>(
    this: &'a mut Try<'_>,
    contexts: &'a Contexts,
) -> BoxFuture<'a, Ending> {
    Box::pin(async move {
        match job_arguments::decode::<J>(&this.claim.args) {
            Ok(job) => job.__run(this, contexts).await,
            Err(error) => this.leave(J::__DEADLINE, &error),
        }
    })
}

pub(super) type MakeSpan = Box<dyn Fn(JobInfo<'_>) -> Span + Send + Sync>;

/// What every job of one worker shares.
pub(super) struct Handlers {
    pub(super) worker: String,
    /// In the order of the claimant's kinds.
    pub(super) kinds: Vec<Handler>,
    pub(super) contexts: Contexts,
    pub(super) make_span: Option<MakeSpan>,
}

impl Handlers {
    pub(super) fn run(
        self: Arc<Self>,
        claim: Arc<Claim>,
        queue: Queue,
    ) -> impl Future<Output = JobEnd> {
        let span = claim.span.get_or_init(|| self.span(&claim)).clone();
        async move {
            let handler = &self.kinds[claim.kind];
            let metrics = TryMetrics::start(handler.name, &claim);
            let mut this = Try::new(&claim, &queue, handler.secrets);
            let call = (handler.call)(&mut this, &self.contexts);
            let outcome = match AssertUnwindSafe(call).catch_unwind().await {
                Ok(Ending(outcome)) => outcome,
                Err(panic) => Outcome::unjudged(panic::report(&*panic, &this)),
            };
            let end = self.settle(this, outcome, queue.max_json_bytes());
            metrics.end(&end);
            end
        }
        .instrument(span)
    }

    /// The user's hook runs on the worker's loop, which its panic must not end.
    fn span(&self, claim: &Claim) -> Span {
        let made = self.make_span.as_ref().and_then(|make| {
            std::panic::catch_unwind(AssertUnwindSafe(|| make(JobInfo(claim)))).ok()
        });
        let kind = self.kinds[claim.kind].name;
        made.unwrap_or_else(|| {
            tracing::info_span!("job", kind, id = claim.id.0, attempt = claim.tries)
        })
    }

    fn settle(&self, mut this: Try<'_>, outcome: Outcome, max_result_bytes: usize) -> JobEnd {
        let log = this.handle.as_ref().map(JobHandle::take_log).unwrap_or_default();
        let follow_ups = this.handle.as_ref().map(JobHandle::take_follow_ups).unwrap_or_default();
        let (judgement, mut report, key_hold) = match outcome {
            Outcome::Succeeded(result) => {
                let result =
                    result.and_then(|json| json.check_size(max_result_bytes).map(|()| json));
                return JobEnd::Settled(Settlement {
                    follow_ups,
                    ..self.succeed(this.claim.clone(), result, log)
                });
            }
            Outcome::Failed { .. }
                if this.handle.as_ref().is_some_and(JobHandle::was_told_to_stop) =>
            {
                return JobEnd::Dropped;
            }
            Outcome::Failed { judgement, report, key_hold } => (judgement, report, key_hold),
            Outcome::Lapsed => (None, Box::new(Failure::new(LAPSED)), None),
            Outcome::TooLate => return JobEnd::Settled(self.die_unstarted(&this)),
        };
        self.set_attempt_and_worker(&mut report, this.claim);
        report.log = log;
        // An error of class `Cancelled` may be the first sign that the worker is shutting down.
        let was_cancelled = report.classes.iter().any(|class| class == "cancelled");
        let settled = |end: Settlement| JobEnd::Settled(Settlement { key_hold, ..end });
        let end =
            |end: Settlement| if was_cancelled { JobEnd::Cancelled(end) } else { settled(end) };
        let reason = match judgement.unwrap_or_else(|| this.judge_without_error()) {
            Judgement::Retry(wait) => return end(retry(&this, wait, report)),
            Judgement::Postpone(Some(wait)) => {
                return settled(postpone(&this, wait, *report));
            }
            Judgement::Postpone(None) => {
                let earlier =
                    this.claim.progress.as_ref().map_or(0, |progress| progress.postponements);
                let wait = POSTPONEMENT_BACKOFF.delays().nth(earlier as usize).unwrap_or_default();
                if this.attempt().remaining().is_none_or(|left| wait <= left) {
                    return settled(postpone(&this, wait, *report));
                }
                StopReason::Deadline
            }
            Judgement::Stop(reason) => reason,
        };
        if !was_cancelled {
            tracing::error!(error = ?report.error, causes = ?report.causes, %reason, "job is dead");
        }
        end(Settlement { failure: Some(report), ..self.die(&this, reason) })
    }

    fn succeed(
        &self,
        claim: Arc<Claim>,
        result: Result<crate::Json, crate::Error>,
        log: Vec<String>,
    ) -> Settlement {
        let progress =
            (!log.is_empty()).then(|| Box::new(JobProgress { log, ..JobProgress::default() }));
        let end = Settlement { progress, ..Settlement::new(claim, State::Succeeded) };
        match result {
            Ok(json) => Settlement { result: json.into_stored(), ..end },
            // The work is done, so it must not be repeated.
            Err(error) => {
                let mut note = Failure::new(&format!("{RESULT_DROPPED}: {error}"));
                tracing::warn!(error = ?note.error, "job's result dropped");
                self.set_attempt_and_worker(&mut note, &end.claim);
                Settlement { failure: Some(Box::new(note)), ..end }
            }
        }
    }

    fn die(&self, this: &Try<'_>, reason: StopReason) -> Settlement {
        let (claim, mut reason) = (this.claim, reason.to_string());
        let hook = AssertUnwindSafe(|| (self.kinds[claim.kind].on_dead)(this, &self.contexts));
        let built = match (!claim.reports_a_death).then(|| std::panic::catch_unwind(hook)) {
            None | Some(Ok(None)) => Ok(None),
            Some(Ok(Some(FollowUp(job)))) => {
                job.map(Some).map_err(|error| Failure::new(&error.to_string()))
            }
            Some(Err(panic)) => Err(panic::report(&*panic, this)),
        };
        let mut on_dead = built.unwrap_or_else(|Failure { error, .. }| {
            tracing::error!(?error, "job's `on_dead` could not be built");
            reason = format!("{reason}; its `on_dead` job could not be built: {error}");
            None
        });
        if let Some(job) = &mut on_dead {
            job.on_death_of = Some(claim.id);
        }
        let progress = JobProgress {
            death_reason: Some(reason),
            postponement: postponement(claim),
            ..JobProgress::default()
        };
        Settlement {
            progress: Some(progress.into()),
            on_dead,
            ..Settlement::new(claim.clone(), State::Dead)
        }
    }

    /// Ends a job whose deadline passed while it waited. A failure is recorded only if the job has
    /// had no try, so that an earlier error stays the latest one.
    fn die_unstarted(&self, this: &Try<'_>) -> Settlement {
        let (claim, mut note) = (this.claim, Box::new(Failure::new(TOO_LATE)));
        tracing::error!(error = TOO_LATE, reason = %StopReason::Deadline, "job is dead");
        self.set_attempt_and_worker(&mut note, claim);
        let tries = claim.tries.saturating_sub(1);
        Settlement {
            tries,
            failure: (tries == 0).then_some(note),
            ..self.die(this, StopReason::Deadline)
        }
    }

    fn set_attempt_and_worker(&self, failure: &mut Failure, claim: &Claim) {
        failure.attempt = claim.tries;
        failure.worker.clone_from(match &claim.purpose {
            Purpose::RecordLapse(worker) => worker,
            Purpose::Run | Purpose::HandBack => &self.worker,
        });
    }
}

fn postponement(claim: &Claim) -> Option<Box<Postponement>> {
    claim.progress.as_ref()?.postponement.clone()
}

fn retry(this: &Try<'_>, wait: Duration, report: Box<Failure>) -> Settlement {
    let (claim, progress, next_is_last) =
        (this.claim, this.call.progress(), this.call.is_last(&this.rules));
    let earlier_lapses = claim.progress.as_ref().map_or(0, |progress| progress.lapses);
    let lapses = if claim.purpose == Purpose::Run { 0 } else { earlier_lapses.saturating_add(1) };
    // A single lapse is more likely the host's fault than the job's, so retry at once.
    let wait = if lapses == 1 { Duration::ZERO } else { wait };
    tracing::warn!(error = ?report.error, causes = ?report.causes, ?wait, "job failed and will be retried");
    Settlement {
        due: When::After(wait),
        progress: Some(Box::new(JobProgress {
            limit: progress.changed_limit,
            previous_wait_ns: progress.previous_wait,
            lapses,
            // Run a suspect job alone, so that if it kills its process no other job is charged a
            // try, and no other job's crash is blamed on it.
            alone: lapses >= 2 || (lapses == 1 && next_is_last),
            uncounted: progress.uncounted,
            first_due: this.first_due(),
            postponement: postponement(claim),
            ..JobProgress::default()
        })),
        failure: Some(report),
        // This is 0 after `Decision::Reset`.
        tries: progress.failures,
        ..Settlement::new(claim.clone(), State::waiting_after(progress.failures))
    }
}

fn postpone(
    this: &Try<'_>,
    wait: Duration,
    Failure { error, causes, log, .. }: Failure,
) -> Settlement {
    if this.has_begun {
        tracing::info!(reason = ?error, ?wait, "job is postponed");
    } else {
        tracing::warn!(reason = ?error, ?wait, "job is left for another worker");
    }
    let mut end =
        Settlement { due: When::After(wait), ..Settlement::hand_back(this.claim.clone()) };
    let progress = end.progress.get_or_insert_default();
    let count = progress.postponement.as_ref().map_or(0, |earlier| earlier.count).saturating_add(1);
    let at = time::to_system(this.claim.batch.claimed_at);
    **progress = JobProgress {
        limit: progress.limit,
        previous_wait_ns: progress.previous_wait_ns,
        postponements: progress.postponements.saturating_add(1),
        uncounted: progress.uncounted.saturating_add(this.has_begun.into()),
        undecodable: !this.has_begun,
        undecodable_since: (!this.has_begun).then(|| {
            let since = this.claim.progress.as_ref().and_then(|it| it.undecodable_since);
            since.unwrap_or(this.claim.batch.claimed_at)
        }),
        first_due: this.first_due(),
        postponement: Some(Box::new(Postponement { count, at, reason: error, causes })),
        log,
        ..JobProgress::default()
    };
    end
}
