//! One pace for all who call a service that says "slow down".

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use retry_core::{
    Aborted, Breaker, CancelToken, Class, Classes, Classify, Profile, Retries, StopReason,
    Throttle, retry,
};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::support::{DOWN, Fault, Service, ms, secs};

#[retry(tries = 1, on = [Unavailable], throttle = throttle)]
async fn once(throttle: &Throttle, answer: Result<u8, Fault>) -> Result<u8, Fault> {
    answer
}

async fn held_for(hint: Duration) -> Throttle {
    let throttle = Throttle::new();
    once(&throttle, Err(Fault::Throttled(hint))).await.unwrap_err();
    throttle
}

#[tokio::test(start_paused = true)]
async fn it_holds_nobody_until_a_refusal_and_then_everybody_whatever_the_filters_say() {
    let (throttle, start) = (Throttle::new(), Instant::now());
    join_all((0..1000).map(|n| once(&throttle, if n % 2 == 0 { Ok(1) } else { DOWN }))).await;
    assert_eq!((start.elapsed(), throttle.rate()), (Duration::ZERO, None));

    once(&throttle, Err(Fault::Throttled(secs(5)))).await.unwrap_err();
    assert!((400.0..=500.0).contains(&throttle.rate().unwrap()), "{throttle:?}");
    assert_eq!((once(&throttle, Ok(1)).await, start.elapsed()), (Ok(1), secs(5)));

    sleep(secs(60)).await;
    let start = Instant::now();
    join_all((0..1000).map(|_| once(&throttle, Ok(1)))).await;
    assert_eq!((start.elapsed(), throttle.rate()), (Duration::ZERO, None));
}

#[tokio::test(start_paused = true)]
async fn a_hint_holds_for_max_retry_after_at_most() {
    let (throttle, start) = (held_for(secs(3600)).await, Instant::now());
    sleep(secs(1)).await;
    assert_eq!((once(&throttle, Ok(1)).await, start.elapsed()), (Ok(1), secs(60)));
}

#[tokio::test(start_paused = true)]
async fn the_rate_falls_once_for_the_refusals_of_one_round_and_has_a_floor() {
    #[retry(tries = 1, throttle = throttle)]
    async fn call(throttle: &Throttle, service: &Service) -> Result<u8, Fault> {
        service.call().await
    }
    let rate_after = async |refusals| {
        let (throttle, service) =
            (Throttle::new(), Service::new([(10, Err(Fault::Throttled(ms(0))))]));
        join_all((0..100).map(|_| once(&throttle, Ok(1)))).await;
        join_all((0..refusals).map(|_| call(&throttle, &service))).await;
        throttle.rate().unwrap().to_string()
    };
    assert_eq!(rate_after(1).await, rate_after(50).await);

    let throttle = Throttle::new();
    for _ in 0..100 {
        once(&throttle, Err(Fault::Throttled(ms(0)))).await.unwrap_err();
    }
    assert!((1.0..1.1).contains(&throttle.rate().unwrap()), "{throttle:?}");
}

