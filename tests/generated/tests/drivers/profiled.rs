//! Runs a script through each driver that takes a profile.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use reqwest_middleware::{ClientBuilder, Error, Middleware, Next};
use retry_core::{Aborted, Retries, RetryLayer, RetryMiddleware, RetryStream};
use tower::{Layer, ServiceExt};

use crate::script::{Outcome, Script, pass};

pub async fn closure(script: &Arc<Script>) -> Outcome {
    let retry = script.profile.retry_async(|| script.attempt_async()).log_errors();
    retry
        .classify(|error| script.classify(error))
        .classify_ok(|value| script.classify_ok(*value))
        .aborted(|aborted, previous| script.aborted(aborted, previous))
        .hedge(script.hedge())
        .run()
        .await
}

pub async fn layer(script: &Arc<Script>) -> Outcome {
    RetryLayer::new(script.profile.clone())
        .classify(|error| script.classify(error))
        .classify_ok(|value: &u8| script.classify_ok(*value))
        .aborted(|aborted, previous| script.aborted(aborted, previous))
        .hedge(script.hedge())
        .layer(tower::service_fn(|()| script.attempt_async()))
        .oneshot(())
        .await
}

pub async fn stream(script: &Arc<Script>) -> Outcome {
    let open = |()| async { script.attempt_async().await.map(|value| stream::iter([Ok(value)])) };
    let items = RetryStream::new(&*script.profile, (), open, |(), _| {})
        .classify(|error| script.classify(error))
        .aborted(|aborted, previous| script.aborted(aborted, previous));
    let [outcome] = items.collect::<Vec<_>>().await.try_into().unwrap();
    outcome
}

pub fn own_loop(script: &Script) -> Outcome {
    let mut retries = Retries::new(&*script.profile);
    loop {
        while let Some(wait) = retries.admit()? {
            pass(wait);
        }
        match script.attempt() {
            Ok(value) => {
                retries.succeeded();
                return Ok(value);
            }
            Err(error) => pass(retries.next_for(&error).map_err(|_| error)?),
        }
    }
}

/// Answers in place of a server.
struct Scripted(Arc<Script>);

#[async_trait::async_trait]
impl Middleware for Scripted {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> Result<reqwest::Response, Error> {
        let value = self.0.attempt_async().await.map_err(Error::middleware)?;
        Ok(http::Response::builder().status(200 + u16::from(value)).body("").unwrap().into())
    }
}

pub async fn middleware(script: &Arc<Script>) -> Outcome {
    let retry = RetryMiddleware::new(script.profile.clone()).hedge(script.hedge());
    let client = ClientBuilder::new(reqwest::Client::new())
        .with(retry)
        .with(Scripted(script.clone()))
        .build();
    match client.get("http://127.0.0.1/").send().await {
        Ok(response) => Ok((response.status().as_u16() - 200).try_into().unwrap()),
        Err(Error::Middleware(error)) => Err(error
            .downcast()
            .unwrap_or_else(|error| error.downcast::<Aborted>().unwrap().into())),
        Err(error) => panic!("{error}"),
    }
}
