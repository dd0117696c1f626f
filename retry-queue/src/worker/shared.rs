//! The machine, as the loop, the keeper and the threads of sync jobs share it.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use super::machine::{ClaimId, JobEnd, Machine};

pub(super) struct Shared {
    machine: Mutex<Machine>,
    pub(super) wake_loop: Notify,
    pub(super) wake_keeper: watch::Sender<()>,
    /// Signalled whenever an outcome may have reached the disk.
    pub(super) recorded: Condvar,
}

impl Shared {
    pub(super) fn new(machine: Machine) -> Self {
        let (wake_loop, recorded) = Default::default();
        Self { machine: machine.into(), wake_loop, wake_keeper: watch::Sender::new(()), recorded }
    }

    /// No job's code runs under this lock.
    pub(super) fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If the worker is shutting down, this waits up to `max_wait` for the outcome to be recorded.
    /// Dropping a runtime waits for this thread, and the process may exit right after that.
    pub(super) fn sync_job_ended(&self, id: ClaimId, end: JobEnd, max_wait: Duration) {
        let mut machine = self.machine();
        machine.job_ended(id, end, Instant::now());
        self.wake_loop.notify_one();
        if machine.is_left_to_keeper(id) {
            self.wake_keeper.send_replace(());
            drop(
                self.recorded
                    .wait_timeout_while(machine, max_wait, |machine| machine.is_left_to_keeper(id)),
            );
        }
    }
}
