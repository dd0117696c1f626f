//! HTTP's rules in the middleware and in the layer around hyper's client, by the server's own count.

use std::future::ready;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use reqwest::redirect;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use retry_core::http::Idempotent;
use retry_core::{
    Aborted, Backoff, Breaker, Class, Classification, Classify, HttpRetryService, Policy, Profile,
    RetryLayer, RetryMiddleware, test,
};
use tower::{BoxError, Layer, ServiceExt};
use tower_http::follow_redirect::FollowRedirect;

use crate::servers::Reply::{Close, Head, Stall};
use crate::servers::{ClosedPort, Fault, Http1, Reply, counting_http2, http2};

const OK: Reply = Head("200 OK");
const UNAVAILABLE: Reply = Head("503 Service Unavailable");

fn profile() -> Profile {
    Profile::new().policy(Policy::new().backoff(Backoff::fixed(Duration::from_secs(1))))
}

fn client(retry: RetryMiddleware) -> ClientWithMiddleware {
    retry.client(reqwest::Client::builder().no_proxy(), redirect::Policy::default()).unwrap()
}

#[derive(Clone, Copy, Debug)]
enum Mark {
    None,
    Key,
    Extension(bool),
}

/// The status, or else the error's classes.
type Ending = Result<u16, retry_core::Classes>;

async fn by_reqwest(profile: Profile, method: Method, url: &str, mark: Mark) -> Ending {
    let request = client(RetryMiddleware::new(profile)).request(method, url);
    let request = match mark {
        Mark::None => request,
        Mark::Key => request.header("Idempotency-Key", "7"),
        Mark::Extension(is_safe) => request.with_extension(Idempotent(is_safe)),
    };
    request.send().await.map(|response| response.status().as_u16()).map_err(|error| error.classes())
}

async fn by_hyper(profile: Profile, method: Method, url: &str, mark: Mark) -> Ending {
    let request = http::Request::builder().method(method).uri(url);
    let request = match mark {
        Mark::None => request,
        Mark::Key => request.header("Idempotency-Key", "7"),
        Mark::Extension(is_safe) => request.extension(Idempotent(is_safe)),
    };
    let service =
        RetryLayer::new(profile).http().layer(Client::builder(TokioExecutor::new()).build_http());
    let response = service.oneshot(request.body(Full::<Bytes>::default()).unwrap()).await;
    response
        .map(|response| response.status().as_u16())
        .map_err(|error| Classification::of(&error).classes())
}

/// The status if there was one, the server's count, and the seconds waited. Both clients must agree.
async fn send(
    profile: fn() -> Profile,
    method: Method,
    mark: Mark,
    script: &[Reply],
) -> (Option<u16>, usize, u64) {
    let servers = [Http1::start(script), Http1::start(script)];
    let (one, one_log) =
        test::record_async(by_reqwest(profile(), method.clone(), &servers[0].url(), mark)).await;
    let (other, other_log) =
        test::record_async(by_hyper(profile(), method, &servers[1].url(), mark)).await;
    assert_eq!(
        (one, servers[0].requests(), one_log.waits()),
        (other, servers[1].requests(), other_log.waits())
    );
    (one.ok(), servers[0].requests(), one_log.total_wait().as_secs())
}

#[tokio::test]
async fn only_what_has_a_class_is_retried_and_the_last_response_is_returned() {
    let get = async |script: &[Reply]| send(profile, Method::GET, Mark::None, script).await;
    assert_eq!(get(&[UNAVAILABLE, Close, OK]).await, (Some(200), 3, 2));
    assert_eq!(get(&[UNAVAILABLE]).await, (Some(503), 3, 2));
    assert_eq!(get(&[Head("429 Slow\r\nRetry-After: 20"), OK]).await, (Some(200), 2, 20));
    assert_eq!(get(&[Head("503 Later\r\nRetry-After: 3600")]).await, (Some(503), 1, 0));
    assert_eq!(get(&[Head("404 Not Found")]).await, (Some(404), 1, 0));
    assert_eq!(get(&[Head("501 Not Implemented")]).await, (Some(501), 1, 0));
    assert_eq!(get(&[Head("no status")]).await, (None, 1, 0));
}

#[tokio::test]
async fn a_request_that_may_have_run_is_repeated_only_if_it_is_idempotent() {
    let impatient = || profile().timeout(Duration::from_secs(1));
    for (method, mark, is_safe) in [
        (Method::POST, Mark::None, false),
        (Method::PATCH, Mark::None, false),
        (Method::GET, Mark::Extension(false), false),
        (Method::PUT, Mark::None, true),
        (Method::POST, Mark::Key, true),
        (Method::POST, Mark::Extension(true), true),
    ] {
        for failure in [UNAVAILABLE, Head("408 Request Timeout"), Close] {
            let (_, requests, _) = send(profile, method.clone(), mark, &[failure, OK]).await;
            assert_eq!(requests, if is_safe { 2 } else { 1 }, "{method} {mark:?}");
        }
    }
    assert_eq!(send(impatient, Method::POST, Mark::None, &[Stall, OK]).await, (None, 1, 0));
    assert_eq!(send(impatient, Method::GET, Mark::None, &[Stall, OK]).await, (Some(200), 2, 1));
}

