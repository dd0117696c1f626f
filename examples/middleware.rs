//! A reqwest client that retries by itself. One of its two hosts is dead, and the other is unaffected.
//!
//! Run it with `cargo run -F full --example middleware`. It starts its own server on loopback.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use axum::http::StatusCode;
use reqwest::redirect;
use retry_core::{Aborted, Breaker, Profile, RetryMiddleware};
use tokio::net::{TcpListener, TcpSocket};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let retry = RetryMiddleware::per_host(|| {
        Profile::new().breaker(Breaker::new().min_calls(6).failure_ratio(0.9))
    });
    let client =
        retry.client(reqwest::Client::builder().no_proxy(), redirect::Policy::default())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let flaky = format!("http://{}", listener.local_addr()?);
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(fail_every_other_time)).into_future(),
    );
    // Bound but not listening, so it refuses connections.
    let socket = TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let dead = format!("http://{}", socket.local_addr()?);

    for round in 1..=4 {
        let start = Instant::now();
        let error = client.get(&dead).send().await.unwrap_err();
        println!("dead host:  {error}, after {:.0?}", start.elapsed());
        let is_shut_out =
            matches!(&error, reqwest_middleware::Error::Middleware(it) if it.is::<Aborted>());
        assert_eq!(is_shut_out, round > 2);

        let status = client.get(&flaky).send().await?.status();
        println!("flaky host: {status}");
        assert!(status.is_success());
    }
    Ok(())
}

async fn fail_every_other_time() -> StatusCode {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    if REQUESTS.fetch_add(1, Relaxed).is_multiple_of(2) {
        StatusCode::SERVICE_UNAVAILABLE
    } else {
        StatusCode::OK
    }
}
