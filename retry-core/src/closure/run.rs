//! The `run` methods: how an attempt and a wait are made for each sort of closure.

use core::ops::ControlFlow;
use core::pin::pin;

use super::Retry;
use super::driver::Driver;
use super::hooks::Hooks;
use super::operation::{Awaited, AwaitedWith, Blocking, Start};
use super::timers::{AsyncTimer, BlockingTimer};
use crate::driver::errors::{Aborter, Classifier};
use crate::time::alarm::Limited;
use crate::time::blocking::block_with;
use crate::time::timer::{expire, wait_unless, wait_with};

impl<T, E, F, H, S, C, A, K> Retry<'_, T, E, Blocking<F>, H, S, C, A, K>
where
    F: Start<Output = Result<T, E>>,
    H: Hooks<T, E>,
    S: BlockingTimer,
    K: Future,
{
    /// Calls the closure until it succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    pub fn run(mut self) -> Result<T, E>
    where
        C: Classifier<E>,
        A: Aborter<E>,
    {
        let cancel_on = pin!(self.cancel_on);
        let mut driver = Driver::start(&mut self.options, cancel_on);
        loop {
            let next = match driver.admit() {
                Ok(Some(wait)) => ControlFlow::Continue(wait),
                admitted => {
                    let ran = admitted.map(|_| self.operation.0.start(|| driver.attempt()));
                    driver.settle(ran, ())
                }
            };
            match next {
                ControlFlow::Break(outcome) => return outcome,
                ControlFlow::Continue(wait) => {
                    block_with(wait, |wait| {
                        self.timer.sleep(wait, pin!(driver.cancel.cancelled()));
                    });
                }
            }
        }
    }
}

/// The body of an async `run`. A function could not take the attempt and keep the future `Send`.
macro_rules! run_awaited {
    ($retry:ident, |$driver:ident| $attempt:expr) => {{
        let cancel_on = pin!($retry.cancel_on);
        let mut $driver = Driver::start(&mut $retry.options, cancel_on);
        loop {
            let wait = 'attempt: {
                let ran = match $driver.admit() {
                    Ok(Some(wait)) => break 'attempt wait,
                    Ok(None) => {
                        let limit = $driver.time_limit();
                        Limited {
                            work: $attempt,
                            alarm: expire(limit, |limit| $retry.timer.sleep(limit)),
                        }
                        .await
                    }
                    Err(refused) => Err(refused),
                };
                match $driver.settle(ran, ()) {
                    ControlFlow::Break(outcome) => return outcome,
                    ControlFlow::Continue(wait) => wait,
                }
            };
            wait_unless(
                wait_with(wait, |wait| $retry.timer.sleep(wait)),
                $driver.cancel.cancelled(),
            )
            .await;
        }
    }};
}

impl<T, E, F, Fut, H, S, C, A, K> Retry<'_, T, E, Awaited<F>, H, S, C, A, K>
where
    F: Start<Output = Fut>,
    Fut: Future<Output = Result<T, E>>,
    H: Hooks<T, E>,
    S: AsyncTimer,
    K: Future,
{
    /// Calls the closure and awaits its future, until it succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    pub async fn run(mut self) -> Result<T, E>
    where
        C: Classifier<E>,
        A: Aborter<E>,
    {
        run_awaited!(self, |driver| self.operation.0.start(|| driver.attempt()))
    }
}

impl<T, E, State: ?Sized, F, H, S, C, A, K>
    Retry<'_, T, E, AwaitedWith<'_, State, F>, H, S, C, A, K>
where
    F: AsyncFnOnce(&mut State) -> Result<T, E> + Clone,
    H: Hooks<T, E>,
    S: AsyncTimer,
    K: Future,
{
    /// Awaits the closure, until it succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    pub async fn run(mut self) -> Result<T, E>
    where
        C: Classifier<E>,
        A: Aborter<E>,
    {
        run_awaited!(self, |driver| self.operation.1.clone()(&mut *self.operation.0))
    }
}

#[cfg(feature = "std")]
impl<T, E, F, Fut, H, S, C, A, K> Retry<'_, T, E, super::operation::Hedged<F>, H, S, C, A, K>
where
    F: Start<Output = Fut>,
    Fut: Future<Output = Result<T, E>>,
    H: Hooks<T, E>,
    S: AsyncTimer,
    K: Future,
{
    /// Awaits up to two of the closure's futures at once, until one succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    pub async fn run(mut self) -> Result<T, E>
    where
        C: Classifier<E>,
        A: Aborter<E>,
    {
        let cancel_on = pin!(self.cancel_on);
        let mut driver = Driver::start(&mut self.options, cancel_on);
        let mut attempts = pin!(crate::hedge::Attempts::default());
        let mut is_slow = false;
        loop {
            let wait = 'attempt: {
                let start = if attempts.is_running() {
                    Ok(core::mem::take(&mut is_slow).then(|| driver.hedge()).flatten())
                } else {
                    match driver.admit() {
                        Ok(Some(wait)) => break 'attempt wait,
                        admitted => admitted.map(|_| Some(driver.attempt())),
                    }
                };
                if let Ok(Some(attempt)) = start {
                    let mut alarm =
                        |limit: Option<_>| or_never(limit.map(|limit| self.timer.sleep(limit)));
                    let (alarm, delay) = (alarm(driver.time_limit()), alarm(self.operation.1));
                    let work = self.operation.0.start(|| attempt);
                    attempts.as_mut().start(
                        Limited { work, alarm },
                        core::mem::take(&mut driver.permit),
                        delay,
                    );
                }
                let ran = match start {
                    Ok(_) => {
                        let Some((ran, permit)) = attempts.as_mut().next().await else {
                            is_slow = true;
                            break 'attempt core::time::Duration::ZERO;
                        };
                        driver.permit = permit;
                        ran
                    }
                    Err(refused) => Err(refused),
                };
                match driver.settle(ran, attempts.as_mut()) {
                    ControlFlow::Break(outcome) => return outcome,
                    ControlFlow::Continue(wait) => wait,
                }
            };
            if !attempts.is_running() {
                wait_unless(
                    wait_with(wait, |wait| self.timer.sleep(wait)),
                    driver.cancel.cancelled(),
                )
                .await;
            }
        }
    }
}

#[cfg(feature = "std")]
async fn or_never(sleep: Option<impl Future<Output = ()>>) {
    match sleep {
        Some(sleep) => sleep.await,
        None => core::future::pending().await,
    }
}
