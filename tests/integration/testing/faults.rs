//! `Faults::fail`, and the counts of attempts.

use std::error::Error;
use std::io;

use retry_core::test::{self, Faults};
use retry_core::{Class, Policy, Profile, RetryLayer, RetryMiddleware, retry};
use tower::{BoxError, Layer, ServiceExt};

use crate::support::{Fault, block_on, panic_of, secs, serve, timed_out};

#[retry(backoff = "fixed(1s)", on = [Transient], fallback = |_| Ok(0))]
fn charge(runs: &mut u8) -> Result<u8, Fault> {
    *runs += 1;
    Ok(*runs)
}

#[test]
fn the_first_attempts_fail_without_running_the_body_and_meet_the_filters_hints_and_hooks() {
    let faults =
        Faults::new()
            .fail("charge", 1, || Fault::Unavailable)
            .fail("faults::charge", 1, || Fault::Throttled(secs(9)));
    for _ in 0..2 {
        let (result, log) = faults.record(|| charge(&mut 0));
        assert_eq!(
            (result, log.waits(), log.attempts("charge")),
            (Ok(1), &[secs(1), secs(9)][..], 3)
        );
    }
    let (results, log) = Faults::new()
        .fail("charge", 1, || Fault::Fatal)
        .record(|| [charge(&mut 0), charge(&mut 0)]);
    assert_eq!((results, log.attempts("charge")), ([Ok(0), Ok(1)], 2));
}

#[test]
fn it_serves_each_sort_of_error_in_sync_and_async_functions() {
    macro_rules! check {
        ($($type:ty = $error:expr;)*) => {$({
            #[retry(tries = 1)]
            fn blocking() -> Result<(), $type> {
                Ok(())
            }
            #[retry(tries = 1, deadline = "1h")]
            async fn awaited() -> Result<(), $type> {
                Ok(())
            }
            let error = || -> $type { $error };
            let faults = Faults::new().fail("blocking", 1, error).fail("awaited", 1, error);
            let (results, _) = faults.record(|| [blocking(), block_on(awaited())]);
            assert_eq!(results.map(|it| it.unwrap_err().to_string()), [error().to_string(), error().to_string()]);
        })*};
    }
    check! {
        io::Error = timed_out();
        rusqlite::Error = rusqlite::Error::InvalidQuery;
        retry_core::Aborted = retry_core::Aborted::TimedOut;
        anyhow::Error = anyhow::anyhow!("down");
        eyre::Report = eyre::eyre!("down");
        Box<dyn Error> = "down".into();
        BoxError = "down".into();
        String = "down".into();
        &'static str = "down";
        Fault = Fault::Fatal;
    }
}

#[test]
fn an_error_that_borrows_compiles_and_can_be_given_a_static_one() {
    #[retry(tries = 1)]
    fn parse(text: &str) -> Result<(), &str> {
        Err(text)
    }
    #[retry(tries = 1)]
    fn boxed<'a>(text: &'a str) -> Result<(), Box<dyn Error + 'a>> {
        Err(text.into())
    }
    let text = String::from("own");
    let faults = Faults::new()
        .fail("parse", 1, || "given")
        .fail("boxed", 1, || Box::<dyn Error>::from("given"));
    let (results, _) = faults.record(|| (parse(&text), boxed(&text).unwrap_err().to_string()));
    assert_eq!(results, (Err("given"), "given".to_owned()));
}

#[tokio::test]
async fn it_serves_closures_the_layer_and_the_middleware() {
    static NAMED: Profile = Profile::new().name("bank");
    fn in_function<T: Default>() -> Result<T, u16> {
        Policy::new().retry(|| Ok(T::default())).run()
    }
    let (result, log) = Faults::new().fail("in_function", 2, || 503_u16).record(in_function::<u8>);
    assert_eq!((result, log.attempts("in_function")), (Ok(0), 3));

    let faults = Faults::new().fail("bank", 2, timed_out);
    let (mut runs, service) =
        (0, RetryLayer::new(&NAMED).layer(tower::service_fn(async |()| io::Result::Ok(()))));
    let closure = NAMED.retry_async(|| {
        runs += 1;
        async { io::Result::Ok(()) }
    });
    let (mut state, with_state) = ((), async |(): &mut ()| io::Result::Ok(()));
    for (result, log) in [
        faults.record_async(closure).await,
        faults.record_async(NAMED.retry_async_with(&mut state, with_state).run()).await,
        faults.record_async(service.oneshot(())).await,
    ] {
        assert_eq!((result.is_ok(), log.attempts("bank")), (true, 3));
    }
    assert_eq!(runs, 1);

    let url = serve(axum::Router::new().fallback(async || "up")).await;
    let retry = RetryMiddleware::new(&NAMED).classify(|_| Class::Timeout);
    let client = retry
        .client(reqwest::Client::builder().no_proxy(), reqwest::redirect::Policy::none())
        .unwrap();
    let faults =
        Faults::new().fail("bank", 2, || reqwest_middleware::Error::middleware(timed_out()));
    let (get, log) = faults.record_async(client.get(&url).send()).await;
    assert_eq!((get.is_ok(), log.attempts("bank")), (true, 3));
    let (post, log) = faults.record_async(client.post(&url).send()).await;
    assert_eq!((post.is_ok(), log.attempts("bank")), (false, 1));
}

#[test]
fn a_name_that_is_never_reached_or_an_error_that_does_not_fit_panics_with_the_cause() {
    #[retry]
    fn unknown_type() -> Result<(), u16> {
        Ok(())
    }
    #[retry(catch_panics)]
    fn swallowing() {}

    for faults in [
        Faults::new().fail("arge", 1, timed_out),
        Faults::new().skip("arge"),
        Faults::new().include("arge"),
    ] {
        assert_eq!(
            panic_of(|| faults.record(|| charge(&mut 0))),
            "no retried call named `arge` was made on this thread or task; those made: `integration::testing::faults::charge`"
        );
    }
    let message = panic_of(|| Faults::new().fail("charge", 1, timed_out).record(|| charge(&mut 0)));
    assert!(
        message.contains("with a `std::io::error::Error`") && message.contains("Fault>"),
        "{message}"
    );
    let message = panic_of(|| Faults::new().fail("unknown_type", 1, || 1_u16).record(unknown_type));
    assert!(message.contains("That type must be built in"), "{message}");
    assert!(
        panic_of(|| Faults::new().fail("swallowing", 1, timed_out).record(swallowing))
            .contains("cannot make")
    );
}

#[test]
fn the_counts_show_nested_retries_multiplying() {
    #[retry]
    fn inner() -> bool {
        false
    }
    #[retry(name = "checkout")]
    fn outer() -> bool {
        inner()
    }
    let (_, log) = test::record(outer);
    assert_eq!(["outer", "checkout", "inner", "nner"].map(|name| log.attempts(name)), [3, 3, 9, 0]);
}