#[tokio::test(start_paused = true)]
async fn turns_come_in_order_and_those_who_left_hold_nobody_up() {
    #[retry(tries = 1, throttle = throttle)]
    async fn call(throttle: &Throttle, number: u64, order: &Mutex<Vec<u64>>) -> Result<(), Fault> {
        order.lock().unwrap().push(number);
        Ok(())
    }

    let (throttle, order) = (held_for(secs(1)).await, Mutex::default());
    join_all((0..6).map(async |n| {
        sleep(ms(n)).await;
        call(&throttle, n, &order).await.unwrap();
    }))
    .await;
    assert_eq!(*order.lock().unwrap(), [0, 1, 2, 3, 4, 5]);

    let (throttle, start) = (held_for(secs(2)).await, Instant::now());
    let leavers = join_all((0..500).map(|_| timeout(secs(1), once(&throttle, Ok(1)))));
    let (left, last) = tokio::join!(leavers, async {
        sleep(ms(1)).await;
        once(&throttle, Ok(2)).await
    });
    assert!(left.iter().all(Result::is_err));
    assert_eq!(last, Ok(2));
    assert!(start.elapsed() <= ms(2100), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_cancel_an_open_breaker_and_a_turn_that_is_too_far_off_each_end_the_call_without_a_try() {
    #[retry(
        deadline = deadline,
        throttle = throttle,
        breaker = breaker,
        cancel = token,
        on_give_up = |event| assert_eq!((event.attempts(), event.reason()), (0, reason)),
    )]
    async fn call(
        throttle: &Throttle,
        breaker: &Breaker,
        token: &CancelToken,
        deadline: Duration,
        reason: StopReason,
    ) -> Result<u8, Fault> {
        Ok(1)
    }
    #[retry(tries = 1, breaker = breaker)]
    async fn open(breaker: &Breaker) -> Result<u8, Fault> {
        DOWN
    }

    let (throttle, start) = (held_for(secs(30)).await, Instant::now());
    let (breaker, token) = (Breaker::new().min_calls(1), CancelToken::new());
    let refused =
        call(&throttle, &breaker, &token, secs(29), StopReason::Throttled).await.unwrap_err();
    assert_eq!((refused.classes(), refused), (Classes::NONE, Aborted::Throttled.into()));

    let cancel = async {
        sleep(secs(1)).await;
        token.cancel();
    };
    let (cancelled, ()) =
        tokio::join!(call(&throttle, &breaker, &token, secs(99), StopReason::Cancelled), cancel);
    assert!(cancelled.unwrap_err().classes().contains(Class::Cancelled));

    open(&breaker).await.unwrap_err();
    let shut_out =
        call(&throttle, &breaker, &CancelToken::new(), secs(99), StopReason::CircuitOpen).await;
    assert_eq!((shut_out, start.elapsed()), (Err(Aborted::CircuitOpen.into()), secs(1)));
}

#[tokio::test(start_paused = true)]
async fn hundreds_of_callers_find_a_limit_and_lose_no_call() {
    #[retry(tries = 5, throttle = throttle)]
    async fn call(throttle: &Throttle, windows: &[AtomicU32], start: Instant) -> Result<(), Fault> {
        let is_within =
            windows[usize::try_from(start.elapsed().as_secs()).unwrap()].fetch_add(1, SeqCst) < 200;
        sleep(ms(20)).await;
        if is_within {
            Ok(())
        } else {
            Err(Fault::Throttled(ms(1000) - ms(start.elapsed().subsec_millis().into())))
        }
    }

    let (throttle, start) = (Throttle::new(), Instant::now());
    let windows: Vec<_> = (0..600).map(|_| AtomicU32::new(0)).collect();
    join_all((0..300).map(async |_| {
        for _ in 0..40 {
            call(&throttle, &windows, start).await.unwrap();
        }
    }))
    .await;
    let requests: u32 = windows.iter().map(|window| window.load(SeqCst)).sum();
    assert!(requests < 12_600 && start.elapsed() < secs(69), "{requests} in {:?}", start.elapsed());
}

/// Callers that wait at one throttle, each in its own task.
struct Crowd {
    profile: Profile,
    wake_ups: AtomicU32,
    admitted_at: Mutex<Vec<Instant>>,
}

impl Crowd {
    /// Its throttle has just been refused, after `accepted` calls.
    async fn paced_after(accepted: u32) -> Arc<Self> {
        let profile = Profile::new().throttle(Throttle::new());
        let crowd = Self { profile, wake_ups: AtomicU32::new(0), admitted_at: Mutex::default() };
        for _ in 0..accepted {
            crowd.call(true).await;
        }
        crowd.call(false).await;
        crowd.admitted_at.lock().unwrap().clear();
        Arc::new(crowd)
    }

    async fn call(&self, is_accepted: bool) {
        let mut retries = Retries::new(&self.profile);
        while let Some(wait) = retries.admit().unwrap() {
            sleep(wait).await;
            self.wake_ups.fetch_add(1, SeqCst);
        }
        self.admitted_at.lock().unwrap().push(Instant::now());
        if is_accepted {
            retries.succeeded();
        } else {
            retries.next_for(&Fault::Throttled(ms(0))).unwrap();
        }
    }

