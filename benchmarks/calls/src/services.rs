//! A tower service and a reqwest client that answer at once, behind each library's retry.

use std::cell::Cell;
use std::future::{Ready, ready};
use std::task::{Context, Waker};
use std::time::Duration;

use reqwest_middleware::{ClientBuilder, Middleware, Next};
use retry_core::{Breaker, Budget, Class, Profile, RetryLayer, RetryMiddleware};
use tower::{Layer, Service};

use crate::calls::{Call, drive};
use crate::contenders::{Error, Outcome, work};
use crate::guarded::recovery;

static PROFILE: Profile = Profile::new();
static GUARDED: Profile = Profile::new()
    .timeout(Duration::from_secs(5))
    .budget(Budget::new(10, 0.1))
    .breaker(Breaker::new());

fn classes(error: &Error) -> Option<Class> {
    matches!(error, Error::Busy).then_some(Class::Transient)
}

/// tower brings the loop, and leaves the count and the wait to a policy like this.
#[derive(Clone)]
struct TwoRetries(u32);

impl tower::retry::Policy<u64, u64, Error> for TwoRetries {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, _: &mut u64, outcome: &mut Outcome) -> Option<Self::Future> {
        (matches!(outcome, Err(Error::Busy)) && self.0 < 2).then(|| {
            self.0 += 1;
            tokio::time::sleep(Duration::from_secs(1 << self.0))
        })
    }

    fn clone_request(&mut self, request: &u64) -> Option<u64> {
        Some(*request)
    }
}

fn calling(mut service: impl Service<u64, Response = u64, Error = Error> + 'static) -> Call {
    Box::new(move |failures| {
        assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
        drive(service.call(failures.get()))
    })
}

pub fn layers() -> Vec<(&'static str, Call)> {
    let inner =
        tower::service_fn(|failures| -> Ready<Outcome> { ready(work(&Cell::new(failures))) });
    let ours = RetryLayer::new(&PROFILE).classify(classes);
    let context = seatbelt::ResilienceContext::new(tick::Clock::new_tokio());
    let seatbelt = seatbelt::retry::Retry::layer("retry", &context).clone_input();
    vec![
        ("service bare", calling(inner)),
        ("layer retry-core", calling(ours.layer(inner))),
        (
            "layer retry-core, with guards",
            calling(RetryLayer::new(&GUARDED).classify(classes).layer(inner)),
        ),
        ("layer tower", calling(tower::retry::RetryLayer::new(TwoRetries(0)).layer(inner))),
        (
            "layer seatbelt",
            calling(seatbelt.recovery_with(|outcome, _| recovery(outcome)).layer(inner)),
        ),
    ]
}

/// Answers in place of a server.
struct Answer;

#[async_trait::async_trait]
impl Middleware for Answer {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        Ok(http::Response::new("").into())
    }
}

pub fn middlewares() -> Vec<(&'static str, Call)> {
    let sending = |builder: ClientBuilder| -> Call {
        let (client, url) =
            (builder.with(Answer).build(), reqwest::Url::parse("http://127.0.0.1/").unwrap());
        Box::new(move |_| {
            drive(async {
                client.get(url.clone()).send().await.map(|_| 1).map_err(|_| Error::Fatal)
            })
        })
    };
    let client = || ClientBuilder::new(reqwest::Client::new());
    let policy = reqwest_retry::policies::ExponentialBackoff::builder().build_with_max_retries(2);
    vec![
        ("client bare", sending(client())),
        ("middleware retry-core", sending(client().with(RetryMiddleware::new(&PROFILE)))),
        (
            "middleware retry-core, with guards",
            sending(client().with(RetryMiddleware::new(&GUARDED))),
        ),
        (
            "middleware reqwest-retry",
            sending(
                client().with(reqwest_retry::RetryTransientMiddleware::new_with_policy(policy)),
            ),
        ),
    ]
}