#[tokio::test]
async fn a_post_is_repeated_if_it_was_turned_away_unless_the_profile_says_less() {
    let script = [Head("429 Too Many Requests"), OK];
    assert_eq!(send(profile, Method::POST, Mark::None, &script).await, (Some(200), 2, 1));
    assert_eq!(
        send(|| profile().on(&[Class::Connect]), Method::POST, Mark::None, &script).await,
        (Some(429), 1, 0)
    );

    let port = ClosedPort::new();
    let url = port.url("http");
    let (_, by_middleware) =
        test::record_async(by_reqwest(profile(), Method::POST, &url, Mark::None)).await;
    let (_, by_layer) =
        test::record_async(by_hyper(profile(), Method::POST, &url, Mark::None)).await;
    assert_eq!((by_middleware.waits().len(), by_layer.waits().len()), (2, 2));
}

#[tokio::test]
async fn a_post_that_was_redirected_has_run_whatever_comes_of_the_next_page() {
    let dead = ClosedPort::new();
    for (location, ending, requests) in [
        ("/receipt".to_owned(), Some(429), 2),
        ("/".into(), Some(429), 2),
        (dead.url("http"), None, 1),
    ] {
        let redirect = Head(format!("303 See Other\r\nLocation: {location}").leak());
        let server = Http1::start(&[redirect, Head("429 Too Many Requests"), OK]);
        let (status, _) =
            test::record_async(by_reqwest(profile(), Method::POST, &server.url(), Mark::None))
                .await;
        assert_eq!((status.ok(), server.requests()), (ending, requests), "{location}");
    }
}

#[tokio::test]
async fn on_a_client_that_hides_redirects_a_post_is_sent_once_unless_there_are_none() {
    let retry = || RetryMiddleware::new(profile());
    for (retry, method, requests) in [
        (retry(), Method::POST, 1),
        (retry(), Method::PUT, 2),
        (retry().assume_no_redirects(), Method::POST, 2),
    ] {
        let server = Http1::start(&[Head("429 Too Many Requests"), OK]);
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let client = ClientBuilder::new(client).with(retry).build();
        test::record_async(client.request(method, server.url()).send()).await.0.unwrap();
        assert_eq!(server.requests(), requests);
    }
}

#[tokio::test]
async fn a_layer_around_a_service_that_follows_redirects_sends_a_post_once() {
    let dead = ClosedPort::new();
    let redirect = Head(format!("303 See Other\r\nLocation: {}", dead.url("http")).leak());
    for (method, requests) in [(Method::POST, 1), (Method::GET, 3)] {
        let server = Http1::start(&[redirect]);
        let client = Client::builder(TokioExecutor::new()).build_http();
        let service = RetryLayer::new(profile()).http().layer(FollowRedirect::new(client));
        let request = http::Request::builder().method(method).uri(server.url());
        let request = request.body(Full::<Bytes>::default()).unwrap();
        test::record_async(service.oneshot(request)).await.0.unwrap_err();
        assert_eq!(server.requests(), requests);
    }
}

