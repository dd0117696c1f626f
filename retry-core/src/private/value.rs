//! The types that an option's run-time expression may have.

use core::num::{NonZeroU32, NonZeroUsize};
use core::time::Duration;

use retry_grammar::{Curve, Schedule, Spread};

use crate::{Backoff, Policy};

/// Declares a trait, a function that asks for it, and the conversions that implement it.
macro_rules! accepts {
    (
        $(#[$advice:meta])* $function:ident: $name:ident -> $output:ty,
        $($($input:ty),+ => $convert:expr;)+
    ) => {
        $(#[$advice])*
        pub trait $name {
            fn get(&self) -> $output;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $name> $name for &T {
            fn get(&self) -> $output {
                T::get(self)
            }
        }

        $($(
            #[diagnostic::do_not_recommend]
            impl $name for $input {
                #[inline]
                fn get(&self) -> $output {
                    super::apply(*self, $convert)
                }
            }
        )+)+

        #[inline]
        pub fn $function<T: $name>(value: &T) -> $output {
            value.get()
        }
    };
}

accepts! {
    #[diagnostic::on_unimplemented(
        message = "`tries` needs an integer or `forever`, not `{Self}`",
        label = "the number of calls"
    )]
    tries_of: TriesValue -> u32,
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => saturate;
    NonZeroU32, NonZeroUsize => |count| saturate(count.get());
}

fn saturate(count: impl TryInto<i64>) -> u32 {
    count.try_into().ok().and_then(|count| u32::try_from(count.max(0)).ok()).unwrap_or(u32::MAX)
}

accepts! {
    #[diagnostic::on_unimplemented(
        message = "`backoff` needs a string literal or a `retry_core::Backoff`, not `{Self}`",
        note = "parse text once, where it is read: `text.parse::<Backoff>()?`; for a `Duration`, use `Backoff::fixed(duration)`"
    )]
    backoff_of: BackoffValue -> Backoff,
    Backoff => |backoff| backoff;
}

accepts! {
    #[diagnostic::on_unimplemented(
        message = "this option needs a string literal such as \"10s\" or a `Duration`, not `{Self}`"
    )]
    duration_of: DurationValue -> Duration,
    Duration => |duration| duration;
}

accepts! {
    #[diagnostic::on_unimplemented(
        message = "this option needs a string literal such as \"10s\", a `Duration` or an `Option<Duration>`, not `{Self}`"
    )]
    optional_duration_of: OptionalDurationValue -> Option<Duration>,
    Duration, Option<Duration> => Option::from;
}

accepts! {
    #[diagnostic::on_unimplemented(
        message = "a `retry_after` field must be a `Duration` or an `Option<Duration>`, not `{Self}`"
    )]
    hint_of: HintValue -> Option<Duration>,
    Duration, Option<Duration> => Option::from;
}

/// `None` leaves the policy's own deadline.
pub const fn with_deadline(policy: Policy, deadline: Option<Duration>) -> Policy {
    match deadline {
        Some(deadline) => policy.deadline(deadline),
        None => policy,
    }
}

/// `None` leaves the policy's own margin.
pub const fn with_last_try(policy: Policy, margin: Option<Duration>) -> Policy {
    match margin {
        Some(margin) => policy.last_try(margin),
        None => policy,
    }
}

/// A back-off that the macro has parsed.
pub const fn schedule(curve: Curve, min: u64, max: Option<u64>, spread: Spread) -> Backoff {
    Backoff(Schedule { curve, min, max, spread })
}

#[diagnostic::on_unimplemented(
    message = "this option needs a clock, and retry-core was built without `std`",
    label = "needs the feature `std`"
)]
pub trait HasClock {}

#[cfg(feature = "std")]
impl HasClock for () {}

#[inline]
pub fn require_clock(_: impl HasClock) {}

// Each use of such a value goes through one of these, so that a wrong type is reported once.

#[inline]
pub fn policy(policy: &Policy) -> Policy {
    *policy
}

#[cfg(feature = "std")]
#[inline]
pub fn profile(profile: &crate::Profile) -> &crate::Profile {
    profile
}

/// Compiles only for a place expression, and so rejects a `const`. rustc's error cannot be given a
/// note, but it shows the macro's name, so the name is the advice.
#[doc(hidden)]
#[macro_export]
macro_rules! __a_const_gets_new_guards_at_each_use__make_it_a_static {
    ($($segment:ident)::+) => {
        // The empty `::<>` gives the expression this macro's span, so that the error names the
        // macro.
        let _ = &raw const $($segment)::+::<>;
    };
    ($place:expr) => {
        let _ = &raw const $place;
    };
}

#[diagnostic::on_unimplemented(
    message = "`hedge` runs two attempts at once, so each needs its own `{Self}`",
    label = "this argument cannot be cloned",
    note = "make it `Clone`, or take it by `&` reference"
)]
pub trait CloneForHedge {
    fn clone_for_hedge(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> CloneForHedge for T {
    fn clone_for_hedge(&self) -> Self {
        self.clone()
    }
}

pub fn clone_for_hedge<T: CloneForHedge>(argument: &T) -> T {
    argument.clone_for_hedge()
}
