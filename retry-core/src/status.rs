use crate::{BreakerState, Budget, Profile, Throttle};

/// The states of a profile's guards at one moment, from [`Profile::status`]. A guard that the profile
/// lacks is `None`.
///
/// With feature `serde` it is `Serialize`, with these fields and the breaker's state in snake case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfileStatus {
    /// The profile's name, if it has one.
    pub name: Option<&'static str>,
    /// Whether the breaker lets calls through.
    pub breaker: Option<BreakerState>,
    /// The tokens that the budget has left.
    pub budget_tokens: Option<f64>,
    /// The attempts a second that the throttle allows. Also `None` while it lets everything through.
    pub throttle_rate: Option<f64>,
}

impl Profile {
    /// The states of its guards, for a health page.
    ///
    /// ```
    /// use retry_core::{Breaker, BreakerState, Profile};
    ///
    /// static PAYMENTS: Profile = Profile::new().breaker(Breaker::new());
    ///
    /// assert_eq!(PAYMENTS.status().breaker, Some(BreakerState::Closed));
    /// ```
    #[must_use]
    pub fn status(&self) -> ProfileStatus {
        ProfileStatus {
            name: self.get_name(),
            breaker: self.get_breaker().map(crate::Breaker::state),
            budget_tokens: self.get_budget().map(Budget::tokens),
            throttle_rate: self.get_throttle().and_then(Throttle::rate),
        }
    }
}
