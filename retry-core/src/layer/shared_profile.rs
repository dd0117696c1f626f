use core::borrow::Borrow;
use std::sync::Arc;

use crate::Profile;
use crate::waits::Waits;

/// A `Profile`, an `Arc` of one or a `&'static` one.
#[derive(Clone, Debug)]
pub enum SharedProfile {
    Static(&'static Profile),
    Counted(Arc<Profile>),
}

impl From<&'static Profile> for SharedProfile {
    fn from(profile: &'static Profile) -> Self {
        Self::Static(profile)
    }
}

impl From<Arc<Profile>> for SharedProfile {
    fn from(profile: Arc<Profile>) -> Self {
        Self::Counted(profile)
    }
}

impl From<Profile> for SharedProfile {
    fn from(profile: Profile) -> Self {
        Self::Counted(profile.into())
    }
}

impl Borrow<Profile> for SharedProfile {
    #[inline]
    fn borrow(&self) -> &Profile {
        match self {
            Self::Static(profile) => profile,
            Self::Counted(profile) => profile,
        }
    }
}

/// Lets a request's rules point to the profile's back-off, which is too large to copy for each.
impl Waits for SharedProfile {
    fn wait(&self, failure: u32, previous: u64) -> u64 {
        Borrow::<Profile>::borrow(self).rules.backoff.wait(failure, previous)
    }

    fn before_jitter(&self, failure: u32, previous: u64) -> u64 {
        Borrow::<Profile>::borrow(self).rules.backoff.before_jitter(failure, previous)
    }

    fn is_random(&self) -> bool {
        Borrow::<Profile>::borrow(self).rules.backoff.is_random()
    }
}
