use core::time::Duration;

/// What a server said of when to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Not before this. A call that cannot wait so long ends.
    Wait(Duration),
    /// When a quota is renewed. An earlier try may still work, so this never ends a call.
    Advice(Duration),
    /// Do not retry.
    Never,
}

impl Hint {
    /// As [`Classify::retry_after`](super::Classify::retry_after) gives it.
    pub(crate) fn duration(self) -> Duration {
        match self {
            Self::Wait(wait) | Self::Advice(wait) => wait,
            Self::Never => Duration::MAX,
        }
    }
}
