//! A profile for each origin that is in use.

use core::time::Duration;
use std::boxed::Box;
use std::collections::{BTreeMap, HashMap};
use std::string::String;
use std::sync::{Arc, Mutex};

use crate::lock::lock;
use crate::time::{Clock, Moment};
use crate::{Profile, ProfileStatus};

const FORGET_AFTER: Duration = Duration::from_secs(600);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Origins {
    make: Box<dyn Fn() -> Profile + Send + Sync>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// Each origin's profile, and the time of its latest request.
    profiles: HashMap<String, (Arc<Profile>, Moment)>,
    swept_at: Option<Moment>,
}

impl Origins {
    pub(super) fn new(make: Box<dyn Fn() -> Profile + Send + Sync>) -> Self {
        Self { make, known: Mutex::default() }
    }

    pub(super) fn statuses(&self) -> BTreeMap<String, ProfileStatus> {
        let known = lock(&self.known);
        known
            .profiles
            .iter()
            .map(|(origin, (profile, _))| (origin.clone(), profile.status()))
            .collect()
    }

    pub(super) fn profile_of(&self, url: &reqwest::Url) -> Arc<Profile> {
        let (origin, now) = (origin_of(url), Clock::Async.now());
        let mut known = lock(&self.known);
        if now.since(*known.swept_at.get_or_insert(now)) >= SWEEP_EVERY {
            known.swept_at = Some(now);
            known.profiles.retain(|_, (profile, used_at)| {
                now.since(*used_at) < FORGET_AFTER || Arc::strong_count(profile) > 1
            });
        }
        let (profile, used_at) =
            known.profiles.entry(origin).or_insert_with(|| (Arc::new((self.make)()), now));
        *used_at = now;
        profile.clone()
    }
}

/// The scheme, the host, and the port unless it is the scheme's default.
pub(super) fn origin_of(url: &reqwest::Url) -> String {
    url.origin().ascii_serialization()
}
