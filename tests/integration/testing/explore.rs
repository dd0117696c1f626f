//! Which runs `explore` makes, and what it says of them.

use std::cell::Cell;
use std::io;

use retry_core::test::{self, Faults};
use retry_core::{Breaker, Budget, CancelToken, Decision, Policy, retry};
use tokio::task::yield_now;

use crate::support::{DOWN, Fault, block_on, panic_of, secs};

type Call<'a> = &'a dyn Fn() -> Result<u8, Fault>;

#[retry]
fn read() -> Result<u8, Fault> {
    Ok(1)
}

/// Why `explore` leaves the only call of `scenario` alone.
#[track_caller]
fn why_left_alone<T>(mut scenario: impl FnMut() -> T) -> String {
    let message = panic_of(|| test::explore(|| drop(scenario())));
    assert!(message.starts_with("no call in the scenario could be disturbed"), "{message}");
    message.split_once("`: ").unwrap().1.to_owned()
}

macro_rules! function_with {
    ($($options:tt)*) => {{
        #[retry($($options)*)]
        fn call() -> Result<u8, Fault> {
            Ok(1)
        }
        call
    }};
}

#[test]
fn a_call_that_would_stop_after_a_timeout_is_left_alone() {
    static SPENT: Budget = Budget::new(2, 0.001);
    assert_eq!(why_left_alone(function_with!(on = [Connect])), "it does not retry a timeout");
    assert_eq!(why_left_alone(function_with!(except = [Transient])), "it does not retry a timeout");
    assert_eq!(why_left_alone(function_with!(except = [Io])), "it does not retry a timeout");
    assert_eq!(
        why_left_alone(function_with!(tries = 1)),
        "it would stop after a timeout (no tries left)"
    );
    assert!(
        why_left_alone(function_with!(deadline = "1m", backoff = "fixed(1h)")).contains("deadline")
    );
    assert!(why_left_alone(|| Policy::new().retry(|| DOWN).run()).contains("never succeeded"));

    let mut answers = [DOWN, Ok(1)].into_iter().cycle();
    assert!(
        why_left_alone(|| Policy::new().retry(|| answers.next().unwrap()).budget(&SPENT).run())
            .contains("budget")
    );
    let cancelling = || {
        let token = CancelToken::new();
        Policy::new().retry(|| Ok::<_, Fault>(()).map(|()| token.cancel())).cancel(&token).run()
    };
    assert!(why_left_alone(cancelling).contains("cancelled"));
}

