use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use retry_core::Class::{Connect, Disconnected, Io, Throttled, Timeout, Transient, Unavailable};
use retry_core::http::CheckStatus;
use retry_core::{Class, Classify, retry, test};
use ureq::config::{Config, ConfigBuilder};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectionDetails, Connector};
use ureq::{Agent, Body, Error, Proxy};

use crate::servers::{ClosedPort, Http1, Reply};
use crate::support::{assert_classes_and_hint, assert_in_every_form};

const SHORT: Option<Duration> = Some(Duration::from_millis(50));
/// The first bytes of a gzip stream.
const GZIP_START: &[u8] = b"\x1f\x8b\x08\0";

#[derive(Debug, thiserror::Error, Classify)]
enum ApiError {
    #[error("the request failed")]
    Request(#[from] Box<Error>),
}

#[track_caller]
fn assert_classes(error: Error, classes: &[Class]) {
    assert_in_every_form(error, |error| ApiError::from(Box::new(error)), classes, None);
}

fn config() -> ConfigBuilder<AgentScope> {
    Config::builder().proxy(None)
}

fn get(config: ConfigBuilder<AgentScope>, url: &str) -> Result<http::Response<Body>, Error> {
    config.build().new_agent().get(url).call()
}

fn get_one(reply: Reply) -> Result<http::Response<Body>, Error> {
    get(config(), &Http1::start(&[reply]).url())
}

/// How a server goes on after the start of a body.
#[derive(Clone, Copy)]
enum Then {
    End,
    Close,
    Reset,
    Stall,
}

/// The chunked body of a response with these further headers. It is chunked because ureq reads a
/// short body of known length before it parses any of it.
fn body(headers: &str, start: &[u8], then: Then) -> Body {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let config = config().timeout_recv_body(SHORT.filter(|_| matches!(then, Then::Stall)));
    let client = thread::spawn(move || get(config, &url).unwrap().into_body());

    let (mut stream, _) = listener.accept().unwrap();
    BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
    let head = format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n{headers}\r\n");
    let size = format!("{:x}\r\n", start.len());
    stream.write_all(&[head.as_bytes(), size.as_bytes(), start, b"\r\n"].concat()).unwrap();
    let body = client.join().unwrap();
    match then {
        Then::End => stream.write_all(b"0\r\n\r\n").unwrap(),
        Then::Close => {}
        Then::Reset => tokio::net::TcpSocket::from_std_stream(stream).set_zero_linger().unwrap(),
        Then::Stall => drop(thread::spawn(move || io::copy(&mut stream, &mut io::sink()))),
    }
    body
}

#[test]
fn a_status_has_its_class_and_no_hint() {
    for (head, classes) in [
        ("408 Request Timeout", &[Timeout][..]),
        ("429 Too Many Requests\r\nRetry-After: 7", &[Throttled]),
        ("503 Service Unavailable", &[Unavailable]),
        ("404 Not Found", &[]),
        ("501 Not Implemented", &[]),
    ] {
        assert_classes(get_one(Reply::Head(head)).unwrap_err(), classes);
    }
}

#[test]
fn check_status_keeps_the_hint() {
    let server = Http1::start(&[Reply::Head("429 Too Many Requests\r\nRetry-After: 7")]);
    let response = get(config().http_status_as_error(false), &server.url()).unwrap();
    let error = response.check_status().unwrap_err();
    assert_classes_and_hint(error, &[Throttled], Some(Duration::from_secs(7)));
}

#[test]
fn a_503_is_retried_in_a_boxed_field_and_inside_anyhow() {
    #[retry(backoff = "fixed(1s)", on = [Transient])]
    fn derived(url: &str) -> Result<u16, ApiError> {
        Ok(get(config(), url).map_err(Box::new)?.status().as_u16())
    }

    #[retry(backoff = "fixed(1s)", on = [Transient])]
    fn erased(url: &str) -> anyhow::Result<u16> {
        Ok(get(config(), url).map_err(Box::new)?.status().as_u16())
    }

    let recovery = [Reply::Head("503 Service Unavailable"), Reply::Close, Reply::Head("200 OK")];
    let (status, log) = test::record(|| derived(&Http1::start(&recovery).url()));
    assert_eq!((status.unwrap(), log.waits().len()), (200, 2));
    let (status, log) = test::record(|| erased(&Http1::start(&recovery).url()));
    assert_eq!((status.unwrap(), log.waits().len()), (200, 2));
}

#[test]
fn a_refused_connection_and_a_failed_lookup_are_connect() {
    let port = ClosedPort::new();
    assert_classes(get(config(), &port.url("http")).unwrap_err(), &[Connect, Io]);
    // The empty label makes the resolver fail without asking a server.
    assert_classes(get(config(), "http://no..name").unwrap_err(), &[Connect, Io]);

    let server = Http1::start(&[Reply::Close]);
    let only_ipv6 = config().ip_family(ureq::config::IpFamily::Ipv6Only);
    let no_address = get(only_ipv6, &server.url()).unwrap_err();
    assert!(matches!(no_address, Error::HostNotFound));
    assert_classes(no_address, &[Connect]);
}

#[test]
fn only_a_timeout_before_the_connection_is_made_is_connect() {
    // A proxy that never answers holds up the connection.
    let proxy = Proxy::new(&Http1::start(&[Reply::Stall]).url()).unwrap();
    let port = ClosedPort::new();
    let connecting = get(config().proxy(Some(proxy)).timeout_connect(SHORT), &port.url("https"));
    assert_classes(connecting.unwrap_err(), &[Timeout, Connect]);

    let waiting = get(config().timeout_recv_response(SHORT), &Http1::start(&[Reply::Stall]).url());
    assert_classes(waiting.unwrap_err(), &[Timeout]);
}

#[test]
fn a_proxy_that_makes_no_tunnel_is_connect_unless_it_forbids_one() {
    let port = ClosedPort::new();
    for (reply, classes) in [
        (Reply::Close, &[Connect][..]),
        (Reply::Head("502 Bad Gateway"), &[Connect, Unavailable]),
        (Reply::Head("407 Proxy Authentication Required"), &[]),
    ] {
        let proxy = Proxy::new(&Http1::start(&[reply]).url()).unwrap();
        assert_classes(get(config().proxy(Some(proxy)), &port.url("https")).unwrap_err(), classes);
    }
}

#[test]
fn a_custom_connectors_error_has_the_classes_of_its_cause() {
    #[derive(Debug)]
    struct Failing(fn() -> Option<Error>);
    impl Connector for Failing {
        type Out = ();

        fn connect(&self, _: &ConnectionDetails, _: Option<()>) -> Result<Option<()>, Error> {
            self.0().map_or(Ok(None), Err)
        }
    }

    let port = ClosedPort::new();
    let error_of = |connector| {
        let agent = Agent::with_parts(config().build(), connector, DefaultResolver::default());
        agent.get(port.url("http")).call().unwrap_err()
    };
    assert_classes(error_of(Failing(|| None)), &[Connect]);
    let other = Failing(|| Some(Error::Other(Box::new(io::Error::from(io::ErrorKind::TimedOut)))));
    assert_classes(error_of(other), &[Timeout, Io]);
    // ureq's error does not say that this came from connecting.
    let unreachable = Failing(|| Some(Error::Io(io::ErrorKind::HostUnreachable.into())));
    assert_classes(error_of(unreachable), &[Transient, Io]);
}

#[test]
fn a_close_before_or_in_the_reply_is_disconnected() {
    assert_classes(get_one(Reply::Close).unwrap_err(), &[Disconnected, Io]);
    let mut response = get_one(Reply::CloseInBody).unwrap();
    assert_classes(response.body_mut().read_to_string().unwrap_err(), &[Disconnected, Io]);
}

#[test]
fn a_timeout_in_the_body_is_found_inside_the_readers_io_error() {
    let error = body("", b"[1,", Then::Stall).as_reader().read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::Other);
    assert_classes_and_hint(error, &[Timeout, Io], None);
}

