//! A list of closures as one value: `(((), When<_>), OnRetry<_>)`. Nothing is boxed.

use crate::{Attempt, Classification, Decision, GiveUpEvent, RetryEvent, SuccessEvent};

pub trait Hooks<T, E> {
    fn classify_ok(&mut self, _: &T) -> Classification {
        Classification::default()
    }

    fn on_success(&mut self, _: &SuccessEvent) {}

    fn accepts(&mut self, _: &T) -> bool {
        true
    }

    fn retries(&mut self, _: &E) -> bool {
        true
    }

    fn decide(&mut self, _: &E, _: Attempt) -> Decision {
        Decision::Retry
    }

    /// `None` if there is no such hook.
    fn before_retry(&mut self, _: &E) -> Option<Result<(), E>> {
        None
    }

    fn on_retry(&mut self, _: &RetryEvent<'_, E>) {}

    fn on_give_up(&mut self, _: &GiveUpEvent<'_, E>) {}

    fn fallback(&mut self, error: E) -> Result<T, E> {
        Err(error)
    }
}

impl<T, E> Hooks<T, E> for () {}

/// Hooks run in the order they were added.
impl<T, E, A: Hooks<T, E>, B: Hooks<T, E>> Hooks<T, E> for (A, B) {
    fn classify_ok(&mut self, value: &T) -> Classification {
        self.0.classify_ok(value).and(self.1.classify_ok(value))
    }

    fn on_success(&mut self, event: &SuccessEvent) {
        self.0.on_success(event);
        self.1.on_success(event);
    }

    fn accepts(&mut self, value: &T) -> bool {
        self.0.accepts(value) && self.1.accepts(value)
    }

    fn retries(&mut self, error: &E) -> bool {
        self.0.retries(error) && self.1.retries(error)
    }

    fn decide(&mut self, error: &E, attempt: Attempt) -> Decision {
        match self.0.decide(error, attempt) {
            Decision::Retry => self.1.decide(error, attempt),
            decision => decision,
        }
    }

    fn before_retry(&mut self, error: &E) -> Option<Result<(), E>> {
        match self.0.before_retry(error) {
            failed @ Some(Err(_)) => failed,
            earlier => self.1.before_retry(error).or(earlier),
        }
    }

    fn on_retry(&mut self, event: &RetryEvent<'_, E>) {
        self.0.on_retry(event);
        self.1.on_retry(event);
    }

    fn on_give_up(&mut self, event: &GiveUpEvent<'_, E>) {
        self.0.on_give_up(event);
        self.1.on_give_up(event);
    }

    fn fallback(&mut self, error: E) -> Result<T, E> {
        self.0.fallback(error).or_else(|error| self.1.fallback(error))
    }
}

macro_rules! hook {
    ($name:ident: fn $method:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?) => {
        pub struct $name<F>(pub(super) F);

        impl<T, E, F: FnMut($($type),*) $(-> $output)?> Hooks<T, E> for $name<F> {
            fn $method(&mut self, $($argument: $type),*) $(-> $output)? {
                (self.0)($($argument),*)
            }
        }
    };
}

hook!(Until: fn accepts(value: &T) -> bool);
hook!(When: fn retries(error: &E) -> bool);
hook!(Decide: fn decide(error: &E, attempt: Attempt) -> Decision);
hook!(OnRetry: fn on_retry(event: &RetryEvent<'_, E>));
hook!(OnGiveUp: fn on_give_up(event: &GiveUpEvent<'_, E>));
hook!(OnSuccess: fn on_success(event: &SuccessEvent));
hook!(Fallback: fn fallback(error: E) -> Result<T, E>);

pub struct BeforeRetry<F>(pub(super) F);

impl<T, E, F: FnMut(&E) -> Result<(), E>> Hooks<T, E> for BeforeRetry<F> {
    fn before_retry(&mut self, error: &E) -> Option<Result<(), E>> {
        Some((self.0)(error))
    }
}

pub struct ClassifyOk<F>(pub(super) F);

impl<T, E, R: Into<Classification>, F: FnMut(&T) -> R> Hooks<T, E> for ClassifyOk<F> {
    fn classify_ok(&mut self, value: &T) -> Classification {
        (self.0)(value).into()
    }
}
