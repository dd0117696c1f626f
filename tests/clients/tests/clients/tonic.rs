use std::convert::Infallible;
use std::error::Error;
use std::future::{pending, ready};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::{Buf, BufMut};
use h2::Reason;
use retry_core::Class::{
    Cancelled, Connect, Contention, Disconnected, Io, Throttled, Timeout, Unavailable,
};
use retry_core::{retry, test};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status};

use crate::servers::{ClosedPort, Fault, http2};
use crate::support::{assert_classes, assert_classes_and_hint, classes_behind_transparent};

const SHORT: Duration = Duration::from_millis(50);

/// Messages of one byte.
struct ByteCodec;

impl Codec for ByteCodec {
    type Encode = u8;
    type Decode = u8;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for ByteCodec {
    type Item = u8;
    type Error = Status;

    fn encode(&mut self, byte: u8, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_u8(byte);
        Ok(())
    }
}

impl Decoder for ByteCodec {
    type Item = u8;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<u8>, Status> {
        Ok(Some(buffer.get_u8()))
    }
}

/// Serves one unary method, which `answer` implements.
fn serve<F>(server: Server, answer: impl Fn() -> F + Clone + Send + Sync + 'static) -> Endpoint
where
    F: Future<Output = Result<Response<u8>, Status>> + Send,
{
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    let service = tower::service_fn(move |request: http::Request<tonic::body::Body>| {
        let answer = answer.clone();
        let method = tower::service_fn(move |_: Request<u8>| answer());
        async move {
            Ok::<_, Infallible>(tonic::server::Grpc::new(ByteCodec).unary(method, request).await)
        }
    });
    tokio::spawn(server.serve_with_incoming(service, incoming));
    endpoint(url)
}

fn endpoint(url: String) -> Endpoint {
    Endpoint::from_shared(url).unwrap()
}

async fn call(channel: Channel) -> Result<u8, Status> {
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let path = http::uri::PathAndQuery::from_static("/test.Service/Method");
    Ok(client.unary(Request::new(0), path, ByteCodec).await?.into_inner())
}

async fn error_from(endpoint: Endpoint) -> Status {
    call(endpoint.connect_lazy()).await.unwrap_err()
}

/// `status`, as a client receives it.
async fn received(status: Status) -> Status {
    error_from(serve(Server::builder(), move || ready(Err(status.clone())))).await
}

fn with_pushback(mut status: Status, millis: &'static str) -> Status {
    status.metadata_mut().insert("grpc-retry-pushback-ms", millis.parse().unwrap());
    status
}

#[tokio::test]
async fn only_five_codes_have_a_class() {
    for code in (1..=16).map(Code::from_i32) {
        let classes: &[_] = match code {
            Code::Unavailable => &[Unavailable],
            Code::ResourceExhausted => &[Throttled],
            Code::DeadlineExceeded => &[Timeout],
            Code::Aborted => &[Contention],
            Code::Cancelled => &[Cancelled],
            _ => &[],
        };
        let status = received(Status::new(code, "no")).await;
        assert_eq!(status.code(), code);
        assert_classes(status, classes);
    }
}

#[tokio::test]
async fn a_refused_connection_is_connect() {
    let port = ClosedPort::new();
    let endpoint = endpoint(port.url("http"));
    assert_classes(endpoint.connect().await.unwrap_err(), &[Connect, Io]);
    assert_classes(error_from(endpoint).await, &[Unavailable, Connect, Io]);
}

#[tokio::test]
async fn any_failure_of_the_connector_is_connect() {
    type Stream = hyper_util::rt::TokioIo<tokio::net::TcpStream>;
    let connector = tower::service_fn(|_| ready(Err::<Stream, _>("no such name")));
    let endpoint = Endpoint::from_static("http://name.invalid");
    assert_classes(endpoint.connect_with_connector(connector).await.unwrap_err(), &[Connect]);
}

#[tokio::test]
async fn a_host_that_the_connector_cannot_reach_is_connect() {
    type Stream = hyper_util::rt::TokioIo<tokio::net::TcpStream>;
    let unreachable = || std::io::Error::from(std::io::ErrorKind::HostUnreachable);
    let connector = tower::service_fn(move |_| ready(Err::<Stream, _>(unreachable())));
    let endpoint = Endpoint::from_static("http://name.invalid");
    assert_classes(endpoint.connect_with_connector(connector).await.unwrap_err(), &[Connect, Io]);
    let status = call(endpoint.connect_with_connector_lazy(connector)).await.unwrap_err();
    assert_classes(status, &[Unavailable, Connect, Io]);
}

#[test]
fn a_bad_address_has_no_class() {
    assert_classes(Endpoint::from_shared("not a url").unwrap_err(), &[]);
}

#[tokio::test]
async fn a_local_timeout_is_timeout_though_its_code_is_cancelled() {
    let status = error_from(serve(Server::builder(), pending).timeout(SHORT)).await;
    assert_eq!(status.code(), Code::Cancelled);
    assert_eq!(classes_behind_transparent(status.clone()), Timeout.into());
    assert_classes(status, &[Timeout]);
}

#[tokio::test]
async fn a_servers_timeout_is_timeout_though_it_arrives_as_cancelled_with_no_cause() {
    let status = error_from(serve(Server::builder().timeout(SHORT), pending)).await;
    assert_eq!(status.code(), Code::Cancelled);
    assert!(status.source().is_none());
    assert_classes(status, &[Timeout]);
}

#[tokio::test]
async fn a_stream_that_the_peer_resets_is_disconnected_and_not_cancelled() {
    for fault in [Fault::Reset(Reason::CANCEL), Fault::ResetInBody(Reason::CANCEL)] {
        assert_classes(error_from(endpoint(http2(fault).await)).await, &[Disconnected]);
    }
}

#[tokio::test]
async fn a_connection_lost_during_a_call_is_disconnected() {
    for fault in [Fault::Close, Fault::CloseInBody] {
        assert_classes(error_from(endpoint(http2(fault).await)).await, &[Disconnected, Io]);
    }
    assert_classes(error_from(endpoint(http2(Fault::GoAway).await)).await, &[Disconnected]);
}

#[tokio::test]
async fn a_refused_stream_is_connect() {
    let url = http2(Fault::Reset(Reason::REFUSED_STREAM)).await;
    assert_classes(error_from(endpoint(url)).await, &[Unavailable, Connect]);
}

#[tokio::test]
async fn pushback_is_a_hint_and_a_negative_or_unreadable_one_ends_the_call() {
    for (text, hint) in
        [("2500", Duration::from_millis(2500)), ("-1", Duration::MAX), ("soon", Duration::MAX)]
    {
        let status = received(with_pushback(Status::resource_exhausted("busy"), text)).await;
        assert_classes_and_hint(status, &[Throttled], Some(hint));
    }
}

#[tokio::test]
async fn a_call_waits_as_the_server_asks_until_it_recovers() {
    #[retry(backoff = "fixed(1s)", on = [Transient])]
    async fn ask(channel: Channel) -> Result<u8, Status> {
        call(channel).await
    }

    let failures = [Status::unavailable("down"), with_pushback(Status::aborted("busy"), "7000")];
    let failures = Arc::new(Mutex::new(failures.into_iter()));
    let answer = move || ready(failures.lock().unwrap().next().map_or(Ok(Response::new(42)), Err));
    let channel = serve(Server::builder(), answer).connect_lazy();

    let (answer, log) = test::record_async(ask(channel)).await;
    assert_eq!(answer.unwrap(), 42);
    assert_eq!(log.waits(), [1, 7].map(Duration::from_secs));
}

#[tokio::test]
async fn a_pushback_neither_shortens_a_wait_nor_restarts_the_back_off() {
    #[retry(tries = 4, backoff = "exp(1s)")]
    fn call(failures: &mut Vec<Status>) -> Result<(), Status> {
        failures.pop().map_or(Ok(()), Err)
    }
    let mut failures = vec![Status::unavailable("down")];
    for millis in ["7000", "10"] {
        failures.push(received(with_pushback(Status::unavailable("busy"), millis)).await);
    }
    let (_, log) = test::record(|| call(&mut failures));
    assert_eq!(log.waits(), [1, 7, 4].map(Duration::from_secs));
}

#[tokio::test]
async fn a_negative_pushback_ends_a_call_whose_tries_never_end() {
    #[retry(tries = forever, backoff = "none")]
    fn call(failures: &mut Vec<Status>) -> anyhow::Result<()> {
        failures.pop().map_or(Ok(()), |status| Err(status.into()))
    }
    let refusal = received(with_pushback(Status::unavailable("go away"), "-1")).await;
    let (result, log) = test::record(|| call(&mut vec![refusal]));
    assert!(result.is_err() && log.waits().is_empty(), "{log:?}");
}
