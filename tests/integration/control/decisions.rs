//! `Postpone` and `Reset`, the events' times, and the error before a cut.

use retry_core::{Aborted, Breaker, BreakerState, Budget, Decision, retry};

use crate::support::{DOWN, Fault, HANGS, Service, secs};

#[tokio::test(start_paused = true)]
async fn a_postponement_uses_no_try_and_no_step_of_the_back_off_and_no_guard_counts_it() {
    #[retry(
        tries = 2,
        backoff = "exp(1s)",
        decide = |error, _| if *error == Fault::Unavailable { Decision::Retry } else { Decision::Postpone(secs(5)) },
        attempt = attempt,
        budget = budget,
        breaker = breaker,
    )]
    async fn call(
        service: &Service,
        budget: &Budget,
        breaker: &Breaker,
    ) -> Result<(u32, u32), Fault> {
        service.call().await.map(|_| (attempt.number(), attempt.total()))
    }

    let service = Service::new([
        (0, Err(Fault::Fatal)),
        (0, Err(Fault::Throttled(secs(8)))),
        (0, DOWN),
        (0, Err(Fault::Fatal)),
        (0, Ok(1)),
    ]);
    let (budget, breaker) = (Budget::new(4, 0.5), Breaker::new().min_calls(2).failure_ratio(0.9));
    assert_eq!(call(&service, &budget, &breaker).await, Ok((2, 5)));
    assert_eq!(service.starts(), [0, 5000, 13_000, 14_000, 19_000]);
    assert_eq!(
        (budget.tokens().to_string().as_str(), breaker.state()),
        ("3.5", BreakerState::Closed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_postponed_probe_is_released() {
    #[retry(tries = 1, breaker = breaker, decide = |error, _| if *error == Fault::Fatal { Decision::Postpone(secs(1)) } else { Decision::Retry })]
    async fn call(service: &Service, breaker: &Breaker) -> Result<u8, Fault> {
        service.call().await
    }

    let (service, breaker) = (
        Service::new([(0, DOWN), (0, Err(Fault::Fatal)), (0, Ok(1))]),
        Breaker::new().min_calls(1),
    );
    assert_eq!(call(&service, &breaker).await, DOWN);
    tokio::time::sleep(secs(10)).await;
    assert_eq!((call(&service, &breaker).await, breaker.state()), (Ok(1), BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_reset_restarts_the_tries_and_the_back_off_but_not_the_deadline() {
    #[retry(
        tries = 3,
        backoff = "exp(1s)",
        deadline = "9s",
        decide = |error, _| if *error == Fault::Fatal { Decision::Reset } else { Decision::Retry },
        on_give_up = |event| *end = format!("{} after {}", event.reason(), event.attempts()),
    )]
    async fn call(service: &Service, text: String, end: &mut String) -> Result<u8, Fault> {
        drop(text);
        service.call().await
    }

    let (progress, mut end) = ((0, Err(Fault::Fatal)), String::new());
    let service =
        Service::new([(0, DOWN), (0, DOWN), progress.clone(), (0, DOWN), (0, DOWN), progress]);
    call(&service, String::new(), &mut end).await.unwrap_err();
    assert_eq!(service.starts(), [0, 1000, 3000, 4000, 5000, 7000, 8000, 9000]);
    assert_eq!(end, "deadline reached after 8");
}

#[tokio::test(start_paused = true)]
async fn the_events_tell_how_long_the_call_has_taken_and_has_been_failing() {
    #[retry(
        backoff = "fixed(1s)",
        on_retry = |event| log.push(format!("{:?}", event.since_first_failure())),
        on_give_up = |event| log.push(format!("gave up {:?}", event.since_first_failure())),
        on_success = async |event| log.push(format!("{} in {:?}", event.attempts(), event.elapsed())),
    )]
    async fn call(service: Service, log: &mut Vec<String>) -> Result<u8, Fault> {
        service.call().await
    }

    for (answers, expected) in [
        (vec![(300, Ok(1))], "1 in 300ms"),
        (vec![(300, DOWN), (200, Ok(1))], "0ns, 2 in 1.5s"),
        (vec![(300, DOWN)], "0ns, 1.3s, gave up 2.6s"),
    ] {
        let mut log = Vec::new();
        let _ = call(Service::new(answers), &mut log).await;
        assert_eq!(log.join(", "), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_need_not_hide_why_the_tries_failed() {
    #[retry(timeout = "1s", aborted = |aborted, previous| previous.unwrap_or(aborted.into()))]
    async fn call(service: Service) -> Result<u8, Fault> {
        service.call().await
    }
    #[retry(timeout = "1s", aborted = |aborted, previous| previous.map_or(aborted.into(), |error| error.context(aborted)))]
    async fn explained(service: Service) -> anyhow::Result<u8> {
        Ok(service.call().await?)
    }

    assert_eq!(call(Service::new([(0, DOWN), HANGS])).await, DOWN);
    assert_eq!(call(Service::new([HANGS])).await, Err(Aborted::TimedOut.into()));
    let text = async |answers: Vec<_>| {
        format!("{:#}", explained(Service::new(answers)).await.unwrap_err())
    };
    assert_eq!(
        text(vec![(0, DOWN), (0, Err(Fault::Fatal)), HANGS]).await,
        "the attempt timed out: fatal"
    );
    assert_eq!(text(vec![HANGS]).await, "the attempt timed out");
}

#[test]
fn an_attempt_knows_its_backoff_before_jitter_and_decide_knows_the_hint() {
    use std::time::Duration;

    type Seen = Vec<(Option<Duration>, Option<Duration>)>;
    #[retry(backoff = "exp(4s, max = 6s, jitter = full)", attempt = attempt, decide = |_, attempt| {
        decided.push((attempt.backoff(), attempt.hint()));
        Decision::Retry
    })]
    fn call(in_body: &mut Seen, decided: &mut Seen) -> Result<(), Fault> {
        in_body.push((attempt.backoff(), attempt.hint()));
        Err(if attempt.number() == 2 { Fault::Throttled(secs(9)) } else { Fault::Unavailable })
    }
    let (mut in_body, mut decided) = (Vec::new(), Vec::new());
    retry_core::test::record(|| call(&mut in_body, &mut decided)).0.unwrap_err();
    assert_eq!(in_body, [(Some(secs(4)), None), (Some(secs(6)), None), (None, None)]);
    assert_eq!(decided, [(Some(secs(4)), None), (Some(secs(6)), Some(secs(9))), (None, None)]);

    let mut retries =
        "backoff = decorrelated(1s, max = 1h)".parse::<retry_core::Policy>().unwrap().start();
    assert_eq!(retries.attempt().backoff(), Some(secs(3)));
    let drawn = retries.next(None).unwrap();
    assert_eq!(retries.attempt().backoff(), Some(3 * drawn));
}
