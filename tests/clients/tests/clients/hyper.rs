use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use retry_core::Class::{Connect, Disconnected, Io, Throttled, Timeout};
use retry_core::http::CheckStatus;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};

use crate::servers::{ClosedPort, Http1, Reply};
use crate::support::{assert_classes, assert_classes_and_hint};

fn request() -> Request<Empty<Bytes>> {
    Request::get("http://localhost/").body(Empty::new()).unwrap()
}

async fn connect(reply: Reply) -> TcpStream {
    TcpStream::connect(Http1::start(&[reply]).address).await.unwrap()
}

async fn get(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> hyper::Result<Response<Incoming>> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    sender.send_request(request()).await
}

/// The error for a socket that fails after the request has left, in a way that loopback cannot.
async fn error_after_sending(kind: io::ErrorKind) -> hyper::Error {
    struct FailAtEnd<R>(R, io::ErrorKind);
    impl<R: AsyncRead + Unpin> AsyncRead for FailAtEnd<R> {
        fn poll_read(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buffer: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            ready!(Pin::new(&mut self.0).poll_read(cx, buffer))?;
            Poll::Ready(Err(self.1.into()))
        }
    }

    let (reader, writer) = connect(Reply::Close).await.into_split();
    get(tokio::io::join(FailAtEnd(reader, kind), writer)).await.unwrap_err()
}

#[tokio::test]
async fn check_status_reads_a_hyper_response() {
    let stream = connect(Reply::Head("429 Too Many Requests\r\nRetry-After: 7")).await;
    let error = get(stream).await.unwrap().check_status().unwrap_err();
    assert_classes_and_hint(error, &[Throttled], Some(Duration::from_secs(7)));

    let response = get(connect(Reply::Head("200 OK")).await).await.unwrap().check_status().unwrap();
    assert_eq!(response.collect().await.unwrap().to_bytes(), "hello");
}

#[tokio::test]
async fn a_close_before_the_reply_is_disconnected_though_it_has_no_cause() {
    let error = get(connect(Reply::Close).await).await.unwrap_err();
    assert!(std::error::Error::source(&error).is_none());
    assert_classes(error, &[Disconnected]);
}

#[tokio::test]
async fn a_close_in_the_body_is_disconnected() {
    let response = get(connect(Reply::CloseInBody).await).await.unwrap();
    assert_classes(response.collect().await.unwrap_err(), &[Disconnected, Io]);
}

#[tokio::test]
async fn a_request_on_a_dead_connection_is_disconnected_and_not_cancelled() {
    let stream = TokioIo::new(connect(Reply::Stall).await);
    let (mut sender, connection) = http1::handshake(stream).await.unwrap();
    drop(connection);

    let canceled = sender.send_request(request()).await.unwrap_err();
    assert!(canceled.is_canceled());
    assert_classes(canceled, &[Disconnected]);

    let closed = sender.ready().await.unwrap_err();
    assert!(closed.is_closed());
    assert_classes(closed, &[Disconnected]);
}

#[tokio::test]
async fn an_io_timeout_is_timeout_though_is_timeout_misses_it() {
    let error = error_after_sending(io::ErrorKind::TimedOut).await;
    assert!(!error.is_timeout());
    assert_classes(error, &[Timeout, Io]);
}

#[tokio::test]
async fn a_host_that_vanishes_after_the_request_left_is_not_connect() {
    // Linux reports a firewall's "port unreachable" on an open connection as a refusal.
    for kind in [io::ErrorKind::HostUnreachable, io::ErrorKind::ConnectionRefused] {
        assert_classes(error_after_sending(kind).await, &[Disconnected, Io]);
    }
}

#[tokio::test]
async fn a_host_that_the_pooled_clients_connector_cannot_reach_is_connect() {
    let unreachable = || io::Error::from(io::ErrorKind::HostUnreachable);
    let connector =
        tower::service_fn(move |_| std::future::ready(Err::<TokioIo<TcpStream>, _>(unreachable())));
    let client = Client::builder(TokioExecutor::new()).build(connector);
    assert_classes(client.request(request()).await.unwrap_err(), &[Connect, Io]);
}

#[tokio::test]
async fn an_unanswered_keep_alive_ping_is_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let stream = TcpStream::connect(silent.local_addr().unwrap()).await.unwrap();
    let (mut sender, connection) = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(Duration::from_millis(10))
        .keep_alive_timeout(Duration::from_millis(10))
        .handshake(TokioIo::new(stream))
        .await
        .unwrap();
    tokio::spawn(connection);
    assert_classes(sender.send_request(request()).await.unwrap_err(), &[Timeout]);
}

#[tokio::test]
async fn a_reply_that_is_not_http_has_no_class() {
    assert_classes(get(connect(Reply::Head("junk")).await).await.unwrap_err(), &[]);
}

#[tokio::test]
async fn the_pooled_client_tells_connect_from_disconnected() {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let get = |url: String| client.get(url.parse().unwrap());
    let port = ClosedPort::new();
    assert_classes(get(port.url("http")).await.unwrap_err(), &[Connect, Io]);
    assert_classes(get(Http1::start(&[Reply::Close]).url()).await.unwrap_err(), &[Disconnected]);
}

#[tokio::test]
async fn any_failure_of_the_pooled_clients_connector_is_connect() {
    let connector =
        tower::service_fn(|_| std::future::ready(Err::<TokioIo<TcpStream>, _>("no such name")));
    let client = Client::builder(TokioExecutor::new()).build(connector);
    assert_classes(client.request(request()).await.unwrap_err(), &[Connect]);
}
