/// The most severe tracing event that a call may send. More severe ones are sent at this level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LogLevel {
    /// No events.
    Off,
    /// Every event is sent at level `TRACE`.
    Trace,
    /// For a loop that is expected to fail, such as a poll.
    Debug,
    /// Retries and give-ups are sent at level `INFO`.
    Info,
    /// A give-up is only a warning.
    Warn,
    /// The default.
    Error,
}