#[tokio::test]
async fn a_status_that_a_hook_turns_down_keeps_its_retry_after() {
    let server = Http1::start(&[Head("202 Accepted\r\nRetry-After: 7"), OK]);
    let retry = RetryMiddleware::new(profile()).until(|response| response.status() != 202);
    let client = retry.client(reqwest::Client::builder().no_proxy(), redirect::Policy::none());
    let (_, log) = test::record_async(client.unwrap().get(server.url()).send()).await;
    assert_eq!(log.waits(), [Duration::from_secs(7)]);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_meets_a_conflict_uses_a_try() {
    let count = AtomicU32::new(0);
    let inner = tower::service_fn(async |_: http::Request<()>| {
        if count.fetch_add(1, SeqCst).is_multiple_of(2) {
            std::future::pending::<()>().await;
        }
        http::Response::builder().status(409).body(())
    });
    let layer = RetryLayer::new(profile().timeout(Duration::from_secs(5)));
    let service = layer.hedge(Duration::from_secs(1)).http().layer(inner);
    service.oneshot(http::Request::new(())).await.unwrap_err();
    assert_eq!(count.load(SeqCst), 3);
}

#[tokio::test]
async fn a_refused_stream_is_sent_once_for_each_try() {
    let (url, streams) = counting_http2(Fault::Reset(h2::Reason::REFUSED_STREAM)).await;
    let builder = reqwest::Client::builder().no_proxy().http2_prior_knowledge();
    let client = RetryMiddleware::new(profile()).client(builder, redirect::Policy::none()).unwrap();
    test::record_async(client.post(url).send()).await.0.unwrap_err();
    assert_eq!(streams.load(SeqCst), 3);
}

#[tokio::test]
async fn a_conflict_is_retried_only_if_our_own_attempt_under_that_key_may_be_in_progress() {
    const CONFLICT: Reply = Head("409 Conflict");
    let post = async |script: &[Reply]| send(profile, Method::POST, Mark::Key, script).await;
    assert_eq!(post(&[Close, CONFLICT, OK]).await, (Some(200), 3, 2));
    assert_eq!(post(&[CONFLICT, OK]).await, (Some(409), 1, 0));
    assert_eq!(post(&[Head("429 Slow"), CONFLICT, OK]).await, (Some(409), 2, 1));

    let server = Http1::start(&[Head("303 X\r\nLocation: /"), Head("429 Slow"), CONFLICT, OK]);
    let redirected =
        test::record_async(by_reqwest(profile(), Method::POST, &server.url(), Mark::Key)).await;
    assert_eq!(redirected.0, Ok(200));

    let script = [Close, CONFLICT, OK];
    assert_eq!(send(profile, Method::PUT, Mark::None, &script).await, (Some(409), 2, 1));
    let at_once = || profile().except(&[Class::Contention]);
    assert_eq!(send(at_once, Method::POST, Mark::Key, &script).await, (Some(409), 2, 1));
}

#[tokio::test]
async fn a_body_that_is_a_stream_is_sent_once() {
    let server = Http1::start(&[UNAVAILABLE, OK]);
    let body = reqwest::Body::wrap_stream(futures_util::stream::empty::<std::io::Result<Bytes>>());
    let response =
        client(RetryMiddleware::new(profile())).put(server.url()).body(body).send().await;
    assert!(!response.is_ok_and(|response| response.status().is_success()));
    assert_eq!(server.requests(), 1);
}

#[tokio::test]
async fn a_dead_host_shuts_out_no_other_and_is_forgotten_once_idle() {
    let breaker = || Breaker::new().min_calls(3).open_for(Duration::MAX);
    let client = client(RetryMiddleware::per_host(move || profile().breaker(breaker())));
    let (dead, healthy) = (Http1::start(&[UNAVAILABLE]), Http1::start(&[OK]));
    test::record_async(async {
        assert_eq!(client.get(dead.url()).send().await.unwrap().status(), 503);
        let Err(reqwest_middleware::Error::Middleware(refusal)) =
            client.get(dead.url() + "/other").send().await
        else {
            panic!("the breaker is not open");
        };
        assert_eq!(refusal.downcast_ref(), Some(&Aborted::CircuitOpen));
        assert_eq!(client.get(healthy.url()).send().await.unwrap().status(), 200);

        let an_hour = Policy::new().tries(2).backoff(Backoff::fixed(Duration::from_secs(3600)));
        an_hour.retry(|| Err::<(), ()>(())).run().unwrap_err();
        client.get(dead.url()).send().await.unwrap();
    })
    .await;
    assert_eq!(dead.requests(), 6);
}

/// How often a request is sent to a service that always gives `answer`.
async fn sent(request: http::request::Builder, answer: fn() -> Result<u16, BoxError>) -> u32 {
    let count = AtomicU32::new(0);
    let inner = tower::service_fn(|_| {
        count.fetch_add(1, SeqCst);
        ready(answer().map(|status| http::Response::builder().status(status).body(()).unwrap()))
    });
    let conflict =
        |response: &http::Response<()>| (response.status() == 409).then_some(Class::Contention);
    let service = RetryLayer::new(profile()).classify_ok(conflict).http().layer(inner);
    let _ = test::record_async(service.oneshot(request.body(()).unwrap())).await;
    count.load(SeqCst)
}

#[tokio::test]
async fn classify_ok_adds_to_the_statuses_that_are_retried() {
    let get = || http::Request::get("/");
    let counts = (
        sent(get(), || Ok(409)).await,
        sent(get(), || Ok(503)).await,
        sent(get(), || Ok(404)).await,
    );
    assert_eq!(counts, (3, 3, 1));
}

#[tokio::test]
async fn an_empty_key_makes_no_post_safe() {
    assert_eq!(sent(http::Request::post("/").header("Idempotency-Key", ""), || Ok(503)).await, 1);
}

#[tokio::test]
async fn a_post_whose_stream_was_cut_to_slow_us_down_may_have_run() {
    let url = http2(Fault::Reset(h2::Reason::ENHANCE_YOUR_CALM)).await;
    let client = Client::builder(TokioExecutor::new()).http2_only(true).build_http();
    let service: HttpRetryService<_> = RetryLayer::new(profile()).http().layer(client);
    for (method, waits) in [(Method::GET, 2), (Method::POST, 0)] {
        let request =
            http::Request::builder().method(method).uri(&url).body(Full::<Bytes>::default());
        let (_, log) = test::record_async(service.clone().oneshot(request.unwrap())).await;
        assert_eq!(log.waits().len(), waits);
    }
}
