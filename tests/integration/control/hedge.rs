//! A second attempt beside a slow one.

use std::sync::Arc;

use retry_core::{Aborted, Breaker, BreakerState, Budget, Throttle, retry};

use crate::support::{DOWN, Fault, HANGS, Service, ms, secs};

#[retry(tries = 4, backoff = "fixed(1s)", hedge = "50ms", on = [Transient])]
async fn hedged(service: &Service) -> Result<u8, Fault> {
    service.call().await
}

/// The result, when each attempt began, and when the call ended.
async fn run(answers: &[(u64, Result<u8, Fault>)]) -> (Result<u8, Fault>, Vec<u128>, u128) {
    let service = Service::new(answers);
    (hedged(&service).await, service.starts(), service.now())
}

#[tokio::test(start_paused = true)]
async fn the_first_success_is_the_result() {
    assert_eq!(run(&[(49, Ok(1))]).await, (Ok(1), vec![0], 49));
    assert_eq!(run(&[(500, Ok(1)), (10, Ok(2))]).await, (Ok(2), vec![0, 50], 60));
    assert_eq!(run(&[(70, Ok(1)), (500, Ok(2))]).await, (Ok(1), vec![0, 50], 70));
    assert_eq!(run(&[(900, Ok(1))]).await, (Ok(1), vec![0, 50], 900));
}

#[tokio::test(start_paused = true)]
async fn after_a_retryable_error_the_other_goes_on_and_any_other_error_ends_the_call() {
    assert_eq!(run(&[(60, DOWN), (30, Ok(2))]).await, (Ok(2), vec![0, 50], 80));
    assert_eq!(run(&[(200, DOWN), (900, Ok(2))]).await, (Ok(2), vec![0, 50], 950));
    assert_eq!(run(&[HANGS, (10, Err(Fault::Fatal))]).await, (Err(Fault::Fatal), vec![0, 50], 60));
}

#[tokio::test(start_paused = true)]
async fn hedges_that_fail_do_not_get_round_the_back_off() {
    let answers = [(500, DOWN), (0, DOWN), (0, Ok(3))];
    assert_eq!(run(&answers).await, (Ok(3), vec![0, 50, 1500], 1500));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_uses_up_a_try() {
    assert_eq!(
        run(&[(60, DOWN), (20, DOWN), (60, DOWN), (900, DOWN)]).await,
        (DOWN, vec![0, 50, 1070, 1120], 2020)
    );
}

#[tokio::test(start_paused = true)]
async fn a_hint_stops_further_hedges_and_the_longer_one_counts_when_both_have_failed() {
    let answers = [(60, Err(Fault::Throttled(secs(5)))), (300, DOWN), (0, Ok(3))];
    assert_eq!(run(&answers).await, (Ok(3), vec![0, 50, 5060], 5060));
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_its_own_timeout_and_arguments_and_hooks_run_only_between_them() {
    #[retry(
        tries = 3,
        backoff = "none",
        hedge = Some(ms(50)),
        timeout = "100ms",
        attempt = attempt,
        on_retry = |_| shared.push(Arc::strong_count(&marker)),
        on_give_up = |_| assert_eq!(shared, [1]),
    )]
    async fn call(
        service: &Service,
        marker: Arc<()>,
        mut text: String,
        mut shared: Vec<usize>,
    ) -> Result<String, Fault> {
        text.push_str(&attempt.number().to_string());
        service.call().await.map(|_| format!("{text} {} {shared:?}", Arc::strong_count(&marker)))
    }

    let run = async |answers: &[_]| {
        let service = Service::new(answers);
        (call(&service, Arc::default(), "try ".into(), vec![]).await, service.starts())
    };
    assert_eq!(run(&[HANGS, (1, Ok(1))]).await, (Ok("try 2 3 []".into()), vec![0, 50]));
    assert_eq!(
        run(&[HANGS, (1, DOWN), (1, Ok(1))]).await,
        (Ok("try 3 2 [1]".into()), vec![0, 50, 100])
    );
    assert_eq!(
        run(&[(60, DOWN), (20, DOWN), HANGS]).await,
        (Err(Aborted::TimedOut.into()), vec![0, 50, 70])
    );
}

#[tokio::test(start_paused = true)]
async fn a_guard_can_refuse_a_hedge_and_the_dropped_attempt_counts_for_none() {
    #[retry(backoff = "none", hedge = "50ms", budget = guards.0, breaker = guards.1, throttle = guards.2)]
    async fn call(service: &Service, guards: &(Budget, Breaker, Throttle)) -> Result<u8, Fault> {
        service.call().await
    }
    let starts = async |guards, answers: &[_]| {
        let service = Service::new(answers);
        let _ = call(&service, guards).await;
        service.starts()
    };
    let slow = [(200, Ok(1))];

    let guards = (Budget::new(4, 0.25), Breaker::new().min_calls(1), Throttle::new());
    assert_eq!(starts(&guards, &slow).await, [0, 50]);
    assert_eq!(
        (guards.0.tokens().to_string().as_str(), guards.1.state()),
        ("3.25", BreakerState::Closed)
    );
    assert_eq!(starts(&guards, &slow).await, [0, 50]);
    assert_eq!(starts(&guards, &slow).await, [0]);

    let guards = (Budget::new(99, 1.0), Breaker::new().min_calls(1), Throttle::new());
    starts(&guards, &[(0, DOWN)]).await;
    tokio::time::sleep(secs(10)).await;
    assert_eq!(starts(&guards, &slow).await, [0]);

    let guards = (Budget::new(99, 1.0), Breaker::new(), Throttle::new());
    assert_eq!(
        starts(&guards, &[(0, Err(Fault::Throttled(secs(1)))), (200, Ok(1))]).await,
        [0, 1000]
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_drops_both_attempts_and_the_future_is_send() {
    #[retry(hedge = "50ms")]
    async fn call(marker: Arc<()>) -> Option<usize> {
        tokio::time::sleep(secs(9)).await;
        Some(Arc::strong_count(&marker))
    }

    let marker = Arc::new(());
    let task = tokio::spawn(call(marker.clone()));
    tokio::time::sleep(secs(1)).await;
    assert_eq!(Arc::strong_count(&marker), 4);
    task.abort();
    task.await.unwrap_err();
    assert_eq!(Arc::strong_count(&marker), 1);
}
