use std::future::pending;
use std::time::Duration;

use retry_core::Class::{Throttled, Timeout};
use retry_core::retry;
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};

use crate::support::assert_classes;

async fn stall((): ()) -> Result<(), BoxError> {
    pending().await
}

async fn time_out() -> Result<(), BoxError> {
    ServiceBuilder::new().timeout(Duration::from_secs(1)).service_fn(stall).oneshot(()).await
}

#[tokio::test(start_paused = true)]
async fn elapsed_is_timeout() {
    assert_classes(*time_out().await.unwrap_err().downcast::<Elapsed>().unwrap(), &[Timeout]);
}

#[tokio::test(start_paused = true)]
async fn one_class_covers_towers_and_tokios_elapsed() {
    #[retry(on = [Timeout], attempt = attempt)]
    async fn call() -> Result<u32, BoxError> {
        match attempt.number() {
            1 => time_out().await?,
            2 => tokio::time::timeout(Duration::from_secs(1), pending()).await?,
            _ => {}
        }
        Ok(attempt.number())
    }

    assert_eq!(call().await.unwrap(), 3);
}

#[tokio::test]
async fn shed_load_is_throttled() {
    let mut service = ServiceBuilder::new().load_shed().concurrency_limit(1).service_fn(stall);
    let _running = service.ready().await.unwrap().call(());
    let error = service.oneshot(()).await.unwrap_err();
    assert_classes(*error.downcast::<Overloaded>().unwrap(), &[Throttled]);
}
