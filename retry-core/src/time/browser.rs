//! `wasm32-unknown-unknown`, where `std` has no clock, timer or randomness. With feature `wasm-js`
//! they come from JavaScript.

#[cfg(feature = "wasm-js")]
pub(crate) use javascript::*;
#[cfg(not(feature = "wasm-js"))]
pub(crate) use missing::*;

#[cfg(feature = "wasm-js")]
mod javascript {
    use core::time::Duration;

    use gloo_timers::future::TimeoutFuture;
    use send_wrapper::SendWrapper;
    pub(crate) use web_time::Instant;

    /// Wrapped so that a future stays `Send`. There is only one thread.
    pub type Delay = SendWrapper<TimeoutFuture>;

    pub(crate) fn now() -> Instant {
        Instant::now()
    }

    #[cfg(feature = "http")]
    #[expect(clippy::unnecessary_wraps)]
    pub(crate) fn wall_clock() -> Option<std::time::SystemTime> {
        Some(web_time::web::SystemTimeExt::to_std(web_time::SystemTime::now()))
    }

    pub(crate) fn delay(wait: Duration) -> Delay {
        // `setTimeout` takes whole milliseconds, and fires at once if they overflow an `i32`.
        let millis = i32::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(i32::MAX);
        SendWrapper::new(TimeoutFuture::new(millis.unsigned_abs()))
    }

    pub(crate) fn random() -> u64 {
        js_sys::Math::random().to_bits()
    }
}

#[cfg(not(feature = "wasm-js"))]
mod missing {
    pub(crate) use std::time::Instant;

    pub(crate) fn now() -> Instant {
        panic!("retry-core has no clock on this target: enable its feature `wasm-js`")
    }

    #[cfg(feature = "http")]
    pub(crate) fn wall_clock() -> Option<std::time::SystemTime> {
        None
    }

    /// Panics unless the program has enabled futures-timer's own feature `wasm-bindgen`. That can
    /// be detected only by size: without it, `Delay` is one pointer and needs a thread.
    #[cfg(any(feature = "tokio", feature = "futures-timer"))]
    pub(crate) fn require_timer() {
        #[cfg(feature = "futures-timer")]
        if size_of::<futures_timer::Delay>() > size_of::<usize>() {
            return;
        }
        panic!("retry-core has no timer on this target: enable its feature `wasm-js`")
    }
}
