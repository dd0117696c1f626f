use super::outcome::IsResult;
use crate::Aborted;

/// The body's latest error, for an `aborted` hook that takes it.
pub struct Previous<E> {
    error: Option<E>,
    /// The hook has taken the error, so the error that the hook built is stored next.
    was_taken: bool,
}

impl<E> Default for Previous<E> {
    fn default() -> Self {
        Self { error: None, was_taken: false }
    }
}

impl<E> Previous<E> {
    pub fn take(&mut self) -> Option<E> {
        self.was_taken = self.error.is_some();
        self.error.take()
    }

    /// Called for each failure that is retried.
    pub fn keep(&mut self, error: Option<E>, aborted: Option<Aborted>) {
        if error.is_some() && (aborted.is_none() || self.was_taken) {
            self.error = error;
        }
    }
}

pub fn previous<R: IsResult>() -> Previous<R::Error> {
    Previous::default()
}
