//! Checks an error in each of the forms that a program holds it in.

use std::error::Error;
use std::time::Duration;

use retry_core::http::StatusError;
use retry_core::{Class, Classes, Classify, retry, test};

/// An application's error. `transparent` takes the client's error off the `source()` chain.
#[derive(Debug, thiserror::Error, Classify)]
#[error(transparent)]
pub enum AppError {
    Status(#[from] StatusError),
    Read(#[from] std::io::Error),
    Hyper(#[from] hyper::Error),
    HyperUtil(#[from] hyper_util::client::legacy::Error),
    Reqwest(#[from] reqwest::Error),
    Rusqlite(#[from] rusqlite::Error),
    Sqlx(#[from] sqlx::Error),
    Postgres(#[from] tokio_postgres::Error),
    Pool(#[from] deadpool_postgres::PoolError),
    Grpc(#[from] tonic::Status),
    Transport(#[from] tonic::transport::Error),
    Elapsed(#[from] tower::timeout::error::Elapsed),
    Overloaded(#[from] tower::load_shed::error::Overloaded),
}

pub trait ClientError: Classify + Error + Into<AppError> + Send + Sync + 'static {}
impl<E: Classify + Error + Into<AppError> + Send + Sync + 'static> ClientError for E {}

/// Asserts that `error` has exactly these classes, and no hint.
#[track_caller]
pub fn assert_classes(error: impl ClientError, classes: &[Class]) {
    assert_classes_and_hint(error, classes, None);
}

/// Asserts these classes and this hint of `error` itself, in a box, in anyhow and in a derived enum,
/// and that `#[retry]` acts on them.
#[track_caller]
pub fn assert_classes_and_hint(error: impl ClientError, classes: &[Class], hint: Option<Duration>) {
    assert_in_every_form(error, Into::<AppError>::into, classes, hint);
}

/// The same, with the derived enum that `derive` makes.
#[track_caller]
pub fn assert_in_every_form<E, D>(
    error: E,
    derive: impl FnOnce(E) -> D,
    classes: &[Class],
    hint: Option<Duration>,
) where
    E: Classify + Error + Send + Sync + 'static,
    D: Classify + Error + Send + Sync + 'static,
{
    let classes: Classes = classes.iter().copied().collect();
    assert_eq!((error.classes(), error.retry_after()), (classes, hint), "{error:?}");

    let boxed: Box<dyn Error + Send + Sync> = Box::new(error);
    assert_eq!(Classes::of(&*boxed), classes, "in a box");

    let wrapped = anyhow::Error::new(*boxed.downcast::<E>().unwrap()).context("working");
    assert_eq!(Classes::of(wrapped.as_ref()), classes, "in anyhow");

    let derived = derive(wrapped.downcast::<E>().unwrap());
    assert_eq!((derived.classes(), derived.retry_after()), (classes, hint), "in a derived enum");

    let mut failure = Some(anyhow::Error::new(derived).context("working"));
    let (result, log) = test::record(|| fail_once(&mut failure));
    let wait = hint.unwrap_or_default();
    let is_retried = classes.contains(Class::Transient) && wait <= Duration::from_secs(60);
    assert_eq!(result.is_ok(), is_retried, "under #[retry]");
    assert_eq!(log.total_wait(), if is_retried { wait } else { Duration::ZERO });
}

#[retry(backoff = "none", on = [Transient])]
fn fail_once(failure: &mut Option<anyhow::Error>) -> anyhow::Result<()> {
    failure.take().map_or(Ok(()), Err)
}

/// The classes that are left when a type with no `Classify` forwards `source()` past `error`.
pub fn classes_behind_transparent(error: impl Error + Send + Sync + 'static) -> Classes {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Unclassified<E>(E);

    Classes::of(&Unclassified(error))
}
