//! The faults that `explore` simulates, and its reasons for skipping a call.

use core::fmt;
use std::collections::BTreeSet;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::callee::Callee;
use crate::StopReason;
use crate::decision::Obstacle;

/// What a recording does for `explore`.
pub(crate) enum Plan {
    Nothing,
    /// The first run, which has no fault and collects the faults for the later runs to try.
    Survey {
        found: Vec<Disturbance>,
        left_alone: BTreeSet<(Callee, String)>,
    },
    Disturb {
        target: Disturbance,
        has_happened: bool,
    },
}

/// One attempt of a run.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) callee: Callee,
    /// The attempt's number among all the callee's attempts in the run, from 1. It identifies the
    /// same attempt in another run.
    pub(crate) occurrence: usize,
    /// These two are for the messages, and count from 1.
    pub(crate) call: usize,
    pub(crate) attempt: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    AnswerLost,
    /// The attempt times out when it returns `Pending` for the nth time, counted from 1.
    Cut(usize),
    /// The hedge starts when the attempt returns `Pending` for the nth time.
    Hedged(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Disturbance {
    pub(crate) at: Position,
    pub(crate) fault: Fault,
}

impl Plan {
    /// Whether the plan may survey or disturb this attempt.
    pub(crate) fn concerns(&self, at: Position) -> bool {
        match self {
            Self::Nothing => false,
            Self::Survey { .. } => true,
            Self::Disturb { target, .. } => {
                (target.at.callee, target.at.occurrence) == (at.callee, at.occurrence)
            }
        }
    }

    /// Called at each point where a fault is possible. Returns whether to simulate it now.
    pub(crate) fn offer(&mut self, at: Position, fault: Fault) -> bool {
        let is_concerned = self.concerns(at);
        match self {
            Self::Survey { found, .. } => found.push(Disturbance { at, fault }),
            Self::Disturb { target, has_happened } if is_concerned && target.fault == fault => {
                *has_happened = true;
                return true;
            }
            Self::Nothing | Self::Disturb { .. } => {}
        }
        false
    }

    pub(crate) fn leave_alone(&mut self, callee: Callee, reason: Reason) {
        if let Self::Survey { left_alone, .. } = self {
            left_alone.insert((callee, format!("{reason}")));
        }
    }
}

impl Disturbance {
    /// What has gone wrong if the scenario fails under it, and what usually cures that.
    pub(crate) fn advice(&self) -> &'static str {
        match self.fault {
            Fault::AnswerLost => {
                "That attempt had done its work, and the retry did it again. What usually cures this:\n\
                 - Send an idempotency key that is made outside the retried function, so that every attempt has the same.\n\
                 - Write so that a repeat changes nothing: an upsert or a unique constraint, and not an append.\n\
                 - Or retry only what was never sent, with `on = [Connect]`."
            }
            Fault::Cut(_) => {
                "That attempt had done a part of its work, and the retry began from the start. What usually cures this:\n\
                 - Put its writes in one transaction, so that a cut undoes them all.\n\
                 - Make each step safe to repeat, with an idempotency key that is made outside the retried function.\n\
                 - Or retry each step by itself."
            }
            Fault::Hedged(_) => {
                "Two attempts ran at once, and the slower was dropped. What usually cures this:\n\
                 - Hedge only what reads.\n\
                 - Or send an idempotency key that the server checks in the same transaction as its write."
            }
        }
    }
}

/// A phrase that follows "with" in the messages of `explore`.
impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { callee, call, attempt, .. } = self.at;
        let attempt = Ordinal(attempt);
        let attempt = match call {
            1 => format!("its {attempt} attempt"),
            _ => format!("the {attempt} attempt of its {} call", Ordinal(call)),
        };
        match self.fault {
            Fault::AnswerLost => write!(f, "the answer of `{callee}` lost after {attempt}"),
            Fault::Hedged(time) => {
                write!(
                    f,
                    "`{callee}` hedged in {attempt}, the {} time that it waited",
                    Ordinal(time)
                )
            }
            Fault::Cut(time) => {
                write!(
                    f,
                    "`{callee}` cut by its timeout in {attempt}, the {} time that it waited",
                    Ordinal(time)
                )
            }
        }
    }
}

struct Ordinal(usize);

impl fmt::Display for Ordinal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, self.0 % 10) {
            (1, _) => f.write_str("first"),
            (2, _) => f.write_str("second"),
            (3, _) => f.write_str("third"),
            (n, last @ 1..=3) if n % 100 / 10 != 1 => {
                write!(f, "{n}{}", ["st", "nd", "rd"][last - 1])
            }
            (n, _) => write!(f, "{n}th"),
        }
    }
}

/// Why an attempt is not disturbed.
#[derive(Clone, Copy)]
pub(crate) enum Reason {
    Skipped,
    TakesBack,
    /// The call has this option, which takes the error, and a simulated fault has none.
    HookNeedsError(&'static str),
    CannotBeRepeated(Obstacle),
    WouldStop(StopReason),
    NeverSucceeded,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skipped => f.write_str("it is skipped"),
            Self::TakesBack => f.write_str("`take_back` needs a real error"),
            Self::HookNeedsError(option) => write!(
                f,
                "it has {option}, which would need a real error; if it retries a timeout, name it in `Faults::include`"
            ),
            Self::CannotBeRepeated(Obstacle::NoCopy) => f.write_str("its request cannot be copied"),
            Self::CannotBeRepeated(_) => {
                f.write_str("its request is not idempotent, so it is not sent again")
            }
            Self::WouldStop(StopReason::NotRetryable) => f.write_str("it does not retry a timeout"),
            Self::WouldStop(reason) => write!(f, "it would stop after a timeout ({reason})"),
            Self::NeverSucceeded => f.write_str("it never succeeded, so it had no answer to lose"),
        }
    }
}

/// An attempt that `explore` may disturb.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub(crate) recording: u32,
    pub(crate) at: Position,
    pub(crate) obstacle: Option<Obstacle>,
    pub(crate) may_be_cut: bool,
    pub(crate) may_be_hedged: bool,
    pub(crate) times_pending: usize,
    pub(crate) was_cut: bool,
}

/// The option of a call that needs a real error value, which a simulated fault does not have.
#[derive(Clone, Copy)]
pub enum NeedsRealErrors {
    /// The call has `take_back`.
    TakeBack,
    /// Any other option, named as it appears in messages.
    Option(&'static str),
}
