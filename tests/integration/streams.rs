//! A stream that is opened again where it failed.

use std::sync::Mutex;

use futures::stream::{self, BoxStream, FusedStream};
use futures::{StreamExt, future};
use retry_core::{Aborted, Backoff, Class, Policy, Profile, RetryStream};
use tokio::time::Instant;

use crate::support::{Fault, secs};

/// What one connection does: how many numbers it gives, a second apart, and how it then ends.
#[derive(Clone)]
enum End {
    Refused,
    Fails(u32, Fault),
    Hangs(u32),
    Done(u32),
}

/// The items, and the cursor and the second of each opening.
type Read = (Vec<Result<u32, Fault>>, Vec<(u32, u64)>);

async fn read(policy: Policy, connections: &[End]) -> Read {
    read_under(profile(policy), connections).await
}

fn profile(policy: Policy) -> Profile {
    let policy = policy.backoff(Backoff::exp(secs(10)));
    Profile::new().policy(policy).on(&[Class::Transient]).timeout(secs(5))
}

async fn read_under(profile: Profile, connections: &[End]) -> Read {
    let (start, opened) = (Instant::now(), Mutex::new(Vec::new()));
    let open = |from: u32| {
        let mut opened = opened.lock().unwrap();
        opened.push((from, start.elapsed().as_secs()));
        let (count, end): (_, BoxStream<'_, _>) = match connections[opened.len() - 1].clone() {
            End::Refused => return future::err(Fault::Unavailable),
            End::Fails(count, error) => (count, stream::repeat(Err(error)).boxed()),
            End::Hangs(count) => (count, stream::pending().boxed()),
            End::Done(count) => (count, stream::empty().boxed()),
        };
        let slowly = async |number| {
            tokio::time::sleep(secs(1)).await;
            Ok(number)
        };
        future::ok(stream::iter(from..from + count).then(slowly).chain(end))
    };
    let mut numbers =
        std::pin::pin!(RetryStream::new(profile, 0, open, |next, number| *next = number + 1));
    let items = numbers.as_mut().collect().await;
    assert!(numbers.is_terminated() && numbers.next().await.is_none());
    (items, opened.lock().unwrap().clone())
}

const CUT: Fault = Fault::Unavailable;

#[tokio::test(start_paused = true)]
async fn it_resumes_from_the_cursor_and_an_item_resets_the_count() {
    let connections = [
        End::Refused,
        End::Fails(0, CUT),
        End::Fails(2, CUT),
        End::Refused,
        End::Hangs(1),
        End::Done(1),
    ];
    let (items, opened) = read(Policy::new().tries(3), &connections).await;
    assert_eq!(items, [Ok(0), Ok(1), Ok(2), Ok(3)]);
    assert_eq!(opened, [(0, 0), (0, 10), (0, 30), (2, 42), (2, 62), (3, 78)]);
}

#[tokio::test(start_paused = true)]
async fn it_ends_with_the_error_that_is_not_retried() {
    assert_eq!(
        read(Policy::new(), &[End::Fails(1, Fault::Fatal)]).await.0,
        [Ok(0), Err(Fault::Fatal)]
    );
    let (items, _) = read(Policy::new().tries(2), &[End::Fails(1, CUT), End::Hangs(0)]).await;
    assert_eq!(items, [Ok(0), Err(Aborted::TimedOut.into())]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_limits_each_outage_and_not_the_stream() {
    let connections = [End::Fails(100, CUT), End::Fails(100, CUT), End::Refused];
    let (items, opened) = read(Policy::new().deadline(secs(15)), &connections).await;
    assert_eq!((items.len(), opened), (201, vec![(0, 0), (100, 110), (200, 220)]));
}

#[tokio::test(start_paused = true)]
async fn with_reset_after_only_a_connection_that_lasted_resets_the_count() {
    let profile = || profile(Policy::new().tries(3)).reset_after(secs(60));
    let greets = End::Fails(1, CUT);
    let (items, opened) = read_under(profile(), &vec![greets.clone(); 9]).await;
    assert_eq!((items, opened.len()), (vec![Ok(0), Ok(1), Ok(2), Err(CUT)], 3));

    let mut connections = vec![greets; 9];
    connections[2] = End::Fails(60, CUT);
    assert_eq!(read_under(profile(), &connections).await.1.len(), 5);
}

#[tokio::test(start_paused = true)]
async fn with_reopen_at_end_a_clean_end_is_a_disconnection_that_only_classes_judge() {
    let read = async |classes: &[Class]| {
        let open = |from: u32| future::ok(stream::iter((from..2).take(1).map(Ok::<_, Fault>)));
        let items =
            RetryStream::new(profile(Policy::new()).on(classes), 0, open, |next, _| *next += 1)
                .reopen_at_end()
                .when(|_| unreachable!())
                .decide(|_, _| unreachable!());
        let (items, log) = retry_core::test::record_async(items.collect::<Vec<_>>()).await;
        (items, log.waits().to_vec())
    };
    let ended = || Err(Aborted::StreamEnded.into());
    let waits = vec![secs(10), secs(10), secs(20)];
    assert_eq!(read(&[Class::Disconnected]).await, (vec![Ok(0), Ok(1), ended()], waits));
    assert_eq!(read(&[Class::Timeout]).await, (vec![Ok(0), ended()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_clean_end_that_is_reopened_costs_the_guards_nothing() {
    let guarded = profile(Policy::new().forever())
        .budget(retry_core::Budget::new(10, 0.1))
        .breaker(retry_core::Breaker::new().min_calls(1));
    let mut connections = 0;
    // Two connections in three are quiet.
    let open = |from: u32| {
        connections += 1;
        future::ok(stream::iter((connections % 3 == 0).then_some(Ok::<_, Fault>(from))))
    };
    let items = RetryStream::new(guarded, 0, open, |next, _| *next += 1).reopen_at_end();
    assert_eq!(items.take(50).collect::<Vec<_>>().await, Vec::from_iter((0..50).map(Ok)));
}
