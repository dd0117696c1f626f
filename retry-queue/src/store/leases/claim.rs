//! A worker's claim on a job.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Token;
use crate::JobId;
use crate::error::Result;
use crate::progress::JobProgress;
use crate::store::Transaction;
use crate::store::jobs::{Decoders, Entry, Meta, OrderRow};
use crate::store::sql::{Value, row, statements};
use crate::time::Micros;

statements!(BODIES);

/// The worker that asks for claims, as the store sees it.
#[derive(Debug)]
pub(crate) struct Claimant {
    pub(crate) worker: String,
    pub(crate) kinds: Vec<&'static str>,
    /// The limits of each kind, in the order of `kinds`.
    pub(crate) limits: Vec<Limits>,
    pub(crate) decoders: Decoders<'static>,
    pub(crate) lease: Duration,
}

/// The rate limits and concurrency limit that a worker's code declares for a kind.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    /// The least time between two starts.
    pub(crate) interval: Option<Micros>,
    /// The least time between two starts of jobs that have the same key.
    pub(crate) key_interval: Option<Micros>,
    pub(crate) concurrency: Option<u32>,
}

/// What the claims of one lease share.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) token: Token,
    /// By the store's clock.
    pub(crate) claimed_at: Micros,
    /// The worker that starts the jobs. `None` if they are claimed only to record how an earlier
    /// try ended.
    pub(crate) worker: Option<String>,
}

impl Batch {
    pub(in crate::store) fn started_at(&self) -> Option<Micros> {
        self.worker.as_ref().map(|_| self.claimed_at)
    }
}

/// The right to run a job once and to record how that went.
#[derive(Debug)]
pub(crate) struct Claim {
    pub(crate) id: JobId,
    /// The version of the job's row when it was claimed. A write that names an outdated version is
    /// refused.
    pub(crate) version: i64,
    pub(crate) batch: Arc<Batch>,
    /// The position of its kind in [`Claimant::kinds`].
    pub(crate) kind: usize,
    /// The job's entry from when it last waited.
    pub(crate) entry: Entry,
    pub(crate) order_row: Option<Box<OrderRow>>,
    pub(crate) meta: Meta,
    /// The tracing span of the try, once that has started.
    pub(crate) span: OnceLock<tracing::Span>,
    /// The number of tries, including this one.
    pub(crate) tries: u32,
    pub(crate) absorbed_at: Option<Micros>,
    pub(crate) progress: Option<Box<JobProgress>>,
    pub(crate) failures: Option<String>,
    pub(crate) args: String,
    pub(crate) checkpoint: Option<String>,
    /// Another job's `on_dead` pushed it.
    pub(crate) reports_a_death: bool,
    pub(crate) purpose: Purpose,
    /// Set when an async job would be dropped, so that a sync job can find out that it should stop.
    pub(crate) should_stop: AtomicBool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Run,
    /// The lease of the named worker lapsed, which is to be recorded as a failure.
    RecordLapse(String),
    /// Return the job to its line without counting a try: it was never started, or its try has been
    /// refunded.
    HandBack,
}

row! {
    /// What a claim needs of a job's row.
    pub(in crate::store) struct Body {
        id: JobId,
        version: i64,
        tries: u32,
        is_cancelling: bool,
        absorbed_at: Option<Micros>,
        on_death_of: Option<JobId>,
        progress: Option<String>,
        args: String,
        checkpoint: Option<String>,
        failures: Option<String>,
        order_position: Option<i64>,
        meta: Option<String>,
    }
}

/// Reads the rows of these jobs, leaving out those that have finished or been deleted.
pub(in crate::store) async fn bodies<T: Transaction>(
    tx: &mut T,
    ids: Vec<JobId>,
) -> Result<HashMap<JobId, Body>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let bodies: Vec<Body> = tx.query(BODIES, &[Value::ids(ids)]).await?;
    Ok(bodies.into_iter().map(|body| (body.id, body)).collect())
}

impl Claim {
    pub(in crate::store) fn new(
        entry: Entry,
        kind: usize,
        body: Body,
        batch: Arc<Batch>,
        purpose: Purpose,
    ) -> Self {
        Self {
            id: body.id,
            version: body.version,
            batch,
            kind,
            order_row: OrderRow::of(&entry, body.order_position).map(Box::new),
            meta: body.meta.and_then(|meta| serde_json::from_str(&meta).ok()).unwrap_or_default(),
            span: OnceLock::new(),
            entry,
            tries: body.tries.saturating_add(1),
            absorbed_at: body.absorbed_at,
            progress: JobProgress::from_stored(body.progress),
            failures: body.failures,
            args: body.args,
            checkpoint: body.checkpoint,
            reports_a_death: body.on_death_of.is_some(),
            // A job that is being cancelled is not run. Handing it back records it as cancelled.
            purpose: if body.is_cancelling && purpose == Purpose::Run {
                Purpose::HandBack
            } else {
                purpose
            },
            should_stop: AtomicBool::new(false),
        }
    }

    /// Runs `send` in the try's span, to log an event about the job from outside its try.
    pub(crate) fn in_span(&self, send: impl FnOnce()) {
        let _entered = self.span.get().map(tracing::Span::enter);
        send();
    }

    pub(crate) fn runs_alone(&self) -> bool {
        self.purpose == Purpose::Run && self.entry.alone
    }
}
