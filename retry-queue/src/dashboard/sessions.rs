//! The browsers that are logged in to `retryctl serve`.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use super::DashboardUser;

const LIFE: Duration = Duration::from_secs(12 * 3600);
/// The limit applies to readers and operators separately, so that readers cannot push out an
/// operator's session.
const MAX_SESSIONS: usize = 1000;

/// Each session's user and expiry. The expiry is by the wall clock, which keeps running while a
/// laptop sleeps.
type ById = HashMap<String, (DashboardUser, SystemTime)>;

#[derive(Default)]
pub(super) struct Sessions(Mutex<ById>);

pub(super) fn random_secret() -> Result<String, getrandom::Error> {
    Ok(format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}

impl Sessions {
    /// Returns the session's id. Past the limit, the oldest session ends.
    pub(super) fn start(&self, user: DashboardUser) -> Result<String, getrandom::Error> {
        let (id, mut sessions) = (random_secret()?, self.lock());
        let alike = || sessions.iter().filter(|(_, (other, _))| *other == user);
        if alike().count() >= MAX_SESSIONS {
            let oldest = alike().min_by_key(|(_, (_, end))| *end).map(|(id, _)| id.clone());
            sessions.remove(&oldest.unwrap_or_default());
        }
        sessions.insert(id.clone(), (user, SystemTime::now() + LIFE));
        Ok(id)
    }

    pub(super) fn user_of(&self, id: &str) -> Option<DashboardUser> {
        self.user_at(id, SystemTime::now())
    }

    fn user_at(&self, id: &str, now: SystemTime) -> Option<DashboardUser> {
        self.lock().get(id).filter(|(_, end)| now < *end).map(|(user, _)| user.clone())
    }

    fn lock(&self) -> MutexGuard<'_, ById> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[test]
fn a_session_ends_in_time_and_readers_crowd_out_only_readers() {
    let (sessions, operator) = (Sessions::default(), DashboardUser::operator("ada"));
    let id = sessions.start(operator.clone()).unwrap();
    for _ in 0..=MAX_SESSIONS {
        sessions.start(DashboardUser::reader("bob")).unwrap();
    }
    assert_eq!(sessions.lock().len(), MAX_SESSIONS + 1);
    assert_eq!(sessions.user_at(&id, SystemTime::now() + LIFE / 2), Some(operator));
    assert_eq!(sessions.user_at(&id, SystemTime::now() + LIFE), None);
}
