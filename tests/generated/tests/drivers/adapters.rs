//! Runs a script through the drivers that do not just call a function.

use std::fmt::Display;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use reqwest_middleware::{ClientBuilder, Error, Middleware, Next};
use retry_core::{Class, Classify, Retries};

use crate::errors::{Fault, HoldsFault, Shown, show};
use crate::script::{Script, pass};

pub async fn open<E: HoldsFault>(script: &Script) -> Result<impl Stream<Item = Result<u8, E>>, E> {
    script.attempt_async().await.map(|value| stream::iter([Ok(value)]))
}

pub async fn only_item(items: impl Stream<Item = Result<u8, impl Display>>) -> Shown {
    let [item] = items.map(show).collect::<Vec<_>>().await.try_into().unwrap();
    item
}

pub fn policy_loop(mut retries: Retries, script: &Script) -> Result<u8, Fault> {
    loop {
        let error = match script.attempt::<Fault>() {
            Err(error) if !error.classes().contains(Class::Cancelled) => error,
            outcome => return outcome,
        };
        pass(retries.next(error.retry_after()).map_err(|_| error)?);
    }
}

/// A macro, because the bound of `next_for` has no public name.
macro_rules! profile_loop {
    ($retries:expr, $script:ident, $error:ty) => {{
        let mut retries = $retries;
        (|| loop {
            while let Some(wait) = retries.admit()? {
                crate::script::pass(wait);
            }
            match $script.attempt::<$error>() {
                Ok(value) => {
                    retries.succeeded();
                    return Ok::<u8, $error>(value);
                }
                Err(error) => crate::script::pass(retries.next_for(&error).map_err(|_| error)?),
            }
        })()
    }};
}
pub(crate) use profile_loop;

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
        let value = self.0.attempt_async::<Error>().await?;
        Ok(http::Response::builder().status(200 + u16::from(value)).body("").unwrap().into())
    }
}

pub async fn send(retry: impl Middleware, script: &Arc<Script>) -> Shown {
    let client = ClientBuilder::new(reqwest::Client::new())
        .with(retry)
        .with(Scripted(script.clone()))
        .build();
    show(client.get("http://127.0.0.1/").send().await)
}
