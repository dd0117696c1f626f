//! Gives each sync job a thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use super::machine::{ClaimId, JobEnd};
use super::shared::Shared;

/// The most sync jobs on tokio's blocking pool: half of its default size. The rest is left for DNS
/// look-ups and file I/O, and further jobs get threads of their own.
const MAX_ON_RUNTIME: usize = 256;

static ON_RUNTIME: AtomicUsize = AtomicUsize::new(0);

/// Tells the machine how the job ended, even if it panics or never starts.
struct ReportOnDrop {
    shared: Arc<Shared>,
    id: ClaimId,
    end: JobEnd,
    max_wait: Duration,
}

impl Drop for ReportOnDrop {
    fn drop(&mut self) {
        let end = std::mem::replace(&mut self.end, JobEnd::Unknown);
        // A job that never started may be dropped on the loop's own thread, which must not block.
        let max_wait = if matches!(end, JobEnd::Dropped) { Duration::ZERO } else { self.max_wait };
        self.shared.sync_job_ended(self.id, end, max_wait);
    }
}

struct ThreadSlot;

impl Drop for ThreadSlot {
    fn drop(&mut self) {
        ON_RUNTIME.fetch_sub(1, Relaxed);
    }
}

/// Returns a handle that stops the job if it is still waiting for its thread.
pub(super) fn spawn(
    shared: Arc<Shared>,
    id: ClaimId,
    max_wait: Duration,
    job: impl FnOnce() -> JobEnd + Send + 'static,
) -> Option<AbortHandle> {
    let report = ReportOnDrop { shared, id, end: JobEnd::Dropped, max_wait };
    let run = move || {
        let mut report = report;
        report.end = JobEnd::Unknown;
        report.end = job();
    };
    if ON_RUNTIME.fetch_update(Relaxed, Relaxed, |n| (n < MAX_ON_RUNTIME).then_some(n + 1)).is_ok()
    {
        let slot = ThreadSlot;
        return Some(tokio::task::spawn_blocking(move || (run(), drop(slot))).abort_handle());
    }
    let runtime = Handle::current();
    let spawned = std::thread::Builder::new().name("retry-job".to_owned()).spawn(move || {
        let _inside = runtime.enter();
        run();
    });
    if let Err(error) = spawned {
        tracing::error!(id = id.id.0, %error, "cannot start a thread for a sync job; it is handed back");
    }
    None
}
