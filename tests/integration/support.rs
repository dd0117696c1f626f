use std::fmt::Debug;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn timed_out() -> io::Error {
    io::ErrorKind::TimedOut.into()
}

/// Fails twice, then succeeds, and remembers what each call saw.
#[derive(Debug, Default)]
pub struct Flaky(Mutex<Vec<String>>);

impl Flaky {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn call(&self, value: impl Debug) -> io::Result<usize> {
        let mut seen = self.0.lock().unwrap();
        seen.push(format!("{value:?}"));
        if seen.len() % 3 == 0 { Ok(seen.len()) } else { Err(timed_out()) }
    }

    /// What the calls since the last look saw.
    pub fn seen(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    #[track_caller]
    pub fn assert_thrice(&self, value: impl Debug) {
        assert_eq!(self.seen(), vec![format!("{value:?}"); 3]);
    }
}
