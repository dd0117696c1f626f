//! The methods of `Faults` that run a test's code.

use super::explore::{Exploration, Explored};
use crate::panics::with_std::{catch, catching};
use crate::recording::faults::Faults;
use crate::recording::log::Log;
use crate::recording::state::Recording;

impl Faults {
    /// As [`record`](super::record), with these faults.
    ///
    /// # Panics
    /// If a name is never reached, or an error does not fit its function.
    #[track_caller]
    pub fn record<T>(&self, call: impl FnOnce() -> T) -> (T, Log) {
        let mut recording = Recording::new(self.clone());
        let value = recording.run(call);
        (value, recording.into_checked_log())
    }

    /// As [`record_async`](super::record_async), with these faults.
    ///
    /// # Panics
    /// If a name is never reached, or an error does not fit its function.
    pub fn record_async<F: IntoFuture>(
        &self,
        future: F,
    ) -> impl Future<Output = (F::Output, Log)> + use<F> {
        let mut recording = Recording::new(self.clone());
        async move {
            let value = recording.run_async(future).await;
            (value, recording.into_checked_log())
        }
    }

    /// As [`explore`](super::explore), with these faults in every run.
    ///
    /// # Panics
    /// As [`explore`](super::explore) and [`record`](Self::record) do.
    #[track_caller]
    pub fn explore(&self, mut scenario: impl FnMut()) -> Explored {
        let mut exploration = Exploration::new(self);
        while let Some(mut recording) = exploration.next_run() {
            let ran = catch(|| recording.run(&mut scenario));
            exploration.judge(recording, ran);
        }
        exploration.into_explored()
    }

    /// As [`explore_async`](super::explore_async), with these faults in every run.
    ///
    /// # Panics
    /// As [`explore`](super::explore) and [`record`](Self::record) do.
    pub async fn explore_async(&self, mut scenario: impl AsyncFnMut()) -> Explored {
        let mut exploration = Exploration::new(self);
        while let Some(mut recording) = exploration.next_run() {
            let ran = catching(recording.run_async(async { scenario().await })).await;
            exploration.judge(recording, ran);
        }
        exploration.into_explored()
    }
}
