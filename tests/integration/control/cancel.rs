use std::sync::mpsc;

use retry_core::{Aborted, CancelToken, StopReason, retry};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::support::{Fault, secs};

const CANCELLED: Result<(), Fault> = Err(Fault::Aborted(Aborted::Cancelled));

/// Runs the same tests with our token and with tokio-util's.
macro_rules! with_token {
    ($module:ident: $token:ty) => {
        mod $module {
            use super::*;

            #[retry(tries = forever, backoff = "fixed(1w)", cancel = token, on_retry = |_| waiting.send(()).unwrap())]
            fn blocking(token: $token, waiting: &mpsc::Sender<()>) -> Result<(), Fault> {
                drop(token);
                Err(Fault::Unavailable)
            }

            #[tokio::test(start_paused = true)]
            async fn it_ends_an_async_wait_at_once() {
                #[retry(backoff = "fixed(1h)", cancel = token, on_give_up = |event| {
                    end.send((event.attempts(), event.reason())).unwrap();
                })]
                async fn fail(token: $token, end: mpsc::Sender<(u32, StopReason)>) -> Result<(), Fault> {
                    Err(Fault::Unavailable)
                }
                let (token, start) = (<$token>::new(), Instant::now());
                let (end, ended) = mpsc::channel();
                let call = tokio::spawn(fail(token.clone(), end));
                sleep(secs(5)).await;
                token.cancel();
                assert_eq!((call.await.unwrap(), start.elapsed()), (CANCELLED, secs(5)));
                assert_eq!(ended.try_recv(), Ok((1, StopReason::Cancelled)));
            }

            #[test]
            fn it_ends_the_blocking_waits_of_many_threads() {
                let (token, (waiting, waits)) = (<$token>::new(), mpsc::channel());
                std::thread::scope(|scope| {
                    let callers = [(); 16].map(|()| scope.spawn(|| blocking(token.clone(), &waiting)));
                    assert_eq!(waits.iter().take(16).count(), 16);
                    token.cancel();
                    assert!(callers.into_iter().all(|caller| caller.join().unwrap() == CANCELLED));
                });
            }

            #[test]
            fn a_blocking_wait_ends_on_its_own_too() {
                #[retry(backoff = "fixed(1ms)", cancel = token, attempt = attempt)]
                fn third(token: &$token) -> Result<(), Fault> {
                    if attempt.is_last() { Ok(()) } else { Err(Fault::Unavailable) }
                }
                assert_eq!(third(&<$token>::new()), Ok(()));
            }

            #[test]
            fn it_is_checked_before_the_first_attempt_and_before_the_hooks() {
                #[retry(cancel = token, before_retry = |_| panic!("repaired"), on_retry = |_| panic!("announced"))]
                fn cancel_itself(token: &$token, calls: &mut u32) -> Result<(), Fault> {
                    *calls += 1;
                    token.cancel();
                    Err(Fault::Unavailable)
                }
                let (token, mut calls) = (<$token>::new(), 0);
                assert_eq!(cancel_itself(&token, &mut calls), CANCELLED);
                assert_eq!(cancel_itself(&token, &mut calls), CANCELLED);
                assert_eq!(calls, 1);
            }
        }
    };
}

with_token!(ours: CancelToken);
with_token!(tokio_utils: CancellationToken);
