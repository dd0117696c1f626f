//! What `checks.cjs` calls.

use std::io;
use std::time::Duration;

use retry_core::http::StatusError;
use retry_core::{Breaker, Classify, Policy, retry};
use wasm_bindgen::prelude::wasm_bindgen;

#[derive(Debug, thiserror::Error, Classify)]
#[error("down")]
struct Unavailable;

#[wasm_bindgen(start)]
fn show_panics() {
    console_error_panic_hook::set_once();
}

fn send<F: Future + Send>(future: F) -> F {
    future
}

/// The waits, in milliseconds, of a call that fails until its deadline.
#[wasm_bindgen]
pub async fn waits_until_the_deadline() -> Vec<f64> {
    #[retry(
        deadline = "10s",
        backoff = "fixed(1s, jitter = equal)",
        on = [Unavailable],
        on_retry = |event| waits.push(event.wait().as_secs_f64() * 1000.0),
    )]
    async fn fail(waits: &mut Vec<f64>) -> anyhow::Result<()> {
        Err(Unavailable.into())
    }
    let mut waits = Vec::new();
    send(fail(&mut waits)).await.unwrap_err();
    waits
}

/// The errors of two calls that hang, the first of which opens a breaker.
#[wasm_bindgen]
pub async fn cut_and_then_refused() -> Vec<String> {
    let (breaker, mut errors) = (Breaker::new().min_calls(1), Vec::new());
    for _ in 0..2 {
        let call = Policy::new().retry_async(std::future::pending::<io::Result<()>>);
        let error = call.timeout(Duration::from_secs(1)).breaker(&breaker).run().await.unwrap_err();
        errors.push(error.to_string());
    }
    errors
}

#[wasm_bindgen]
pub fn seconds_until(date: &str) -> Option<f64> {
    let headers = [(http::header::RETRY_AFTER, date.parse().ok()?)].into_iter().collect();
    Some(StatusError::new(http::StatusCode::TOO_MANY_REQUESTS, &headers).retry_after?.as_secs_f64())
}

#[retry(backoff = "fixed(1ms)", attempt = attempt)]
#[wasm_bindgen]
pub async fn third_try() -> Option<u32> {
    attempt.is_last().then_some(attempt.number())
}

#[retry(backoff = "fixed(1ms)")]
#[wasm_bindgen]
pub fn blocking() -> bool {
    false
}
