//! An HTTP client that honours `Retry-After` and refreshes an expired token.
//!
//! Run it with `cargo run -F full --example http_client`. It starts its own server on loopback.

use std::io;
use std::time::{Duration, Instant};

use retry_core::http::{CheckStatus, StatusError};
use retry_core::{Classify, RetryEvent, retry};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// The derive takes each variant's classes and hint from the error inside it.
#[derive(Debug, thiserror::Error, Classify)]
enum ApiError {
    #[error(transparent)]
    Transport(#[from] reqwest::Error),
    #[error(transparent)]
    Status(#[from] StatusError),
}

struct Api {
    http: reqwest::Client,
    url: String,
    token: String,
}

impl Api {
    #[retry(
        tries = 5,
        backoff = "exp(100ms, max = 5s, jitter = equal)",
        on = [Transient, StatusError { status: 401, .. }],
        on_retry = report,
        before_retry = async |error| self.refresh_token_after(error).await,
    )]
    async fn get(&mut self, path: &str) -> Result<String, ApiError> {
        let request = self.http.get(format!("{}{path}", self.url)).bearer_auth(&self.token);
        Ok(request.send().await?.check_status()?.text().await?)
    }

    async fn refresh_token_after(&mut self, error: &ApiError) -> Result<(), ApiError> {
        if let ApiError::Status(StatusError { status: 401, .. }) = error {
            let request = self.http.post(format!("{}/token", self.url));
            self.token = request.send().await?.check_status()?.text().await?;
            println!("  the token was refused, so a new one was fetched");
        }
        Ok(())
    }
}

fn report(event: &RetryEvent<'_, ApiError>) {
    if let Some(error) = event.error() {
        println!("  try {}: {error}; waiting {:.1?}", event.attempt(), event.wait());
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(serve(listener));
    let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(10)).build()?;
    let mut api = Api { http, url, token: "expired".to_owned() };

    println!("GET /report, with an expired token, from a server that is having a bad day");
    let started = Instant::now();
    let text = api.get("/report").await?;
    println!("  got {text:?} after {:.1?}", started.elapsed());
    assert_eq!((text.as_str(), api.token.as_str()), ("42 orders", "fresh"));
    assert!(started.elapsed() >= Duration::from_secs(2), "the server asked for two seconds");

    println!("GET /typo, which no retry can mend");
    let error = api.get("/typo").await.unwrap_err();
    println!("  failed at once: {error}");
    assert!(matches!(error, ApiError::Status(StatusError { status: 404, .. })));

    println!("GET /export, where the server asks for an hour, longer than `max_retry_after`");
    let error = api.get("/export").await.unwrap_err();
    println!("  failed at once: {error}");
    assert_eq!(error.retry_after(), Some(Duration::from_secs(3600)));
    Ok(())
}

/// Answers each request in its own connection. A request that should not have been repeated gets
/// a 400, which fails the assertions above.
async fn serve(listener: TcpListener) -> io::Result<()> {
    let mut answered = Vec::new();
    loop {
        let (mut stream, _) = listener.accept().await?;
        let mut lines = BufReader::new(&mut stream).lines();
        let request_line = lines.next_line().await?.unwrap_or_default();
        let mut is_authorized = false;
        while let Some(header) = lines.next_line().await?.filter(|line| !line.is_empty()) {
            is_authorized |= header == "authorization: Bearer fresh";
        }

        let path = request_line.split(' ').nth(1).unwrap_or_default();
        let earlier = answered.iter().filter(|answered| *answered == path).count();
        answered.push(path.to_owned());
        let (head, body) = match (path, earlier) {
            ("/token", 0) => ("200 OK", "fresh"),
            _ if !is_authorized => ("401 Unauthorized", ""),
            ("/report", 1) => ("429 Too Many Requests\r\nRetry-After: 2", ""),
            ("/report", 2) => continue, // Hangs up without a word.
            ("/report", 3) => ("200 OK", "42 orders"),
            ("/typo", 0) => ("404 Not Found", ""),
            ("/export", 0) => ("503 Service Unavailable\r\nRetry-After: 3600", ""),
            _ => ("400 Bad Request", ""),
        };
        let response = format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}");
        stream.write_all(response.as_bytes()).await?;
    }
}
