//! The guards' states, as a health page reads them.

use axum::http::StatusCode;
use retry_core::{Breaker, BreakerState, Budget, Policy, Profile, RetryMiddleware, Throttle};

use crate::support::{Fault, secs, serve};

fn profile() -> Profile {
    Profile::new().policy(Policy::new().tries(1)).breaker(Breaker::new().min_calls(1))
}

#[test]
fn a_profiles_status_follows_its_guards_and_a_reset_closes_the_breaker() {
    let profile = profile().name("pay").budget(Budget::new(10, 0.1)).throttle(Throttle::new());
    let json = || serde_json::to_string(&profile.status()).unwrap();
    assert_eq!(
        json(),
        r#"{"name":"pay","breaker":"closed","budget_tokens":10.0,"throttle_rate":null}"#
    );

    profile.retry(|| Err::<(), _>(Fault::Throttled(secs(0)))).run().unwrap_err();
    let status = profile.status();
    assert_eq!((status.breaker, status.budget_tokens), (Some(BreakerState::Open), Some(9.0)));
    assert!(status.throttle_rate.is_some());

    profile.get_breaker().unwrap().reset();
    assert_eq!(profile.status().breaker, Some(BreakerState::Closed));
    assert_eq!(profile.retry(|| Ok::<_, Fault>(1)).run(), Ok(1));
}

#[tokio::test]
async fn a_clone_of_the_middleware_gives_a_status_for_each_origin() {
    let answering = |status: StatusCode| serve(axum::Router::new().fallback(async move || status));
    let (up, down) = (answering(StatusCode::OK).await, answering(StatusCode::BAD_GATEWAY).await);
    let retry = RetryMiddleware::per_host(profile);
    let client = retry
        .clone()
        .client(reqwest::Client::builder().no_proxy(), reqwest::redirect::Policy::none())
        .unwrap();
    for origin in [&up, &down] {
        client.get(format!("{origin}/path?key=secret")).send().await.unwrap();
    }
    let states =
        retry.statuses().into_iter().map(|(origin, status)| (origin, status.breaker.unwrap()));
    let expected =
        std::collections::BTreeMap::from([(up, BreakerState::Closed), (down, BreakerState::Open)]);
    assert!(states.eq(expected));
    assert!(RetryMiddleware::new(profile()).statuses().keys().eq(["*"]));
}
