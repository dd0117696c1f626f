//! Generated code under the strictest lints. `tests/edition-2021` builds this file too.

#![forbid(
    deprecated,
    elided_lifetimes_in_paths,
    let_underscore_drop,
    missing_debug_implementations,
    non_snake_case,
    single_use_lifetimes,
    trivial_casts,
    unexpected_cfgs,
    unreachable_code,
    unreachable_patterns,
    unsafe_code,
    unused_assignments,
    unused_braces,
    unused_imports,
    unused_macros,
    unused_must_use,
    unused_mut,
    unused_parens,
    unused_qualifications,
    unused_results,
    unused_variables,
    clippy::expect_used,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used,
    clippy::wildcard_enum_match_arm
)]
#![deny(warnings, if_let_rescope, tail_expr_drop_order, clippy::pedantic, clippy::nursery)]

use std::future::{ready, Future};
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use retry_core::{retry, Aborted, Breaker, Budget, CancelToken, Classify, Decision, Policy};

// By hand, as thiserror's own `allow`s would clash with the `forbid`s.
#[derive(Debug, Classify)]
enum Failure {
    Throttled(#[classify(retry_after)] Duration),
    Io(io::Error),
    Aborted(Aborted),
}

impl From<Aborted> for Failure {
    fn from(aborted: Aborted) -> Self {
        Self::Aborted(aborted)
    }
}

#[retry]
#[expect(dead_code, reason = "the user's own lints still fire")]
fn never_called() -> Result<(), Failure> {
    Err(Failure::Io(io::ErrorKind::Other.into()))
}

fn third(calls: &mut Vec<String>, text: String) -> Result<usize, Failure> {
    calls.push(text);
    if [3, 6, 9].contains(&calls.len()) {
        Ok(calls.len())
    } else {
        Err(Failure::Throttled(Duration::ZERO))
    }
}

#[retry(backoff = "none")]
fn minimal(calls: &mut Vec<String>, text: String) -> Result<usize, Failure> {
    third(calls, text)
}

#[retry(backoff = "none", on = [Timeout, Failure::Throttled, io::ErrorKind::TimedOut])]
async fn awaited(calls: &mut Vec<String>, mut text: String) -> Result<usize, Failure> {
    const MARK: char = '!';
    text.push(ready(MARK).await);
    third(calls, text)
}

#[retry(backoff = "none", until = |count| *count > 0)]
fn returned(calls: &mut Vec<String>, text: &str) -> impl Future<Output = Option<usize>> + Send {
    let outcomes: Vec<_> = (0..3).map(|_| third(calls, text.to_owned()).ok()).collect();
    async move { outcomes.last().copied().flatten() }
}

#[derive(Clone, Default)]
struct Client {
    calls: Vec<String>,
    token: CancelToken,
}

static HOOKS: AtomicU32 = AtomicU32::new(0);
static BUDGET: Budget = Budget::new(100, 1.0);
static BREAKER: Breaker = Breaker::new();

macro_rules! with_every_option {
    ($self:ident, $text:ident, $attempt:ident, [$($more:tt)*] $($function:tt)*) => {
        #[retry(
            policy = Policy::new(),
            tries = 1 + 2,
            backoff = "none",
            deadline = Duration::from_secs(99),
            reset_after = "1h",
            max_retry_after = "1s",
            on = [Transient],
            except = [Failure::Io(error) if error.raw_os_error().is_some()],
            when = |_| !$text.is_empty(),
            until = |count| *count > 0,
            decide = |_, _| Decision::Retry,
            attempt = $attempt,
            on_retry = |event| _ = HOOKS.fetch_add(event.attempt(), Relaxed),
            on_give_up = |event| _ = HOOKS.fetch_add(100 * event.attempts(), Relaxed),
            budget = BUDGET,
            breaker = BREAKER,
            cancel = $self.token,
            $($more)*
        )]
        $($function)*
    };
}

impl Client {
    with_every_option! {
        self, text, attempt, [before_retry = |_| Ok(()), fallback = Err, aborted = Failure::Aborted]
        fn blocking(&mut self, text: String) -> Result<usize, Failure> {
            assert!(attempt.number() <= 3);
            third(&mut self.calls, text)
        }
    }

    with_every_option! {
        self, text, attempt, [before_retry = async |_| ready(Ok(())).await, timeout = "1h", redact]
        async fn consuming(self, text: String) -> Result<usize, Failure> {
            ready(third(&mut vec![self.calls.concat(); attempt.number() as usize - 1], text)).await
        }
    }
}

static PROFILE: retry_core::Profile = retry_core::Profile::new();

#[retry(
    profile = PROFILE,
    backoff = "none",
    name = "strict",
    log = off,
    classify = retry_core::Classification::of,
    classify_ok = |_| None,
    aborted = |aborted, previous| previous.unwrap_or(Failure::Aborted(aborted)),
    on_success = |event| assert!(event.attempts() > 0),
)]
impl Client {
    #[retry]
    fn profiled(&mut self, text: String) -> Result<usize, Failure> {
        third(&mut self.calls, text)
    }

    #[retry(hedge = "1h", attempt = attempt)]
    async fn hedged(&self, mut text: String) -> Result<usize, Failure> {
        text.push(ready('!').await);
        third(&mut vec![self.calls.concat(); attempt.number() as usize - 1], text)
    }
}

#[test]
fn functions_under_strict_lints_retry() -> Result<(), Failure> {
    futures::executor::block_on(call_each())
}

async fn call_each() -> Result<(), Failure> {
    let mut calls = Vec::new();
    assert_eq!(minimal(&mut calls, "m".into())?, 3);
    assert_eq!(awaited(&mut calls, "a".into()).await?, 6);
    assert_eq!(returned(&mut calls, "r").await, Some(9));
    assert_eq!(Client::default().blocking("b".into())?, 3);
    assert_eq!(Client::default().consuming("c".into()).await?, 3);
    assert_eq!(Client::default().profiled("p".into())?, 3);
    assert_eq!(Client::default().hedged("h".into()).await?, 3);
    assert_eq!(HOOKS.load(Relaxed), 2 * (1 + 2));
    Ok(())
}
