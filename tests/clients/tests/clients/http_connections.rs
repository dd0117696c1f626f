//! Hedges and the reuse of connections. Each test plays the server itself, and so chooses the order in which
//! things happen.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use retry_core::http::Idempotent;
use retry_core::{Backoff, Policy, Profile, RetryLayer, RetryMiddleware};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tower::{Layer, ServiceExt};

#[derive(Clone, Copy, Debug)]
enum Via {
    Middleware,
    Layer,
}

const BOTH: [Via; 2] = [Via::Middleware, Via::Layer];
const SOON: Duration = Duration::from_millis(20);

/// Sends the request in a task that gives its status, to a listener that has yet to accept.
async fn send(
    via: Via,
    request: http::request::Builder,
    hedge: Option<Duration>,
) -> (TcpListener, JoinHandle<u16>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let request = request.uri(url).body(Full::<Bytes>::default()).unwrap();
    let profile =
        Profile::new().policy(Policy::new().backoff(Backoff::fixed(Duration::from_secs(1))));
    let status = tokio::spawn(async move {
        match via {
            Via::Middleware => {
                let builder = reqwest::Client::builder().no_proxy();
                let retry = RetryMiddleware::new(profile).hedge(hedge);
                let client = retry.client(builder, reqwest::redirect::Policy::none()).unwrap();
                let mut extensions = request.extensions().clone();
                let request = request.map(|_| "").try_into().unwrap();
                let response = client.execute_with_extensions(request, &mut extensions).await;
                response.unwrap().status().as_u16()
            }
            Via::Layer => {
                let client = Client::builder(TokioExecutor::new()).build_http();
                let service = RetryLayer::new(profile).hedge(hedge).http().layer(client);
                service.oneshot(request).await.unwrap().status().as_u16()
            }
        }
    });
    (listener, status)
}

struct Connection(BufReader<TcpStream>);

impl Connection {
    /// The next connection, with its first request read.
    async fn accept(listener: &TcpListener) -> Self {
        let mut connection = Self(BufReader::new(listener.accept().await.unwrap().0));
        assert!(connection.has_request().await);
        connection
    }

    /// Reads a request's head. False if the client has left.
    async fn has_request(&mut self) -> bool {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head).await.unwrap_or(0) == 0 {
                return false;
            }
        }
        true
    }

    async fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    /// Sends a head that announces a body of `length` bytes.
    async fn answer(&mut self, status: u16, length: usize) {
        self.write(&format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n\r\n")).await;
    }
}

fn request(method: Method) -> http::request::Builder {
    http::Request::builder().method(method)
}

#[tokio::test]
async fn only_a_read_or_a_marked_request_is_hedged() {
    for via in BOTH {
        for (request, is_hedged) in [
            (request(Method::GET), true),
            (request(Method::GET).extension(Idempotent(false)), false),
            (request(Method::PUT), false),
            (request(Method::POST).header("Idempotency-Key", "7"), false),
            (request(Method::POST).extension(Idempotent(true)), true),
        ] {
            let case = format!("{via:?} {request:?}");
            let (listener, status) = send(via, request, Some(SOON)).await;
            let mut first = Connection::accept(&listener).await;
            let patience = if is_hedged { Duration::from_secs(60) } else { 10 * SOON };
            let twin = tokio::time::timeout(patience, listener.accept()).await;
            first.answer(200, 0).await;
            assert_eq!((twin.is_ok(), status.await.unwrap()), (is_hedged, 200), "{case}");
        }
    }
}

#[tokio::test]
async fn a_conflict_with_the_twin_waits_for_the_twins_answer() {
    for via in BOTH {
        for (conflict, loser, last) in [(409, 1, 201), (412, 1, 201), (409, 0, 201), (409, 0, 409)]
        {
            let marked = request(Method::POST).extension(Idempotent(true));
            let (listener, status) = send(via, marked, Some(SOON)).await;
            let mut both =
                [Connection::accept(&listener).await, Connection::accept(&listener).await];
            // The body never comes, so the client closes this connection once it has seen the head.
            both[loser].answer(conflict, 1).await;
            assert!(!both[loser].has_request().await);
            both[1 - loser].answer(last, 0).await;
            assert_eq!(status.await.unwrap(), last, "{via:?}");
        }
    }
}

#[tokio::test]
async fn a_small_body_that_comes_late_is_read_so_that_the_retry_has_the_same_connection() {
    for via in BOTH {
        let (listener, status) = send(via, request(Method::GET), None).await;
        let mut connection = Connection::accept(&listener).await;
        connection.answer(503, 4).await;
        tokio::time::sleep(SOON).await;
        connection.write("busy").await;
        assert!(connection.has_request().await, "{via:?}");
        connection.answer(200, 0).await;
        assert_eq!(status.await.unwrap(), 200);
    }
}

#[tokio::test]
async fn a_body_that_is_large_or_never_comes_does_not_hold_up_the_retry() {
    for (via, length) in [(Via::Middleware, 4), (Via::Layer, 1 << 30)] {
        let (listener, status) = send(via, request(Method::GET), None).await;
        let mut first = Connection::accept(&listener).await;
        first.answer(503, length).await;
        assert!(!first.has_request().await);
        Connection::accept(&listener).await.answer(200, 0).await;
        assert_eq!(status.await.unwrap(), 200);
    }
}
