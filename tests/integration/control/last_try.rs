use std::sync::Mutex;

use retry_core::{Decision, Policy, StopReason, retry, test};

use crate::support::{DOWN, Fault, HANGS, Service, secs};

#[retry(deadline = "60s", backoff = "exp(1s)", last_try = "2s", attempt = attempt, on_give_up = |it| assert_eq!(it.reason(), StopReason::Deadline))]
async fn call(service: &Service, lasts: &Mutex<Vec<bool>>) -> Result<u8, Fault> {
    lasts.lock().unwrap().push(attempt.is_last());
    service.call().await
}

async fn starts(answers: &[(u64, Result<u8, Fault>)]) -> Vec<u128> {
    let service = Service::new(answers);
    call(&service, &Mutex::default()).await.unwrap_err();
    service.starts()
}

#[tokio::test(start_paused = true)]
async fn the_wait_that_would_pass_the_margin_is_shortened_once_and_its_attempt_is_the_last() {
    let (service, lasts) = (Service::new([(0, DOWN)]), Mutex::default());
    call(&service, &lasts).await.unwrap_err();
    assert_eq!(service.starts(), [0, 1000, 3000, 7000, 15_000, 31_000, 58_000]);
    assert_eq!(*lasts.lock().unwrap(), [false, false, false, false, false, false, true]);
    assert_eq!(service.now(), 58_000);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_fails_inside_the_margin_is_followed_at_once_but_not_one_past_the_deadline()
{
    assert_eq!(starts(&[(59_000, DOWN), (0, DOWN)]).await, [0, 59_000]);
    assert_eq!(starts(&[(60_000, DOWN)]).await, [0]);
}

#[tokio::test(start_paused = true)]
async fn it_never_goes_below_a_hint() {
    let hinted = |seconds| [(0, Err(Fault::Throttled(secs(seconds)))), (0, DOWN)];
    assert_eq!(starts(&hinted(59)).await, [0, 59_000]);
    assert_eq!(starts(&hinted(61)).await, [0]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_leaves_the_last_attempt_only_the_margin() {
    #[retry(deadline = "60s", backoff = "fixed(1h)", last_try = "2s", timeout = "30s")]
    async fn call(service: &Service) -> Result<u8, Fault> {
        service.call().await
    }
    let service = Service::new([HANGS]);
    call(&service).await.unwrap_err();
    assert_eq!((service.starts(), service.now()), (vec![0, 58_000], 60_000));
}

#[tokio::test(start_paused = true)]
async fn no_decision_gets_a_second_last_try_and_none_is_added_to_the_tries() {
    #[retry(tries = tries, deadline = "60s", backoff = "fixed(1h)", last_try = "2s", decide = |_, _| decision)]
    async fn call(service: &Service, tries: u32, decision: Decision) -> Result<u8, Fault> {
        service.call().await
    }
    let hour = secs(3600);
    // Like a hint, the wait of `RetryAfter` is never shortened.
    for (wait, starts) in [(secs(59), &[0, 59_000][..]), (hour, &[0])] {
        let service = Service::new([(0, DOWN)]);
        call(&service, 5, Decision::RetryAfter(wait)).await.unwrap_err();
        assert_eq!(service.starts(), starts);
    }
    for decision in [Decision::Extend, Decision::Reset, Decision::Postpone(hour)] {
        let service = Service::new([(0, DOWN)]);
        call(&service, 5, decision).await.unwrap_err();
        assert_eq!(service.starts(), [0, 58_000], "{decision:?}");
    }
    let service = Service::new([(0, DOWN)]);
    call(&service, 1, Decision::Retry).await.unwrap_err();
    assert_eq!(service.starts(), [0]);
}

#[tokio::test(start_paused = true)]
async fn the_time_that_a_repair_takes_comes_off_the_wait() {
    #[retry(deadline = "60s", backoff = "fixed(1h)", last_try = "2s", before_retry = async |_| {
        tokio::time::sleep(secs(10)).await;
        Ok(())
    })]
    async fn call(service: &Service) -> Result<u8, Fault> {
        service.call().await
    }
    let service = Service::new([(0, DOWN)]);
    call(&service).await.unwrap_err();
    assert_eq!(service.starts(), [0, 58_000]);
}

#[test]
fn a_policy_carries_it_in_text_and_in_a_table_and_without_a_deadline_it_does_nothing() {
    let policy = Policy::new().deadline(secs(60)).last_try(secs(2));
    assert_eq!("deadline = 1m, last_try = 2s".parse(), Ok(policy));
    assert_eq!(policy.to_string().parse(), Ok(policy));
    assert_eq!(toml::from_str(&toml::to_string(&policy).unwrap()), Ok(policy));
    let profile: retry_core::Profile = toml::from_str("deadline = '1m'\nlast_try = '2s'").unwrap();
    assert_eq!(profile.get_policy().get_last_try(), Some(secs(2)));

    let unbounded: Policy = "backoff = fixed(1h), last_try = 2s".parse().unwrap();
    assert_eq!(test::record(|| unbounded.retry(|| DOWN).run()).1.waits(), [secs(3600); 2]);
}
