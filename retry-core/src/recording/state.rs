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
    /// The attempt that has just been pending is to be cut.
    pub(crate) is_cutting: bool,
    /// It is to get its hedge.
    pub(crate) is_hedging: bool,
    /// A panic for the test's own mistake, to repeat in case `catch_panics` has swallowed it.
    pub(crate) misuse: Option<String>,
}

/// Empty while it is the current one, when it holds the recording around it, if any.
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
    /// Panics if the test did not do what it says.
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

/// Whether the attempt that has just been pending is to be cut. Its time limit asks.
pub(crate) fn take_cut() -> bool {
    with_current(|state| core::mem::take(&mut state.is_cutting)).unwrap_or(false)
}

/// Whether the attempt that has just been pending is to get its hedge now.
pub(crate) fn take_hedge() -> bool {
    with_current(|state| core::mem::take(&mut state.is_hedging)).unwrap_or(false)
}

/// How much time a recording has skipped so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Skipped {
    /// Zero outside of one.
    recording: u32,
    time: Duration,
}

impl Skipped {
    pub(crate) fn now() -> Self {
        with_current(|state| Self { recording: state.id, time: state.log.total_wait })
            .unwrap_or_default()
    }

    /// What another recording skipped does not count, so it cannot outlast that recording.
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
