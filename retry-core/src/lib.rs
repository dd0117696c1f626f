//! Retry a sync or async function with one attribute.
//!
//! ```
//! # #[cfg(all(feature = "macros", feature = "tokio"))] mod example {
//! use retry_core::retry;
//! use std::{io, net::SocketAddr};
//! # async fn request(_: SocketAddr) -> io::Result<String> { Ok(String::new()) }
//!
//! #[retry(tries = 3, backoff = "exp(1s)", on = [Timeout, Io])]
//! async fn fetch(addr: SocketAddr) -> io::Result<String> {
//!     request(addr).await
//! }
//! # }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Retry a function | [`macro@retry`], which lists every option |
//! | Choose the waits | [`Backoff`] |
//! | Choose the errors | [`Class`], [`trait@Classify`] and [its derive](macro@Classify) |
//! | Configure at run time, retry a closure, or write your own loop | [`Policy`] |
//! | Say once how to call a service | [`Profile`] |
//! | Spare a service that is down or overloaded | [`Budget`], [`Breaker`], [`Throttle`] |
//! | Stop early | [`CancelToken`] |
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `std` | yes | The clock, blocking waits, `io::Error`'s classes, [`Profile`], [`Breaker`], [`Throttle`], [`CancelToken`] |
//! | `macros` | yes | `#[retry]` and `#[derive(Classify)]` |
//! | `tokio` | yes | Async waits on tokio's timer, inside a tokio runtime |
//! | `futures-timer` | yes | Async waits on any other executor |
//! | `tracing` | yes | An event for each retry, recovery and give-up |
//! | `registry` | yes | Your own classes are found inside `anyhow`, `eyre` and boxes |
//! | `anyhow` | yes | Patterns and classes see the values given to anyhow's `.context(…)` |
//! | `eyre` | | The same for eyre's `.wrap_err(…)` |
//! | `wasm-js` | | JavaScript's clock, timer and randomness, on `wasm32-unknown-unknown` |
//! | `serde` | | [`Profile`], [`Policy`] and [`Backoff`] in configuration files |
//! | `metrics-024`, `metrics-025` | | Retries, give-ups, waits, hedges and open breakers, through the `metrics` facade 0.24 or 0.25 |
//! | `stream` | | `RetryStream`, which reopens a stream where it failed |
//! | `reqwest-middleware-05` | | `RetryMiddleware`, for a reqwest client; turns on `reqwest-013` |
//! | `test-util` | | The `test` module, which shows that a retry is safe, injects failures and skips waits |
//! | `http` | | The `http` module, which turns a status and `Retry-After` into a classified error |
//! | `reqwest-012`, `reqwest-013` | | Classes for the errors of reqwest 0.12 or 0.13; turns on `http`, `hyper` and `tower-05` |
//! | `hyper` | | Classes for hyper 1's errors; turns on `http` |
//! | `hyper-util-01` | | Classes for the errors of hyper-util 0.1's client; turns on `hyper` |
//! | `ureq-3` | | Classes for ureq 3's errors; turns on `http` |
//! | `tower-05` | | `RetryLayer`, and classes for tower 0.5's `Elapsed` and `Overloaded` |
//! | `tonic-014` | | Classes and hints for tonic 0.14's errors; turns on `hyper` and `tower-05` |
//! | `sqlx-08`, `sqlx-09` | | Classes for the errors of sqlx 0.8 or 0.9 |
//! | `deadpool-013` | | Classes for deadpool 0.13's `PoolError` |
//! | `tokio-postgres-07` | | Classes for tokio-postgres 0.7's errors |
//! | `rusqlite` | | Classes for the errors of rusqlite 0.32 to 0.44 |
//! | `redis-1` | | Classes for redis 1's errors |

#![no_std]

#[cfg(feature = "std")]
extern crate std;

#[doc(hidden)]
mod attempts;
mod backoff;
mod classify;
mod closure;
mod decision;
#[doc(hidden)]
mod driver;
mod dyn_error;
#[doc(hidden)]
mod engine;
mod event;
mod guard;
#[cfg(feature = "http")]
pub mod http;
mod integration;
#[cfg(feature = "tower-05")]
mod layer;
#[cfg(feature = "std")]
mod lock;
#[cfg(feature = "reqwest-middleware-05")]
mod middleware;
#[doc(hidden)]
mod panics;
mod parse_error;
mod policy;
#[cfg(feature = "std")]
mod profile;
mod random;
#[cfg(feature = "test-util")]
mod recording;
#[doc(hidden)]
mod report;
mod retries;
#[doc(hidden)]
mod rules;
#[cfg(feature = "serde")]
mod serde;
#[doc(hidden)]
mod sleep;
#[cfg(feature = "std")]
mod status;
#[cfg(feature = "stream")]
mod stream;
#[cfg(feature = "test-util")]
pub mod test;
#[doc(hidden)]
mod text;
#[doc(hidden)]
mod time;
#[doc(hidden)]
mod waits;
#[cfg(feature = "test-util")]
mod watch;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use backoff::{Backoff, Delays, Jitter};
pub use classify::{Class, Classes, Classification, Classify};
pub use closure::Retry;
pub use decision::{Aborted, Attempt, Decision, StopReason};
pub use event::{GiveUpEvent, RetryEvent, SuccessEvent};
#[cfg(target_has_atomic = "32")]
pub use guard::Budget;
#[cfg(feature = "std")]
pub use guard::{Breaker, BreakerState, CancelToken, Throttle};
#[cfg(all(feature = "tower-05", feature = "http"))]
pub use layer::{BoxedHttpOptions, HttpRetryService};
#[cfg(feature = "tower-05")]
pub use layer::{BoxedOptions, RetryLayer, RetryService, RetryServiceFuture};
#[cfg(feature = "reqwest-middleware-05")]
pub use middleware::RetryMiddleware;
pub use parse_error::ParseError;
pub use policy::Policy;
#[cfg(feature = "std")]
pub use profile::Profile;
pub use random::seed_jitter;
pub use retries::Retries;
pub use rules::LogLevel;
#[cfg(feature = "std")]
pub use status::ProfileStatus;
#[cfg(feature = "stream")]
pub use stream::{BoxRetryStream, RetryStream};

#[cfg(feature = "macros")]
#[doc = include_str!("classify/derive.md")]
pub use retry_macros::Classify;
#[cfg(all(feature = "macros", not(feature = "test-util")))]
#[doc = include_str!("attribute.md")]
pub use retry_macros::retry;
#[cfg(all(feature = "macros", feature = "test-util"))]
#[doc = include_str!("attribute.md")]
pub use retry_macros::retry_watched as retry;
