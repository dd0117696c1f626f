//! Options that use the arguments, beside a body that does too.

#![deny(warnings)]

use std::error::Error;
use std::io::{self, Write};
use std::pin::{Pin, pin};

use retry_core::retry;

use crate::support::Flaky;

#[tokio::test]
async fn an_async_repair_leaves_the_future_send_when_the_error_is_not_sync() {
    type NotSync = Box<dyn Error + Send>;
    async fn login() -> Result<(), NotSync> {
        tokio::task::yield_now().await;
        Ok(())
    }
    #[retry(backoff = "none", before_retry = async |_| login().await)]
    async fn get(flaky: &Flaky) -> Result<usize, NotSync> {
        flaky.call(()).map_err(|error| Box::new(error) as NotSync)
    }
    assert_eq!(tokio::spawn(async { get(&Flaky::new()).await.ok() }).await.unwrap(), Some(3));
}

#[tokio::test(start_paused = true)]
async fn the_timer_of_a_timeout_may_read_an_argument_that_the_body_reads() {
    #[retry(timeout = "1s", sleep = |wait| tokio::time::sleep(wait * *pinned * **optional.as_ref().unwrap()))]
    async fn send(
        flaky: &Flaky,
        pinned: Pin<&mut u32>,
        optional: Option<&mut u32>,
    ) -> io::Result<usize> {
        flaky.call((*pinned, optional.is_some()))
    }
    assert_eq!(send(&Flaky::new(), pin!(1), Some(&mut 1)).await.unwrap(), 3);
}

#[test]
fn a_mut_that_only_a_hook_needs_is_not_called_unused() {
    #[retry(backoff = "none", on_retry = |_| *count += 1)]
    fn send(
        flaky: &Flaky,
        mut count: Pin<&mut u8>,
        sink: Option<&mut (impl Write + ?Sized)>,
    ) -> io::Result<usize> {
        flaky.call((*count, sink.is_some()))
    }
    let flaky = Flaky::new();
    send(&flaky, pin!(0), Some(&mut io::sink())).unwrap();
    assert_eq!(flaky.seen(), ["(0, true)", "(1, true)", "(2, true)"]);
}

#[tokio::test]
async fn a_filter_beside_a_fallback_may_await() {
    use std::future::ready;

    #[retry(backoff = "none", on = [io::ErrorKind::TimedOut if ready(true).await], fallback = Err)]
    async fn send(flaky: &Flaky) -> io::Result<usize> {
        flaky.call(())
    }
    assert_eq!(send(&Flaky::new()).await.unwrap(), 3);
}

#[tokio::test]
async fn a_type_is_not_taken_for_another_of_its_name() {
    mod gpio {
        pub struct Pin<T>(pub T);
    }
    #[retry(backoff = "none")]
    fn send(
        flaky: &Flaky,
        pin: gpio::Pin<&mut u8>,
        text: &str,
        other: String,
    ) -> impl Future<Output = io::Result<usize>> {
        assert!(text.is_empty());
        let text = other;
        let moved = text;
        async move { flaky.call((*pin.0, moved)) }
    }
    let flaky = Flaky::new();
    send(&flaky, gpio::Pin(&mut 7), "", "a".into()).await.unwrap();
    flaky.assert_thrice((7, "a"));
}
