use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use h2::Reason;
use reqwest::{Client, ClientBuilder, blocking, dns};
use retry_core::Class::{Connect, Disconnected, Io, Throttled, Timeout, Unavailable};
use retry_core::http::{CheckStatus, StatusError};
use retry_core::{retry, test};

use crate::servers::{ClosedPort, Fault, Http1, Reply, http2};
use crate::support::{AppError, assert_classes, assert_classes_and_hint};

const SHORT: Duration = Duration::from_millis(50);

fn builder() -> ClientBuilder {
    Client::builder().no_proxy()
}

fn blocking_client() -> blocking::Client {
    blocking::Client::builder().no_proxy().timeout(None).build().unwrap()
}

async fn get(builder: ClientBuilder, url: String) -> reqwest::Result<reqwest::Response> {
    builder.build()?.get(url).send().await
}

async fn get_one(reply: Reply) -> reqwest::Result<reqwest::Response> {
    get(builder(), Http1::start(&[reply]).url()).await
}

async fn http2_error(fault: Fault) -> reqwest::Error {
    let response = get(builder().http2_prior_knowledge(), http2(fault).await).await;
    match fault {
        Fault::ResetInBody(_) | Fault::CloseInBody => response.unwrap().text().await.unwrap_err(),
        _ => response.unwrap_err(),
    }
}

#[tokio::test]
async fn a_refused_connection_is_connect() {
    let port = ClosedPort::new();
    assert_classes(get(builder(), port.url("http")).await.unwrap_err(), &[Connect, Io]);
}

#[tokio::test]
async fn a_failed_lookup_is_connect() {
    struct NoNames;
    impl dns::Resolve for NoNames {
        fn resolve(&self, _: dns::Name) -> dns::Resolving {
            Box::pin(async { Err("no such name".into()) })
        }
    }

    let builder = builder().dns_resolver(Arc::new(NoNames));
    assert_classes(get(builder, "http://name.invalid".into()).await.unwrap_err(), &[Connect]);
}

#[tokio::test]
async fn a_network_that_the_connector_cannot_reach_is_connect() {
    struct NoRoute;
    impl dns::Resolve for NoRoute {
        fn resolve(&self, _: dns::Name) -> dns::Resolving {
            Box::pin(async { Err(io::Error::from(io::ErrorKind::NetworkUnreachable).into()) })
        }
    }

    let builder = builder().dns_resolver(Arc::new(NoRoute));
    assert_classes(get(builder, "http://name.invalid".into()).await.unwrap_err(), &[Connect, Io]);
}

#[tokio::test]
async fn a_connect_timeout_is_both_connect_and_timeout() {
    struct NoAnswer;
    impl dns::Resolve for NoAnswer {
        fn resolve(&self, _: dns::Name) -> dns::Resolving {
            Box::pin(std::future::pending())
        }
    }

    let builder = || builder().dns_resolver(Arc::new(NoAnswer));
    let own = builder().connect_timeout(SHORT);
    let towers = builder().connector_layer(tower::timeout::TimeoutLayer::new(SHORT));
    for builder in [own, towers] {
        let error = get(builder, "http://name.invalid".into()).await.unwrap_err();
        assert_classes(error, &[Connect, Timeout]);
    }
}

#[tokio::test]
async fn a_stalled_server_is_timeout_and_not_connect() {
    for builder in [builder().timeout(SHORT), builder().read_timeout(SHORT)] {
        let error = get(builder, Http1::start(&[Reply::Stall]).url()).await.unwrap_err();
        assert_classes(error, &[Timeout]);
    }
}

#[tokio::test]
async fn a_stalled_body_is_timeout() {
    let builder = builder().timeout(Duration::from_secs(3600));
    let response = get(builder, Http1::start(&[Reply::StallInBody]).url()).await.unwrap();
    tokio::time::pause();
    assert_classes(response.text().await.unwrap_err(), &[Timeout]);
}

#[tokio::test]
async fn a_close_before_the_reply_is_disconnected() {
    assert_classes(get_one(Reply::Close).await.unwrap_err(), &[Disconnected]);
}

#[tokio::test]
async fn a_close_in_the_body_is_disconnected() {
    let response = get_one(Reply::CloseInBody).await.unwrap();
    assert_classes(response.text().await.unwrap_err(), &[Disconnected, Io]);
}

#[tokio::test]
async fn mistakes_that_a_retry_cannot_mend_have_no_class() {
    assert_classes(get(builder(), "not a url".into()).await.unwrap_err(), &[]);
    assert_classes(get_one(Reply::Head("junk")).await.unwrap_err(), &[]);
    let endless = Reply::Head("302 Found\r\nLocation: /");
    assert_classes(get_one(endless).await.unwrap_err(), &[]);
}

#[tokio::test]
async fn error_for_status_keeps_the_class_and_check_status_keeps_the_hint_too() {
    for (head, classes) in [
        ("429 Too Many Requests\r\nRetry-After: 7", &[Throttled][..]),
        ("503 Service Unavailable\r\nRetry-After: 7", &[Unavailable]),
        ("404 Not Found\r\nRetry-After: 7", &[]),
    ] {
        let response = get_one(Reply::Head(head)).await.unwrap();
        assert_classes(response.error_for_status_ref().unwrap_err(), classes);
        let error = response.check_status().unwrap_err();
        assert_classes_and_hint(error, classes, Some(Duration::from_secs(7)));
    }
}

#[tokio::test]
async fn the_body_of_a_failure_can_still_be_read() {
    let response = get_one(Reply::Head("429 Too Many Requests\r\nRetry-After: 7")).await.unwrap();
    let error = StatusError::new(response.status(), response.headers());
    assert_eq!(response.text().await.unwrap(), "hello");
    assert_classes_and_hint(error, &[Throttled], Some(Duration::from_secs(7)));
}

