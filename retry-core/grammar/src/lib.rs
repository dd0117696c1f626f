//! The one parser of back-off and duration text, used by `retry-macros` at compile time and by
//! `retry-core` at run time. Depend on `retry-core`: this crate has no stable API.
//!
//! ```text
//! backoff  = "none" | strategy "(" argument ("," argument)* ","? ")"
//! strategy = "fixed" | "linear" | "exp" | "fib" | "decorrelated" | "steps"
//! argument = duration ("x" integer)?
//!          | ("min" | "max" | "step") "=" duration
//!          | "factor" "=" number
//!          | "jitter" "=" ("none" | "full" | "equal" | number "%")
//! duration = (number unit)+
//! rate     = number ("/" | "per") (unit | duration)
//!
//! policy   = field (("," | ";")? field)*
//! field    = "tries" "=" (integer | "forever") | "backoff" "=" backoff
//!          | ("deadline" | "last_try") "=" duration
//! ```
//!
//! Spaces and the case of words are ignored, and a policy's values may be quoted.

#![no_std]

mod backoff;
mod cursor;
mod duration;
mod error;
mod policy;
mod schedule;
mod suggest;

pub use backoff::parse_backoff;
pub use duration::{DurationText, parse_duration, parse_rate};
pub use error::ParseError;
pub use policy::{PolicyFields, Tries, parse_policy, parse_tries};
pub use schedule::{Curve, MAX_STEPS, Schedule, Spread, Steps};
pub use suggest::{OPTION_SYNONYMS, suggest};
