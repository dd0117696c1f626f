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
        if seen.len().is_multiple_of(3) { Ok(seen.len()) } else { Err(timed_out()) }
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

/// An error that is whatever a test needs it to be.
#[derive(Clone, Debug, PartialEq, thiserror::Error, retry_core::Classify)]
pub enum Fault {
    #[error("down")]
    Unavailable,
    #[error("slow down")]
    Throttled(#[classify(retry_after)] Duration),
    #[error("fatal")]
    Fatal,
    #[error(transparent)]
    Aborted(#[from] retry_core::Aborted),
}

/// Answers in turn, each after a time on tokio's clock, and notes when each attempt began.
#[derive(Debug)]
pub struct Service {
    answers: Vec<(u64, Result<u8, Fault>)>,
    origin: tokio::time::Instant,
    starts: Mutex<Vec<u128>>,
}

impl Service {
    /// Times are in milliseconds. The last answer repeats.
    pub fn new(answers: impl Into<Vec<(u64, Result<u8, Fault>)>>) -> Self {
        Self {
            answers: answers.into(),
            origin: tokio::time::Instant::now(),
            starts: Mutex::default(),
        }
    }

    pub async fn call(&self) -> Result<u8, Fault> {
        let (takes, answer) = self.begin();
        if takes > 0 {
            tokio::time::sleep(ms(takes)).await;
        }
        answer
    }

    pub fn call_now(&self) -> Result<u8, Fault> {
        self.begin().1
    }

    fn begin(&self) -> (u64, Result<u8, Fault>) {
        let mut starts = self.starts.lock().unwrap();
        starts.push(self.now());
        self.answers[starts.len().min(self.answers.len()) - 1].clone()
    }

    pub fn starts(&self) -> Vec<u128> {
        self.starts.lock().unwrap().clone()
    }

    pub fn now(&self) -> u128 {
        self.origin.elapsed().as_millis()
    }
}

pub const DOWN: Result<u8, Fault> = Err(Fault::Unavailable);
/// Longer than any test waits.
pub const HANGS: (u64, Result<u8, Fault>) = (1 << 32, Ok(0));

/// A seeded generator, so that a failure can be repeated.
pub fn rng() -> fastrand::Rng {
    fastrand::Rng::with_seed(0x5eed)
}

pub fn any_backoff(rng: &mut fastrand::Rng) -> retry_core::Backoff {
    use retry_core::{Backoff, Jitter};
    let duration = |rng: &mut fastrand::Rng| {
        Duration::from_nanos(rng.u64(..).checked_shr(rng.u32(..=64)).unwrap_or(0))
    };
    let first = duration(rng);
    let backoff = match rng.u8(..7) {
        0 => Backoff::none(),
        1 => Backoff::fixed(first),
        2 => Backoff::linear_with_step(first, duration(rng)),
        3 => Backoff::exp_with_factor(first, 1.0 + rng.f64() * 9.0),
        4 => Backoff::fib(first),
        5 => Backoff::decorrelated(first, duration(rng)),
        _ => Backoff::steps(&(0..rng.usize(1..=16)).map(|_| duration(rng)).collect::<Vec<_>>()),
    };
    let jitters = [Jitter::None, Jitter::Full, Jitter::Equal, Jitter::Percent(rng.f64() * 100.0)];
    let backoff = backoff.jitter(jitters[rng.usize(..4)]);
    if rng.bool() { backoff.max(duration(rng)) } else { backoff }
}

/// The message that `run` panics with.
#[track_caller]
pub fn panic_of<T>(run: impl FnOnce() -> T) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).err();
    let panic = panic.expect("it did not panic");
    panic
        .downcast_ref::<&str>()
        .map_or_else(|| panic.downcast_ref::<String>().unwrap().clone(), |it| (*it).to_owned())
}

/// On a runtime of its own, so that a panic can be caught around it.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// Serves on loopback until the runtime ends, and returns the origin.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    origin
}
