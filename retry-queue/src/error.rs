use std::fmt;
use std::sync::Arc;

use retry_core::{Classes, Classify};

use crate::JobId;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a [`Queue`](crate::Queue) or a [`Worker`](crate::Worker) failed.
///
/// The message names the cause, and never holds a password. The error implements [`Classify`], so
/// `#[retry(on = [Transient])]` retries a busy or restarting database and nothing else, inside
/// anyhow too. Its `source()` is the driver's own error, whose type may change in any release.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    classes: Classes,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The path or URL is malformed, or of a sort that this build cannot open.
    InvalidLocation,
    /// There is no queue at the location, and none could or should be created.
    NotAQueue,
    /// The store was written by a later version of this crate. It was left untouched.
    NewerFormat,
    /// A job cannot be stored as it is, or its stored JSON does not fit the type asked for.
    InvalidJob,
    /// No job has this id.
    NotFound(JobId),
    /// An imported job has an id that the store already uses.
    IdTaken(JobId),
    /// A worker was set up wrongly: no kinds, two with one name, a missing context, or a bad schedule.
    InvalidWorker,
    /// The database refused, failed, or could not be reached.
    Storage,
    /// The store has an older format, and was left as it is. `retryctl migrate` upgrades it.
    NeedsUpgrade,
    /// A job tried to save a checkpoint after it had lost its claim, or to push a follow-up job
    /// after its try had ended.
    ClaimEnded,
    /// This imported job has a unique value that an unfinished job in the store holds.
    NotUnique(JobId),
    /// The server's answer to a commit was lost, and the server could not be asked what happened.
    /// The change may have been made, so the error has no class and is not retried as transient.
    OutcomeUnknown,
}

/// The `source()` of the error when a queue's SQLite file was deleted or replaced. Such a queue
/// never recovers.
#[derive(Debug)]
#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
pub(crate) struct FileReplaced;

impl fmt::Display for FileReplaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the open file is no longer at its path")
    }
}

impl std::error::Error for FileReplaced {}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), classes: Classes::NONE, source: None }
    }

    pub(crate) fn not_found(id: JobId) -> Self {
        Self::new(ErrorKind::NotFound(id), format!("there is no job {id}"))
    }

    #[cfg(any(test, feature = "postgres"))]
    pub(crate) fn storage(message: impl Into<String>, classes: Classes) -> Self {
        Self { classes, ..Self::new(ErrorKind::Storage, message) }
    }

    /// Sets the error's source, and adds the source's classes to the error's own.
    pub(crate) fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self {
            classes: self.classes | Classes::of(&source),
            source: Some(Arc::new(source)),
            ..self
        }
    }

    pub(crate) fn context(mut self, what: impl fmt::Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }

    /// The sort of error this is.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

// The source is never mutated, so a panic cannot leave it in a broken state.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

retry_core::register!(Error);

impl Classify for Error {
    fn classes(&self) -> Classes {
        self.classes
    }
}