#[test]
fn a_connection_that_fails_under_json_or_gzip_keeps_its_classes() {
    for (then, classes) in [
        (Then::Close, &[Disconnected, Io][..]),
        (Then::Reset, &[Disconnected, Io]),
        (Then::Stall, &[Timeout]),
    ] {
        let json = body("", b"[1,", then).read_json::<Vec<u8>>().unwrap_err();
        assert!(matches!(json, Error::Json(_)), "{json:?}");
        assert_classes(json, classes);

        let gzipped = || body("Content-Encoding: gzip\r\n", GZIP_START, then);
        assert_classes(gzipped().read_to_vec().unwrap_err(), classes);
        assert_classes(gzipped().read_json::<Vec<u8>>().unwrap_err(), classes);
    }
}

#[test]
fn a_whole_body_that_does_not_decode_has_no_class() {
    for json in ["[1,", "\"Peer disconnected\"", "\"Connection reset by peer (os error 104)\""] {
        let error = body("", json.as_bytes(), Then::End).read_json::<Vec<u8>>().unwrap_err();
        assert_classes(error, &[]);
    }
    let mut gzipped = body("Content-Encoding: gzip\r\n", GZIP_START, Then::End);
    assert_classes(gzipped.read_to_vec().unwrap_err(), &[]);
}

#[test]
fn mistakes_that_a_retry_cannot_mend_have_no_class() {
    assert_classes(get(config(), "not a url").unwrap_err(), &[]);
    assert_classes(get_one(Reply::Head("junk")).unwrap_err(), &[]);
    assert_classes(get_one(Reply::Head("302 Found\r\nLocation: /")).unwrap_err(), &[]);
    let too_long = get_one(Reply::Head("200 OK")).unwrap().into_body().into_with_config().limit(1);
    assert_classes(too_long.read_to_vec().unwrap_err(), &[]);
}
