//! A service that is sometimes slow, with and without `hedge`, and one that limits its rate, with and
//! without `throttle`.
//!
//! Run it with `cargo run -F full --example overload`. It starts its own servers on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use futures::{StreamExt, stream};
use retry_core::http::CheckStatus;
use retry_core::{Throttle, retry};

struct Client {
    http: reqwest::Client,
    url: String,
    throttle: Throttle,
}

#[retry(tries = 5, on = [Transient])]
impl Client {
    #[retry]
    async fn plain(&self) -> anyhow::Result<()> {
        self.get().await
    }

    #[retry(hedge = "50ms")]
    async fn hedged(&self) -> anyhow::Result<()> {
        self.get().await
    }

    #[retry(throttle = self.throttle)]
    async fn throttled(&self) -> anyhow::Result<()> {
        self.get().await
    }

    async fn get(&self) -> anyhow::Result<()> {
        self.http.get(&self.url).send().await?.check_status()?;
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Trouble {
    /// One request in a hundred takes 50 times as long.
    SlowTail,
    /// 200 requests in each second are served, and the rest get a 429.
    RateLimit,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    println!("{:28}{:>7}{:>6}{:>10}{:>14}", "", "calls", "lost", "requests", "slowest call");
    let plain = measure("slow tail", Trouble::SlowTail, Client::plain).await?;
    let hedged = measure("slow tail, hedge", Trouble::SlowTail, Client::hedged).await?;
    assert_eq!((plain, hedged), (0, 0));
    let plain = measure("rate limit", Trouble::RateLimit, Client::plain).await?;
    let throttled = measure("rate limit, throttle", Trouble::RateLimit, Client::throttled).await?;
    assert!(throttled < plain);
    Ok(())
}

/// Prints a row, and returns how many calls were lost.
async fn measure(
    name: &str,
    trouble: Trouble,
    call: impl AsyncFn(&Client) -> anyhow::Result<()>,
) -> anyhow::Result<usize> {
    const CALLS: usize = 1500;
    let (url, requests) = serve(trouble).await?;
    let client = Client {
        http: reqwest::Client::builder().no_proxy().build()?,
        url,
        throttle: Throttle::new(),
    };
    let timed = async |_| {
        let start = Instant::now();
        call(&client).await.map(|()| start.elapsed())
    };
    let callers = if let Trouble::SlowTail = trouble { 20 } else { 300 };
    let results: Vec<_> =
        stream::iter(0..CALLS).map(timed).buffer_unordered(callers).collect().await;
    let lost = results.iter().filter(|result| result.is_err()).count();
    let slowest = results.into_iter().flatten().max().unwrap_or_default().as_millis();
    println!("{name:28}{CALLS:7}{lost:6}{:10}{slowest:11} ms", requests.load(Relaxed));
    Ok(lost)
}

/// Returns the server's URL and its count of requests.
async fn serve(trouble: Trouble) -> anyhow::Result<(String, Arc<AtomicU32>)> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let (requests, window, start) =
        (Arc::new(AtomicU32::new(0)), Arc::new(std::sync::Mutex::new((0, 0))), Instant::now());
    let count = requests.clone();
    let answer = move || {
        let (number, second) = (count.fetch_add(1, Relaxed), start.elapsed().as_secs());
        let mut window = window.lock().unwrap();
        *window = (second, if window.0 == second { window.1 + 1 } else { 1 });
        let (millis, status) = match trouble {
            Trouble::SlowTail if number % 100 == 99 => (500, StatusCode::OK),
            Trouble::RateLimit if window.1 > 200 => (10, StatusCode::TOO_MANY_REQUESTS),
            _ => (10, StatusCode::OK),
        };
        async move {
            tokio::time::sleep(Duration::from_millis(millis)).await;
            status
        }
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok((url, requests))
}