    /// A second refusal ends the slow start, so the rate stays near 200 for seconds.
    async fn steady() -> Arc<Self> {
        let crowd = Self::paced_after(200).await;
        crowd.call(false).await;
        crowd.admitted_at.lock().unwrap().clear();
        crowd
    }

    fn join(self: &Arc<Self>, callers: u32) -> Vec<JoinHandle<()>> {
        let spawn = |crowd: Arc<Self>| tokio::spawn(async move { crowd.call(true).await });
        (0..callers).map(|_| spawn(self.clone())).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiter_wakes_only_a_few_times_however_long_the_line_is() {
    for callers in [1000, 10_000] {
        let crowd = Crowd::steady().await;
        join_all(crowd.join(callers)).await.into_iter().for_each(Result::unwrap);
        let each = crowd.wake_ups.load(SeqCst) / callers;
        assert!(each <= 16, "{each} wake-ups for each of {callers}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_line_keeps_up_with_a_rate_that_rises() {
    // Each success adds one to the rate, so 10,000 turns from 10 a second take ln(1,000) seconds.
    let (crowd, start) = (Crowd::paced_after(10).await, Instant::now());
    join_all(crowd.join(10_000)).await.into_iter().for_each(Result::unwrap);
    assert!(start.elapsed() < ms(7600), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn when_those_ahead_leave_a_waiter_follows_within_the_time_that_it_has_waited() {
    for patience in [ms(150), ms(700), secs(3)] {
        let (crowd, start) = (Crowd::steady().await, Instant::now());
        let (ahead, last) = (crowd.join(10_000), crowd.join(1));
        sleep(patience).await;
        ahead.iter().for_each(JoinHandle::abort);
        join_all(last).await.into_iter().for_each(Result::unwrap);
        assert!(start.elapsed() <= 2 * patience, "{:?} after {patience:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn sleepers_whose_turns_came_early_neither_hold_up_a_newcomer_nor_go_all_at_once() {
    let crowd = Crowd::steady().await;
    let (ahead, sleepers) = (crowd.join(9000), crowd.join(1000));
    sleep(ms(3300)).await;
    ahead.iter().for_each(JoinHandle::abort);

    let start = Instant::now();
    crowd.call(true).await;
    assert!(start.elapsed() <= ms(500), "{:?}", start.elapsed());

    join_all(sleepers).await.into_iter().for_each(Result::unwrap);
    let times = crowd.admitted_at.lock().unwrap();
    assert!(times.windows(100).all(|hundred| hundred[99] - hundred[0] > ms(100)));
}

#[test]
fn blocking_and_async_callers_on_many_threads_all_get_their_turns() {
    fn answer(requests: &AtomicU32) -> Result<(), Fault> {
        if requests.fetch_add(1, SeqCst) % 400 == 399 {
            Err(Fault::Throttled(ms(5)))
        } else {
            Ok(())
        }
    }
    #[retry(tries = 9, backoff = "none", throttle = throttle)]
    fn blocking(throttle: &Throttle, requests: &AtomicU32) -> Result<(), Fault> {
        answer(requests)
    }
    #[retry(tries = 9, backoff = "none", throttle = throttle)]
    async fn awaited(throttle: &Throttle, requests: &AtomicU32) -> Result<(), Fault> {
        answer(requests)
    }

    let shared = Arc::new((Throttle::new(), AtomicU32::new(0)));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let tasks = (0..16).map(|_| {
        let shared = shared.clone();
        runtime.spawn(async move {
            for _ in 0..50 {
                // One that is dropped at once must leave the line as it was.
                let _ = futures::FutureExt::now_or_never(once(&shared.0, Ok(1)));
                awaited(&shared.0, &shared.1).await.unwrap();
            }
        })
    });
    let tasks: Vec<_> = tasks.collect();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..100).for_each(|_| blocking(&shared.0, &shared.1).unwrap()));
        }
    });
    assert!(runtime.block_on(join_all(tasks)).iter().all(Result::is_ok));
    assert_eq!(shared.1.load(SeqCst), 1604);
}
