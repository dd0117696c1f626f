use core::time::Duration;

/// The longest hint that is obeyed when the tries are counted and there is no deadline.
pub(crate) const DEFAULT_MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// What a server said of when to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "std"), allow(dead_code, reason = "only integrations make the last two"))]
pub enum Hint {
    /// Not before this. A call that cannot wait so long ends.
    Wait(Duration),
    /// When a quota is renewed. An earlier try may still work, so this never ends a call.
    Advice(Duration),
    /// Do not retry.
    Never,
}

impl Hint {
    pub(crate) fn wait(self) -> Option<Duration> {
        (self != Self::Never).then(|| self.duration())
    }

    /// What is left of it after `time`.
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

    /// As [`Classify::retry_after`](super::Classify::retry_after) gives it.
    pub(crate) fn duration(self) -> Duration {
        match self {
            Self::Wait(wait) | Self::Advice(wait) => wait,
            Self::Never => Duration::MAX,
        }
    }
}
