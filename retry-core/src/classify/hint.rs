use core::time::Duration;

/// What a server said of when to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    /// Not before this. A call that cannot wait so long ends.
    Wait(Duration),
    /// When a quota is renewed. An earlier try may still work, so this never ends a call.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    Advice(Duration),
    /// Do not retry.
    #[cfg_attr(not(feature = "tonic-014"), expect(dead_code))]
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
