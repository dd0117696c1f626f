//! A binary of its own, for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use retry_core::{Breaker, Budget, CancelToken, Policy, Profile, RetryLayer, Throttle, retry};

thread_local!(static ALLOCATIONS: Cell<u32> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations<T>(run: impl FnOnce() -> io::Result<T>) -> u32 {
    let before = ALLOCATIONS.get();
    run().unwrap();
    ALLOCATIONS.get() - before
}

fn now<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("a success must not wait"),
    }
}

#[test]
fn success_allocates_only_to_clone_an_owned_argument() {
    static BUDGET: Budget = Budget::new(10, 0.1);
    static BREAKER: Breaker = Breaker::new();
    static TOKEN: CancelToken = CancelToken::new();

    #[retry(tries = 3, backoff = "exp(1s)", on = [Timeout, Io])]
    fn blocking(text: &str) -> io::Result<usize> {
        Ok(text.len())
    }
    #[retry(deadline = "1m", timeout = "1s", budget = BUDGET, breaker = BREAKER, cancel = TOKEN)]
    async fn guarded(text: &str) -> io::Result<usize> {
        Ok(text.len())
    }
    #[retry]
    fn owning(text: String) -> io::Result<String> {
        Ok(text)
    }

    let text = String::from("text");
    assert_eq!(allocations(|| blocking(&text)), 0);
    assert_eq!(allocations(|| now(guarded(&text))), 0);
    assert_eq!(allocations(|| Policy::new().retry(|| Ok(())).on_retry(|_| ()).run()), 0);
    assert_eq!(allocations(|| owning(text)), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_suspends_and_ends_before_its_hedge_allocates_nothing() {
    use tower::{Layer, Service};

    static PROFILE: Profile = Profile::new()
        .timeout(Duration::from_secs(1))
        .budget(Budget::new(10, 0.1))
        .breaker(Breaker::new())
        .throttle(Throttle::new());

    async fn work() -> io::Result<()> {
        tokio::time::sleep(Duration::from_millis(1)).await;
        Ok(())
    }
    #[retry(profile = PROFILE, hedge = "50ms")]
    async fn hedged() -> io::Result<()> {
        work().await
    }

    let delay = Duration::from_millis(50);
    let mut service = RetryLayer::new(&PROFILE).hedge(delay).layer(tower::service_fn(|()| work()));
    work().await.unwrap();
    let before = ALLOCATIONS.get();
    hedged().await.unwrap();
    PROFILE.retry_async(work).hedge(delay).run().await.unwrap();
    service.call(()).await.unwrap();
    assert_eq!(ALLOCATIONS.get() - before, 0);
}
