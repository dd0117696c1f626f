//! The metrics, as a recorder gets them.

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use retry_core::{Breaker, Policy, Throttle, retry};

use crate::support::{DOWN, Fault, HANGS, Service, secs};

/// A line for each series, in order. A histogram gives its sum.
fn recorded<T>(calls: impl Future<Output = T>) -> Vec<String> {
    let recorder = DebuggingRecorder::new();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    metrics::with_local_recorder(&recorder, || runtime.block_on(calls));
    let line = |(key, _, _, value): (metrics_util::CompositeKey, _, _, _)| {
        let labels: Vec<_> =
            key.key().labels().map(|label| format!("{}={}", label.key(), label.value())).collect();
        let value = match value {
            DebugValue::Counter(count) => count.to_string(),
            DebugValue::Histogram(values) => {
                values.iter().map(|value| value.0).sum::<f64>().to_string()
            }
            DebugValue::Gauge(value) => value.to_string(),
        };
        format!("{} {} {value}", key.key().name(), labels.join(" "))
    };
    let mut lines: Vec<_> =
        recorder.snapshotter().snapshot().into_vec().into_iter().map(line).collect();
    lines.sort();
    lines
}

#[retry(name = "api", tries = 2, backoff = "fixed(1s)", on = [Transient], log = off, hedge = "1m", breaker = breaker)]
async fn call(service: &Service, breaker: &Breaker) -> Result<u8, Fault> {
    service.call().await
}

async fn answer(answers: &[(u64, Result<u8, Fault>)], breaker: &Breaker) {
    let _ = call(&Service::new(answers), breaker).await;
}

#[test]
fn a_call_that_succeeds_at_once_and_a_bare_retries_record_nothing() {
    let calls = async {
        answer(&[(10, Ok(1))], &Breaker::new()).await;
        Policy::new().start().next(None)
    };
    assert_eq!(recorded(calls), [""; 0]);
}

#[test]
fn retries_recoveries_and_give_ups_are_counted_by_class_and_reason() {
    let breaker = Breaker::new();
    let calls = async {
        answer(&[(0, Err(Fault::Throttled(secs(5)))), (0, Ok(1))], &breaker).await;
        answer(&[(0, DOWN)], &breaker).await;
        answer(&[(0, Err(Fault::Fatal))], &breaker).await;
    };
    let expected = [
        "retry_calls_waiting name=api 0",
        "retry_give_ups_total name=api class=none reason=not_retryable 1",
        "retry_give_ups_total name=api class=unavailable reason=exhausted 1",
        "retry_recoveries_total name=api 1",
        "retry_retries_total name=api class=throttled 1",
        "retry_retries_total name=api class=unavailable 1",
        "retry_wait_seconds name=api cause=backoff 6",
    ];
    assert_eq!(recorded(calls), expected);
}

#[test]
fn hedges_are_counted_as_sent_and_as_won() {
    let calls = async {
        answer(&[HANGS, (0, Ok(1))], &Breaker::new()).await;
        answer(&[(90_000, Ok(1)), HANGS], &Breaker::new()).await;
    };
    assert_eq!(
        recorded(calls),
        ["retry_hedges_total name=api 2", "retry_hedges_won_total name=api 1"]
    );
}

#[test]
fn a_breakers_changes_and_a_throttles_waits_go_under_the_callers_name() {
    #[retry(name = "paced", tries = 1, throttle = throttle)]
    async fn paced(throttle: &Throttle) -> Result<u8, Fault> {
        Err(Fault::Throttled(secs(3)))
    }

    let (breaker, throttle) = (Breaker::new().min_calls(1), Throttle::new());
    let lines = recorded(async {
        answer(&[(0, DOWN)], &breaker).await;
        tokio::time::sleep(secs(10)).await;
        answer(&[(0, Ok(1))], &breaker).await;
        (paced(&throttle).await, paced(&throttle).await)
    });
    let changes = ["closed", "half_open", "open"]
        .map(|state| format!("retry_breaker_changes_total name=api state={state} 1"));
    assert_eq!(lines[..3], changes);
    assert_eq!(lines.last().unwrap(), "retry_wait_seconds name=paced cause=throttle 3");
}

fn gauges<T>(calls: impl Future<Output = T>) -> Vec<String> {
    let is_gauge = |line: &String| {
        line.starts_with("retry_calls_waiting") || line.starts_with("retry_breaker_state")
    };
    recorded(calls).into_iter().filter(is_gauge).collect()
}

#[test]
fn a_call_counts_as_waiting_until_its_wait_ends_or_it_is_dropped() {
    #[retry(name = "api", backoff = "fixed(1h)")]
    async fn plain() -> bool {
        false
    }
    let profile =
        retry_core::Profile::new().name("api").policy("backoff = fixed(1h)".parse().unwrap());
    let begin = async || {
        let mut retries = retry_core::Retries::new(&profile);
        retries.next_for(&Fault::Unavailable).unwrap();
        let closure = profile.retry_async(async || DOWN).run();
        let mut calls = Box::pin(futures::future::join(plain(), closure));
        assert!(futures::poll!(&mut calls).is_pending());
        (calls, retries)
    };
    assert_eq!(
        gauges(async { std::mem::forget(begin().await) }),
        ["retry_calls_waiting name=api 3"]
    );
    assert_eq!(gauges(async { drop(begin().await) }), ["retry_calls_waiting name=api 0"]);
}

#[test]
fn a_retry_that_waits_for_its_turn_counts_as_waiting() {
    #[retry(name = "api", backoff = "fixed(1s)", throttle = throttle)]
    async fn paced(throttle: &Throttle, error: Fault) -> Result<u8, Fault> {
        tokio::task::yield_now().await;
        Err(error)
    }
    let throttle = Throttle::new();
    let both = async {
        let errors = [Fault::Unavailable, Fault::Throttled(secs(30))];
        let mut calls = Box::pin(futures::future::join_all(errors.map(|it| paced(&throttle, it))));
        assert!(tokio::time::timeout(secs(10), &mut calls).await.is_err());
        std::mem::forget(calls);
    };
    assert_eq!(gauges(both), ["retry_calls_waiting name=api 2"]);
}

#[test]
fn the_gauge_of_an_open_breaker_falls_whoever_closes_it() {
    #[retry(name = "other", breaker = breaker)]
    async fn other(breaker: &Breaker) -> Result<u8, Fault> {
        Ok(1)
    }
    let open = async || {
        let breaker = Breaker::new().min_calls(1);
        answer(&[(0, DOWN)], &breaker).await;
        breaker
    };
    let count = |count: u8| format!("retry_breaker_state name=api state=open {count}");
    assert_eq!(gauges(async { std::mem::forget((open().await, open().await)) }), [count(2)]);
    assert_eq!(gauges(async { drop(open().await) }), [count(0)]);
    let reset = async {
        let breaker = open().await;
        breaker.reset();
        std::mem::forget(breaker);
    };
    assert_eq!(gauges(reset), [count(0)]);
    let probed = async {
        let breaker = open().await;
        tokio::time::sleep(secs(10)).await;
        other(&breaker).await.unwrap();
        std::mem::forget(breaker);
    };
    assert_eq!(
        gauges(probed),
        [count(0), "retry_breaker_state name=other state=half_open 0".to_owned()]
    );
}
