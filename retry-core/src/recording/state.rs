//! The state of one recording. It is the thread's current one for the length of a call or of a poll.

use core::any::Any;
use core::cell::RefCell;
use core::future::poll_fn;
use core::pin::pin;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use std::boxed::Box;
use std::collections::BTreeMap;
use std::format;
use std::string::{String, ToString};
use std::sync::Arc;
use std::vec::Vec;

use super::disturbance::{Plan, Running};
use super::faults::Faults;
use super::log::Log;

std::thread_local! {
    static CURRENT: RefCell<Option<Box<State>>> = const { RefCell::new(None) };
}

pub(crate) type GuardCopies = BTreeMap<u32, Arc<dyn Any + Send + Sync>>;

pub(crate) struct State {
    /// Never zero.
    pub(crate) id: u32,
    /// The attempts of each `fail` are counted down.
    pub(crate) faults: Faults,
    pub(crate) log: Log,
    pub(crate) draws: u64,
    pub(crate) guard_copies: GuardCopies,
    pub(crate) plan: Plan,
    /// The attempt that has just ended, until its driver asks for it.
    pub(crate) ended: Option<Running>,
    /// The attempt that has just returned `Pending` must time out now.
    pub(crate) is_cutting: bool,
    /// That attempt must start its hedge now.
    pub(crate) is_hedging: bool,
    /// The message of a panic about a mistake in the test. It is raised again at the end, in case
    /// `catch_panics` caught it.
    pub(crate) misuse: Option<String>,
}

/// Owns a recording's state. While the recording runs, its state is in `CURRENT`, and this holds
/// the state of the enclosing recording, if any.
pub(crate) struct Recording(Option<Box<State>>);

impl Recording {
    pub(crate) fn new(faults: Faults) -> Self {
        Self::with_plan(faults, Plan::Nothing)
    }

    pub(crate) fn with_plan(faults: Faults, plan: Plan) -> Self {
        static LAST_ID: AtomicU32 = AtomicU32::new(0);
        Self(Some(Box::new(State {
            id: LAST_ID.fetch_add(1, Relaxed) + 1,
            faults,
            log: Log::default(),
            draws: 0,
            guard_copies: GuardCopies::new(),
            plan,
            ended: None,
            is_cutting: false,
            is_hedging: false,
            misuse: None,
        })))
    }

    pub(crate) fn run<T>(&mut self, run: impl FnOnce() -> T) -> T {
        // A guard, so that a panic ends the recording too.
        struct Restore<'a>(&'a mut Recording);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.0 = CURRENT.replace(self.0.0.take());
            }
        }
        self.0 = CURRENT.replace(self.0.take());
        let _restore = Restore(self);
        run()
    }

    pub(crate) async fn run_async<F: IntoFuture>(&mut self, future: F) -> F::Output {
        let mut future = pin!(future.into_future());
        poll_fn(|cx| self.run(|| future.as_mut().poll(cx))).await
    }

    pub(crate) fn into_state(self) -> State {
        *self.0.expect("the state is back once its call has ended")
    }

    #[track_caller]
    pub(crate) fn into_checked_log(self) -> Log {
        let state = self.into_state();
        state.check();
        state.log
    }
}

impl State {
    /// Panics if `Faults` was misused, or names a function that made no attempt.
    #[track_caller]
    pub(crate) fn check(&self) {
        if let Some(misuse) = &self.misuse {
            panic!("{misuse}");
        }
        let Faults { failures, skipped, included, .. } = &self.faults;
        let mut names = failures.iter().map(|it| &it.name).chain(skipped).chain(included);
        if let Some(name) = names.find(|name| self.log.attempts(name) == 0) {
            let seen: Vec<String> = self.log.counts.keys().map(|it| format!("`{it}`")).collect();
            let seen = if seen.is_empty() { "none".to_string() } else { seen.join(", ") };
            panic!(
                "no retried call named `{name}` was made on this thread or task; those made: {seen}"
            );
        }
    }
}

/// `None` if this thread is not being recorded. `read` must run none of the user's code.
pub(crate) fn with_current<T>(read: impl FnOnce(&mut State) -> T) -> Option<T> {
    // A retry may run in a destructor, after the thread's locals are gone.
    CURRENT.try_with(|state| state.borrow_mut().as_deref_mut().map(read)).ok().flatten()
}

/// Logs `wait` and returns true, if this thread is being recorded.
pub(crate) fn skip(wait: Duration) -> bool {
    with_current(|State { log, .. }| {
        log.waits.push(wait);
        log.total_wait = log.total_wait.saturating_add(wait);
    })
    .is_some()
}

pub(crate) fn next_draw() -> Option<u64> {
    with_current(|state| {
        state.draws += 1;
        state.draws
    })
}

/// Whether the attempt that has just returned `Pending` must time out now. `Limited` calls this.
pub(crate) fn take_cut() -> bool {
    with_current(|state| core::mem::take(&mut state.is_cutting)).unwrap_or(false)
}

/// Whether the attempt that has just returned `Pending` must start its hedge now.
pub(crate) fn take_hedge() -> bool {
    with_current(|state| core::mem::take(&mut state.is_hedging)).unwrap_or(false)
}

/// How much time a recording has skipped so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Skipped {
    /// The recording's id, or zero outside a recording.
    recording: u32,
    time: Duration,
}

impl Skipped {
    pub(crate) fn now() -> Self {
        with_current(|state| Self { recording: state.id, time: state.log.total_wait })
            .unwrap_or_default()
    }

    /// The time skipped since `earlier`. Time that a different recording skipped is ignored, so it
    /// has no effect once that recording has ended.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        if self.recording == earlier.recording {
            self.time.saturating_sub(earlier.time)
        } else {
            self.time
        }
    }

    pub(crate) fn is_recording(self) -> bool {
        self.recording != 0
    }
}
