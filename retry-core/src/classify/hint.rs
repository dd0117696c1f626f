use core::time::Duration;

/// The longest hint that is obeyed when the tries are counted and there is no deadline.
pub(crate) const DEFAULT_MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A server's instruction on when to retry, such as `Retry-After`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "std"), allow(dead_code, reason = "only integrations make the last two"))]
pub enum Hint {
    /// Wait at least this long. A call that cannot wait so long ends.
    Wait(Duration),
    /// The time until a rate limit resets. An earlier try may still work, so this never ends a
    /// call.
    Advice(Duration),
    /// Do not retry.
    Never,
}

impl Hint {
    pub(crate) fn wait(self) -> Option<Duration> {
        (self != Self::Never).then(|| self.duration())
    }

    /// The hint that remains once `time` has passed.
    #[cfg(feature = "std")]
    pub(crate) fn after(self, time: Duration) -> Self {
        match self {
            Self::Wait(wait) => Self::Wait(wait.saturating_sub(time)),
            Self::Advice(wait) => Self::Advice(wait.saturating_sub(time)),
            Self::Never => Self::Never,
        }
    }

    pub(crate) fn longer(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).max_by_key(|hint| hint.duration())
    }

    /// The hint in the form that [`Classify::retry_after`](super::Classify::retry_after) returns.
    /// `Never` is `Duration::MAX`.
    pub(crate) fn duration(self) -> Duration {
        match self {
            Self::Wait(wait) | Self::Advice(wait) => wait,
            Self::Never => Duration::MAX,
        }
    }
}
