use std::io;
use std::time::Duration;

use retry_core::{Aborted, Backoff, Policy, StopReason, retry, test};
use tokio::time::{Instant, sleep};

use crate::support::{Fault, ms, secs};

#[tokio::test(start_paused = true)]
async fn no_wait_begins_that_would_end_after_the_deadline() {
    #[retry(deadline = "5s", backoff = "exp(1s)", on_give_up = |event| reasons.push(event.reason()))]
    async fn fail(
        start: Instant,
        calls: &mut Vec<Duration>,
        reasons: &mut Vec<StopReason>,
    ) -> Result<(), Fault> {
        calls.push(start.elapsed());
        Err(Fault::Unavailable)
    }
    let (start, mut calls, mut reasons) = (Instant::now(), Vec::new(), Vec::new());
    assert_eq!(fail(start, &mut calls, &mut reasons).await, Err(Fault::Unavailable));
    assert_eq!(reasons, [StopReason::Deadline]);
    assert_eq!((calls, start.elapsed()), (vec![secs(0), secs(1), secs(3)], secs(3)));
}

#[test]
fn a_deadline_lifts_the_default_tries_but_not_written_ones() {
    #[retry(deadline = deadline, backoff = "fixed(1h)")]
    fn unlimited(deadline: Option<Duration>) -> bool {
        false
    }
    #[retry(deadline = "1w", tries = 2, backoff = "fixed(1h)")]
    fn limited() -> bool {
        false
    }
    assert_eq!(test::record(|| unlimited(Some(secs(37_800)))).1.waits().len(), 10);
    assert_eq!(test::record(|| unlimited(None)).1.waits().len(), 2);
    assert_eq!(test::record(limited).1.waits().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_counts_attempts_but_does_not_cut_them() {
    #[retry(deadline = "5s", backoff = "none", attempt = attempt)]
    async fn slow() -> Result<(), u32> {
        sleep(secs(3)).await;
        Err(attempt.number())
    }
    let start = Instant::now();
    assert_eq!((slow().await, start.elapsed()), (Err(2), secs(6)));
}

#[tokio::test(start_paused = true)]
async fn a_slow_repair_counts_against_the_deadline() {
    #[retry(deadline = "5s", backoff = "fixed(2s)", before_retry = async |_| { sleep(secs(4)).await; Ok(()) })]
    async fn fail() -> Result<(), Fault> {
        Err(Fault::Unavailable)
    }
    let start = Instant::now();
    assert_eq!((fail().await, start.elapsed()), (Err(Fault::Unavailable), secs(4)));
}

#[test]
fn written_options_override_the_policy() {
    const POLICY: Policy =
        Policy::new().tries(4).backoff(Backoff::fixed(Duration::from_secs(3600)));
    #[retry(policy = POLICY)]
    fn plain() -> bool {
        false
    }
    #[retry(policy = policy, tries = 2, backoff = "fixed(1s)")]
    fn overridden(policy: &Policy) -> bool {
        false
    }
    #[retry(deadline = "90m", policy = shared)]
    fn hurried(shared: std::sync::Arc<Policy>) -> bool {
        false
    }
    assert_eq!(test::record(plain).1.waits(), [secs(3600); 3]);
    assert_eq!(test::record(|| overridden(&POLICY)).1.waits(), [secs(1)]);
    assert_eq!(test::record(|| hurried(POLICY.into())).1.waits(), [secs(3600)]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_cuts_the_attempt_and_is_retried_as_a_timeout() {
    #[retry(timeout = "2s", backoff = "fixed(1s)", on = [Timeout], attempt = attempt)]
    async fn stall(text: String, stalls: u32) -> io::Result<String> {
        let taken = text;
        if attempt.number() <= stalls {
            std::future::pending::<()>().await;
        }
        Ok(taken)
    }
    let start = Instant::now();
    assert_eq!((stall("t".into(), 2).await.unwrap(), start.elapsed()), ("t".into(), secs(6)));
    assert_eq!(stall("t".into(), 3).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_meets_the_filters_whatever_error_it_is_made_into() {
    #[retry(timeout = "1s", backoff = "none", on = [Timeout], aborted = |_| Fault::Fatal)]
    async fn retried() -> Result<(), Fault> {
        std::future::pending().await
    }
    #[retry(timeout = "1s", backoff = "none", on = [Unavailable])]
    async fn filtered() -> Result<(), Fault> {
        std::future::pending().await
    }
    let start = Instant::now();
    assert_eq!((retried().await, start.elapsed()), (Err(Fault::Fatal), secs(3)));
    assert_eq!((filtered().await, start.elapsed()), (Err(Aborted::TimedOut.into()), secs(4)));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_cuts_at_the_deadline_if_that_is_sooner() {
    #[retry(timeout = limit, deadline = "5s", backoff = "none")]
    async fn slow(limit: Option<Duration>) -> Result<(), Fault> {
        sleep(secs(60)).await;
        Ok(())
    }
    let start = Instant::now();
    assert_eq!(
        (slow(Some(secs(3))).await, start.elapsed()),
        (Err(Aborted::TimedOut.into()), secs(5))
    );
    assert_eq!(slow(None).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_long_attempt_resets_the_count_the_backoff_and_the_deadline() {
    #[retry(
        tries = 3,
        backoff = "exp(1s)",
        deadline = "1m",
        reset_after = "2m",
        on_retry = |event| waits.push((event.attempt(), event.wait())),
    )]
    async fn session(
        lengths: &mut Vec<Duration>,
        waits: &mut Vec<(u32, Duration)>,
        name: String,
    ) -> Result<(), String> {
        sleep(lengths.remove(0)).await;
        Err(name)
    }
    let (mut lengths, mut waits) = (vec![ms(1), ms(1), secs(120), ms(1), ms(1)], Vec::new());
    assert_eq!(session(&mut lengths, &mut waits, "n".into()).await, Err("n".into()));
    assert_eq!(waits, [(1, secs(1)), (2, secs(2)), (1, secs(1)), (2, secs(2))]);
}
