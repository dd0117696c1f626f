//! Waits that block the thread.

use core::pin::Pin;
use core::time::Duration;

use super::needs_timer;

/// Implemented for `Duration` only under `std`, so that a build without it gets the compile error
/// below.
#[diagnostic::on_unimplemented(
    message = "retry-core was built without `std`, so it cannot put a thread to sleep",
    label = "this has to wait between attempts",
    note = "enable its feature `std`, or give your own delay: `sleep = my_sleep`"
)]
pub trait BlockingWait: Copy + Into<Duration> {
    fn sleep(self);
    fn sleep_unless(self, cancelled: Pin<&mut dyn Future<Output = ()>>);
}

#[cfg(feature = "std")]
impl BlockingWait for Duration {
    fn sleep(self) {
        require_threads();
        std::thread::sleep(self);
    }

    fn sleep_unless(self, mut cancelled: Pin<&mut dyn Future<Output = ()>>) {
        use std::sync::{Arc, mpsc};
        use std::task::{Context, Wake, Waker};

        // Not `thread::park`, which would swallow an unpark meant for the caller.
        struct Signal(mpsc::Sender<()>);
        impl Wake for Signal {
            fn wake(self: Arc<Self>) {
                // The wait may be over already.
                let _ = self.0.send(());
            }
        }

        require_threads();
        let began = std::time::Instant::now();
        let (sender, woken) = mpsc::channel();
        let waker = Waker::from(Arc::new(Signal(sender)));
        while cancelled.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
            && woken.recv_timeout(self.saturating_sub(began.elapsed())).is_ok()
        {}
    }
}

#[cfg(feature = "std")]
fn require_threads() {
    #[cfg(all(target_arch = "wasm32", target_os = "unknown", not(target_feature = "atomics")))]
    panic!(
        "a browser's thread cannot wait: retry an async function, with retry-core's feature `wasm-js`"
    );
}

#[cold]
#[inline(never)]
pub fn block<W: BlockingWait>(wait: W) {
    block_with(wait.into(), |_| wait.sleep());
}

#[cold]
pub fn block_unless<W: BlockingWait>(wait: W, cancelled: impl Future<Output = ()>) {
    block_with(wait.into(), |_| wait.sleep_unless(core::pin::pin!(cancelled)));
}

pub fn block_with(wait: Duration, sleep: impl FnOnce(Duration)) {
    let _waiting = crate::report::start_waiting_gauge();
    if needs_timer(wait) {
        sleep(wait);
    }
}
