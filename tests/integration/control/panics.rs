use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use retry_core::{Class, Policy, StopReason, retry, test};

use crate::support::{Fault, panic_of};

#[retry(backoff = "none", catch_panics)]
#[test]
fn a_test_can_be_retried() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    assert_eq!(RUNS.fetch_add(1, Relaxed), 2);
}

#[retry(backoff = "none", catch_panics)]
#[tokio::test]
async fn and_so_can_an_async_one() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    tokio::task::yield_now().await;
    assert_eq!(RUNS.fetch_add(1, Relaxed), 2);
}

#[test]
fn out_of_tries_the_last_panic_goes_on_after_on_give_up_and_without_the_fallback() {
    #[retry(
        catch_panics,
        attempt = attempt,
        on_give_up = |event| seen.push((event.error().is_some(), event.reason())),
        fallback = |_| Ok(0),
    )]
    fn call(seen: &mut Vec<(bool, StopReason)>) -> Result<u8, Fault> {
        panic_any(attempt.number())
    }
    let mut seen = Vec::new();
    let panic = catch_unwind(AssertUnwindSafe(|| test::record(|| call(&mut seen)))).unwrap_err();
    assert_eq!((panic.downcast_ref(), seen), (Some(&3_u32), vec![(false, StopReason::Exhausted)]));
}

#[test]
fn any_type_may_be_returned_and_err_none_and_false_still_fail() {
    macro_rules! attempts {
        ($type:ty = $value:expr) => {{
            #[retry(catch_panics)]
            fn call() -> $type {
                $value
            }
            test::record(call).1.attempts("call")
        }};
    }
    assert_eq!(
        [attempts!(u8 = 0), attempts!(bool = true), attempts!(Result<u8, u8> = Ok(0))],
        [1; 3]
    );
    assert_eq!(
        [attempts!(Option<u8> = None), attempts!(bool = false), attempts!(Result<u8, u8> = Err(0))],
        [3; 3]
    );
}

#[test]
fn an_argument_is_restored_after_a_panic() {
    #[retry(backoff = "none", catch_panics, attempt = attempt)]
    fn call(mut list: Vec<u32>) -> Vec<u32> {
        list.push(attempt.number());
        assert!(attempt.is_last());
        list
    }
    assert_eq!(call(vec![0]), [0, 3]);
}

#[tokio::test]
async fn a_closure_that_panics_before_it_makes_its_future_is_retried_too() {
    let mut calls = 0;
    let make = || {
        calls += 1;
        assert_eq!(calls, 3);
        std::future::ready(Ok::<_, Fault>(calls))
    };
    assert_eq!(test::record_async(Policy::new().retry_async(make).catch_panics()).await.0, Ok(3));

    let (policy, mut calls) = (Policy::new(), 0);
    let with_state = policy.retry_async_with(&mut calls, async |calls| {
        *calls += 1;
        assert_eq!(*calls, 2);
        Ok::<_, Fault>(*calls)
    });
    assert_eq!(test::record_async(with_state.catch_panics().run()).await.0, Ok(2));
}

#[test]
fn a_closure_refuses_it_after_a_filter() {
    let call = || Policy::new().retry(|| Ok::<u8, Fault>(0));
    assert!(panic_of(|| call().on([Class::Timeout]).catch_panics()).contains("remove that filter"));
    assert!(panic_of(|| call().when(|_| true).catch_panics()).contains("remove that filter"));
}
