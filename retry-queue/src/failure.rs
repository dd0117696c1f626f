//! The record of a failed try, kept small and storable whatever the error held.

use std::time::{SystemTime, UNIX_EPOCH};

use retry_core::__private::Redaction;
use serde::{Deserialize, Serialize};

use crate::progress::is_default;
use crate::secrets::Secrets;
use crate::time;

const MAX_FAILURES: usize = 10;
const MAX_CAUSES: usize = 16;
const MAX_MESSAGE_BYTES: usize = 2 << 10;
const MAX_BACKTRACE_BYTES: usize = 16 << 10;

/// The start of the message that is recorded when a job succeeded but its result could not be
/// stored.
pub(crate) const RESULT_DROPPED: &str = "succeeded, but the result was not kept";

/// Replaces an error's text when the job's `redact` option hides all of it.
pub(crate) const REDACTED: &str = "(redacted)";

/// One failed try of a job.
///
/// Messages are cut at 2 KiB and backtraces at 16 KiB, and control characters other than newline
/// and tab are written as escapes. Their passwords, tokens and URL queries are masked, unless the job
/// says `redact = false`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Which try failed, from 1.
    pub attempt: u32,
    /// When the failure was recorded.
    #[serde(with = "time::required")]
    pub at: SystemTime,
    /// The worker that ran the try.
    #[serde(default)]
    pub worker: String,
    /// The error's own message.
    pub error: String,
    /// The messages of up to 16 causes, outermost first.
    #[serde(default)]
    pub causes: Vec<String>,
    /// The error's backtrace, if its `Debug` output shows one, as anyhow's does.
    pub backtrace: Option<String>,
    /// The path of the error's type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_type: Option<String>,
    /// The error's classes, in lower case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub classes: Vec<String>,
    /// A panic's file and line: see [`Worker::panic_hook`](crate::Worker::panic_hook).
    #[serde(default, skip_serializing_if = "is_default")]
    pub location: Option<String>,
    /// The last lines that the try logged through its [`JobHandle`](crate::JobHandle).
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Vec<String>,
}

impl Failure {
    /// The message of the innermost cause that is more than an error code, or else the error's own.
    #[must_use]
    pub fn root_cause(&self) -> &str {
        root_cause(&self.error, &self.causes)
    }

    /// Leaves `attempt`, `worker` and `at` empty. They are filled in before the failure is stored.
    pub(crate) fn new(error: &str) -> Self {
        Self {
            attempt: 0,
            at: UNIX_EPOCH,
            worker: String::new(),
            error: storable(error, MAX_MESSAGE_BYTES),
            causes: Vec::new(),
            backtrace: None,
            error_type: None,
            classes: Vec::new(),
            location: None,
            log: Vec::new(),
        }
    }

    /// As [`Self::new`], for the text of a job's own error and its causes. Secrets are masked
    /// before the text is truncated, because a truncated secret might no longer be recognised.
    pub(crate) fn redacted(
        redaction: Redaction,
        secrets: &Secrets,
        error: String,
        causes: impl Iterator<Item = String>,
    ) -> Self {
        let shown =
            |cause: String| Some(storable(&secrets.redact(redaction, cause)?, MAX_MESSAGE_BYTES));
        Self {
            causes: causes.take(MAX_CAUSES).filter_map(shown).collect(),
            ..Self::new(secrets.redact(redaction, error).as_deref().unwrap_or(REDACTED))
        }
    }

    /// Roughly how many bytes of text the failure holds.
    pub(crate) fn bytes(&self) -> usize {
        self.causes
            .iter()
            .chain([&self.error])
            .chain(&self.backtrace)
            .chain(&self.log)
            .map(String::len)
            .sum()
    }

    /// Extracts a backtrace from the error's `Debug` output. Stable Rust cannot ask an error for
    /// its backtrace, but anyhow, eyre and a derived `Debug` over a `Backtrace` field all print it.
    pub(crate) fn with_backtrace_in(mut self, debug: &str) -> Self {
        let printed = debug.rsplit_once("Stack backtrace:\n").map(|(_, frames)| frames.to_owned());
        let derived = || {
            let (frames, _) = debug.split_once("Backtrace [{ ")?.1.split_once(" }]")?;
            Some(frames.replace(" }, { ", "\n"))
        };
        self.backtrace =
            printed.or_else(derived).map(|frames| storable(&frames, MAX_BACKTRACE_BYTES));
        self
    }
}

/// The innermost cause that is more than an error code. rusqlite puts a bare code, as in "Error
/// code 1: SQL logic error", below the message that names the fault. This goes by the text because
/// only the text of a job's error is stored.
pub(crate) fn root_cause<'a>(error: &'a str, causes: &'a [String]) -> &'a str {
    causes
        .iter()
        .map(String::as_str)
        .rfind(|cause| !cause.starts_with("Error code "))
        .unwrap_or(error)
}

/// Reads a job's stored failures. If the column is corrupt the history is empty, so that the job
/// can still run.
pub(crate) fn read_history(stored: Option<&str>) -> Vec<Failure> {
    stored.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// The latest failures as they are stored, or `None` if there are none.
pub(crate) fn write_history(failures: &[Failure]) -> Option<String> {
    let latest = &failures[failures.len().saturating_sub(MAX_FAILURES)..];
    serde_json::to_string(latest).ok().filter(|_| !latest.is_empty())
}

pub(crate) fn storable(text: &str, max_bytes: usize) -> String {
    let mut kept = String::new();
    for character in text.chars() {
        if kept.len() >= max_bytes {
            return format!("{kept}… (cut from {} bytes)", text.len());
        }
        if character.is_control() && !matches!(character, '\n' | '\t') {
            kept.extend(character.escape_debug());
        } else {
            kept.push(character);
        }
    }
    kept
}