#[test]
fn a_call_with_a_hook_on_errors_is_left_alone_unless_it_is_included_and_then_no_hook_runs() {
    let closure = || Policy::new().retry(|| Ok::<_, Fault>(1)).name("call");
    let calls: [(Call<'_>, &str); 8] = [
        (&function_with!(on = [Timeout, Fault::Fatal]), "a pattern"),
        (&function_with!(except = [Fault::Fatal]), "a pattern"),
        (&function_with!(when = |_| unreachable!()), "`when`"),
        (&function_with!(decide = |_, _| unreachable!()), "`decide`"),
        (&function_with!(before_retry = |_| Err(Fault::Fatal)), "`before_retry`"),
        (&|| closure().when(|_| unreachable!()).run(), "`when`"),
        (&|| closure().decide(|_, _| Decision::Stop).run(), "`decide`"),
        (&|| closure().before_retry(|_| Ok(false)).run(), "`before_retry`"),
    ];
    for (call, option) in calls {
        assert!(why_left_alone(call).starts_with(&format!("it has {option}, ")));
        assert_eq!(Faults::new().include("call").explore(|| assert_eq!(call(), Ok(1))).runs(), 2);
    }
}

#[test]
fn take_back_is_left_alone_and_cannot_be_included_and_so_is_what_is_skipped() {
    #[retry(take_back(text) = |error| error)]
    fn consume(text: String) -> Result<String, String> {
        Ok(text)
    }
    let other = function_with!();
    let scenario = || assert!(consume(String::new()).is_ok() && other().is_ok() && read().is_ok());
    let refusal = panic_of(|| Faults::new().include("consume").explore(scenario));
    assert!(refusal.starts_with("`consume` is included, but cannot be disturbed:"), "{refusal}");
    let explored = Faults::new().skip("call").explore(scenario);
    assert_eq!(
        explored.to_string(),
        "2 runs passed
- disturbed `integration::testing::explore::read`
- left `integration::testing::explore::call` alone: it is skipped
- left `integration::testing::explore::consume` alone: `take_back` needs a real error"
    );
}

#[test]
fn there_is_a_run_for_each_answer_and_with_a_timeout_for_each_wait() {
    #[retry(timeout = timeout)]
    async fn call(timeout: Option<std::time::Duration>) -> io::Result<()> {
        yield_now().await;
        yield_now().await;
        Ok(())
    }
    let runs = |timeout| {
        let twice = async || assert!(call(timeout).await.is_ok() && call(timeout).await.is_ok());
        block_on(test::explore_async(twice)).runs()
    };
    assert_eq!([runs(None), runs(Some(secs(3600)))], [1 + 2, 1 + 2 * 3]);
}

#[test]
fn the_message_says_which_call_and_which_attempt_it_was() {
    #[retry]
    fn add(total: &mut u8, amount: u8) -> Result<(), Fault> {
        *total += amount;
        Ok(())
    }
    let explore = |faults: Faults| {
        panic_of(|| {
            faults.explore(|| {
                let mut total = 0;
                [5, 0, 0].into_iter().rev().for_each(|amount| add(&mut total, amount).unwrap());
                assert_eq!(total, 5);
            })
        })
    };
    assert!(explore(Faults::new()).contains("lost after the first attempt of its third call:"));

    let after_a_failure = Faults::new().fail("add", 1, || Fault::Unavailable);
    let message = panic_of(|| {
        after_a_failure.explore(|| {
            let mut total = 0;
            add(&mut total, 5).unwrap();
            assert_eq!(total, 5);
        })
    });
    assert!(message.contains("lost after its second attempt:"), "{message}");
}

#[test]
fn an_outer_retry_that_repeats_a_safe_inner_one_is_the_one_that_is_named() {
    #[retry]
    fn inner(keys: &mut Vec<usize>, key: usize) -> io::Result<()> {
        keys.extend((!keys.contains(&key)).then_some(key));
        Ok(())
    }
    #[retry]
    fn outer(keys: &mut Vec<usize>) -> io::Result<()> {
        inner(keys, keys.len())
    }
    let message = panic_of(|| {
        test::explore(|| {
            let mut keys = Vec::new();
            outer(&mut keys).unwrap();
            assert_eq!(keys.len(), 1);
        })
    });
    assert!(message.contains("::outer` lost"), "{message}");
}

#[test]
fn a_scenario_that_shows_nothing_or_is_not_repeatable_or_too_large_panics() {
    assert!(
        panic_of(|| test::explore(|| ())).contains("it made no retried call on its own thread")
    );
    assert_eq!(panic_of(|| test::explore(|| panic!("my own"))), "my own");

    let runs = Cell::new(0);
    let only_once = || assert!(runs.replace(1) == 1 || read().is_ok());
    assert!(panic_of(|| test::explore(only_once)).contains("did not make that attempt"));
    runs.set(0);
    let keeps_state = || assert!(runs.replace(1) == 0 && read().is_ok(), "my own");
    assert!(panic_of(|| test::explore(keeps_state)).contains("before any fault:\n\nmy own"));

    let many = || (0..1000).for_each(|_| drop(read()));
    assert!(panic_of(|| test::explore(many)).contains("takes 1001 runs, and the limit is 1000"));
    assert!(
        panic_of(|| Faults::new().max_runs(1).explore(|| drop(read()))).contains("takes 2 runs")
    );
}

#[test]
fn a_cut_that_its_attempt_does_not_reach_is_listed() {
    #[retry(timeout = "1h")]
    async fn call(is_slow: bool) -> io::Result<()> {
        if is_slow {
            yield_now().await;
        }
        Ok(())
    }
    let is_first = Cell::new(true);
    let explored = block_on(test::explore_async(async || call(is_first.take()).await.unwrap()));
    assert_eq!(
        (explored.runs(), explored.unreached().count(), explored.disturbed().count()),
        (3, 1, 1)
    );
}

#[test]
fn a_fault_opens_no_breaker_and_no_run_sees_anothers_guards() {
    static BREAKER: Breaker = Breaker::new().min_calls(1);
    #[retry(breaker = BREAKER, timeout = "1h")]
    async fn call(answer: Result<u8, Fault>) -> Result<u8, Fault> {
        yield_now().await;
        answer
    }
    let explored = block_on(test::explore_async(async || {
        assert_eq!(call(Ok(1)).await, Ok(1));
        assert_eq!(call(DOWN).await, DOWN);
    }));
    assert_eq!((explored.runs(), BREAKER.state()), (4, retry_core::BreakerState::Closed));
}

#[test]
fn a_call_that_retries_a_lost_connection_and_no_timeout_loses_its_answer_too() {
    let calls: [Call<'_>; 2] =
        [&function_with!(on = [Connect, Disconnected]), &function_with!(except = [Timeout])];
    for call in calls {
        assert_eq!(test::explore(|| drop(call())).runs(), 2);
    }
}

#[test]
fn on_retry_runs_for_a_fault_as_it_may_change_the_next_attempt() {
    #[retry(keep = [key], on_retry = |_| key += step)]
    fn charge(keys: &mut Vec<u8>, mut key: u8, step: u8) -> io::Result<()> {
        keys.extend((!keys.contains(&key)).then_some(key));
        Ok(())
    }
    let explore = |step| {
        test::explore(|| {
            let mut keys = Vec::new();
            charge(&mut keys, 1, step).unwrap();
            assert_eq!(keys, [1]);
        })
    };
    assert_eq!(explore(0).runs(), 2);
    assert!(panic_of(|| explore(1)).starts_with("a retry is not safe"));

    let mut seen = Vec::new();
    test::explore(|| {
        let call = Policy::new().retry(|| Ok::<_, Fault>(1));
        call.on_retry(|event| seen.push((event.attempt(), event.error().is_some()))).run().unwrap();
    });
    assert_eq!(seen, [(1, false)]);
}

#[test]
fn a_hedge_starts_at_each_wait_of_its_attempt() {
    async fn insert_if_missing(rows: &Cell<u8>) -> io::Result<()> {
        if rows.get() == 0 {
            yield_now().await;
            yield_now().await;
            rows.set(rows.get() + 1);
            yield_now().await;
            yield_now().await;
        }
        Ok(())
    }
    #[retry(hedge = delay)]
    async fn call(rows: &Cell<u8>, delay: Option<std::time::Duration>) -> io::Result<()> {
        insert_if_missing(rows).await
    }
    let explore = |delay, is_closure| {
        block_on(test::explore_async(async || {
            let rows = Cell::new(0);
            let closure = Policy::new().retry_async(|| insert_if_missing(&rows));
            match (delay, is_closure) {
                (Some(delay), true) => closure.hedge(delay).await.unwrap(),
                (None, true) => closure.await.unwrap(),
                (_, false) => call(&rows, delay).await.unwrap(),
            }
            assert_eq!(rows.get(), 1);
        }))
    };
    for is_closure in [false, true] {
        assert_eq!(explore(None, is_closure).runs(), 2);
        let message = panic_of(|| explore(Some(secs(3600)), is_closure));
        assert!(message.contains("hedged in its first attempt, the first time"), "{message}");
    }
}

#[tokio::test]
async fn a_hedged_call_can_be_spawned_whatever_lifetimes_its_output_has() {
    #[retry(hedge = "1s")]
    async fn boxed() -> Result<u8, Box<dyn std::error::Error + Send + Sync>> {
        Ok(1)
    }
    #[retry(hedge = "1s", catch_panics)]
    async fn text() -> Result<std::borrow::Cow<'static, str>, &'static str> {
        Ok("two".into())
    }
    let both = tokio::spawn(async { (boxed().await.unwrap(), text().await.unwrap()) });
    assert_eq!(both.await.unwrap(), (1, "two".into()));
}
