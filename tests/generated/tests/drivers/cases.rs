//! The cases that the build script drew. Their code is in `cases.rs` of its output directory.

#![allow(
    unused,
    clippy::pedantic,
    reason = "each case is written from one template, whatever it uses"
)]

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use retry_core::{
    Breaker, Budget, Class, GiveUpEvent, LogLevel, Profile, Retries, RetryEvent, RetryLayer,
    RetryMiddleware, RetryStream, SuccessEvent, Throttle, retry,
};
use retry_queue::job;
use tower::{Layer, ServiceExt};

use crate::errors::{self, HoldsNumber, Shown, show};
use crate::script::{self, Script};
use crate::{adapters, queue};

pub type Call = fn(&Arc<Script>) -> Pin<Box<dyn Future<Output = Shown> + '_>>;

#[derive(Debug)]
pub struct Given {
    pub name: &'static str,
    pub value: &'static str,
    /// The profile holds it, and it is not written at the call.
    pub is_held: bool,
}

#[derive(Debug)]
pub struct Case {
    pub module: &'static str,
    pub driver: &'static str,
    pub sort: &'static str,
    pub policy: &'static str,
    pub options: &'static [Given],
    /// Makes the profile from a seed.
    pub profile: fn(u64) -> Profile,
    /// An async function on which every option is written.
    pub expected: Call,
    pub driven: Call,
}

impl Case {
    pub fn get(&self, name: &str) -> Option<&Given> {
        self.options.iter().find(|option| option.name == name)
    }

    /// A wait that `last_try` has shortened depends on the real time that a blocking call took.
    pub fn comparable(&self, wait: Duration) -> Duration {
        if self.policy.contains("last_try") {
            Duration::from_secs_f64(wait.as_secs_f64().round())
        } else {
            wait
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

include!(concat!(env!("OUT_DIR"), "/cases.rs"));