#[tokio::test]
async fn a_refused_http2_stream_is_connect() {
    assert_classes(http2_error(Fault::Reset(Reason::REFUSED_STREAM)).await, &[Connect]);
}

#[tokio::test]
async fn an_http2_reset_or_go_away_is_disconnected() {
    for fault in
        [Fault::Reset(Reason::CANCEL), Fault::ResetInBody(Reason::INTERNAL_ERROR), Fault::GoAway]
    {
        assert_classes(http2_error(fault).await, &[Disconnected]);
    }
    for fault in [Fault::Close, Fault::CloseInBody] {
        assert_classes(http2_error(fault).await, &[Disconnected, Io]);
    }
}

#[tokio::test]
async fn without_reqwests_own_retries_on_connect_repeats_a_refused_stream_but_not_a_go_away() {
    #[retry(backoff = "fixed(1s)", on = [Connect])]
    async fn post(client: &Client, url: &str) -> reqwest::Result<reqwest::Response> {
        client.post(url).send().await
    }

    let client = builder().http2_prior_knowledge().retry(reqwest::retry::never()).build().unwrap();
    for (fault, class, retries) in
        [(Fault::Reset(Reason::REFUSED_STREAM), Connect, 2), (Fault::GoAway, Disconnected, 0)]
    {
        let (result, log) = test::record_async(post(&client, &http2(fault).await)).await;
        assert_classes(result.unwrap_err(), &[class]);
        assert_eq!(log.waits().len(), retries);
    }
}

#[tokio::test]
async fn an_http2_call_for_calm_is_throttled() {
    let error = http2_error(Fault::Reset(Reason::ENHANCE_YOUR_CALM)).await;
    assert_classes(error, &[Throttled, Disconnected]);
}

#[tokio::test]
async fn an_http2_protocol_error_has_no_class() {
    assert_classes(http2_error(Fault::Reset(Reason::PROTOCOL_ERROR)).await, &[]);
}

#[test]
fn a_blocking_timeout_is_timeout() {
    let request = blocking_client().get(Http1::start(&[Reply::Stall]).url()).timeout(SHORT);
    assert_classes(request.send().unwrap_err(), &[Timeout]);
}

#[test]
fn a_blocking_read_timeout_is_found_inside_io_other() {
    // The one timeout also covers the head, which a loaded machine may be slow to deliver.
    #[retry(tries = 10, backoff = "none", on = [Timeout], attempt = attempt)]
    fn head(client: &blocking::Client, url: &str) -> reqwest::Result<blocking::Response> {
        client.get(url).timeout(SHORT * 2_u32.pow(attempt.number())).send()
    }

    let client = blocking_client();
    let mut response = head(&client, &Http1::start(&[Reply::StallInBody]).url()).unwrap();
    let error = response.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::Other);
    assert_classes(error, &[Timeout, Io]);
}

const RECOVERY: [Reply; 5] = [
    Reply::Close,
    Reply::Head("429 Too Many Requests\r\nRetry-After: 7"),
    Reply::Head(
        "503 Service Unavailable\r\nDate: Tue, 01 Jun 2021 12:00:00 GMT\r\n\
         Retry-After: Tue, 01 Jun 2021 12:00:30 GMT",
    ),
    Reply::CloseInBody,
    Reply::Head("200 OK"),
];

#[retry(tries = 9, backoff = "fixed(1s)", on = [Transient])]
async fn fetch(client: &Client, url: &str) -> anyhow::Result<String> {
    Ok(client.get(url).send().await?.check_status()?.text().await?)
}

#[tokio::test]
async fn an_async_call_waits_as_the_server_asks_until_it_recovers() {
    let (client, server) = (builder().build().unwrap(), Http1::start(&RECOVERY));
    let (text, log) = test::record_async(fetch(&client, &server.url())).await;
    assert_eq!(text.unwrap(), "hello");
    assert_eq!(log.waits(), [1, 7, 30, 1].map(Duration::from_secs));
}

#[test]
fn a_blocking_call_waits_as_the_server_asks_until_it_recovers() {
    #[retry(tries = 9, backoff = "fixed(1s)", on = [Transient])]
    fn fetch(client: &blocking::Client, url: &str) -> Result<String, AppError> {
        Ok(client.get(url).send()?.check_status()?.text()?)
    }

    let (text, log) = test::record(|| fetch(&blocking_client(), &Http1::start(&RECOVERY).url()));
    assert_eq!(text.unwrap(), "hello");
    assert_eq!(log.waits(), [1, 7, 30, 1].map(Duration::from_secs));
}

#[tokio::test]
async fn a_404_is_asked_for_once() {
    let server = Http1::start(&[Reply::Head("404 Not Found")]);
    let error = fetch(&builder().build().unwrap(), &server.url()).await.unwrap_err();
    assert_eq!(error.downcast_ref::<StatusError>().unwrap().status, 404);
    assert_eq!(server.requests(), 1);
}

#[tokio::test]
async fn on_connect_does_not_repeat_a_post_that_may_have_run() {
    #[retry(backoff = "fixed(1s)", on = [Connect])]
    async fn post(url: &str) -> reqwest::Result<reqwest::Response> {
        builder().build()?.post(url).send().await
    }

    let (port, server) = (ClosedPort::new(), Http1::start(&[Reply::Close]));
    assert_eq!(test::record_async(post(&port.url("http"))).await.1.waits().len(), 2);
    assert!(post(&server.url()).await.is_err());
    assert_eq!(server.requests(), 1);
}
