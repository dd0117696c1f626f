//! A service that limits its rate, or is slow.

use std::sync::Mutex;
use std::time::Duration;

use retry_core::{Aborted, Classify};
use tokio::time::{Instant, sleep};

/// Seconds from one of a server's limits to the next.
pub const CHANGE_EVERY: usize = 100;

#[derive(Clone, Copy, Debug)]
pub enum Limiter {
    /// A token bucket that holds a second's worth.
    Bucket,
    /// One that holds a tenth of that.
    SmallBucket,
    /// A fixed window of a second.
    Window,
}

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    /// `hints` are `Retry-After`, which is in whole seconds.
    Limit { limiter: Limiter, hints: bool, limits: [u32; 3] },
    /// One request in a hundred takes 50 times as long.
    SlowTail,
    /// Every request takes 10 times as long.
    AllSlow,
}

#[derive(Debug, Classify)]
pub enum Refusal {
    Throttled(#[classify(retry_after)] Option<Duration>),
    Aborted(Aborted),
}

impl From<Aborted> for Refusal {
    fn from(aborted: Aborted) -> Self {
        Self::Aborted(aborted)
    }
}

pub struct Server {
    trouble: Trouble,
    start: Instant,
    state: Mutex<State>,
}

struct State {
    random: fastrand::Rng,
    tokens: f64,
    filled_at: f64,
    /// Requests, and those that were accepted.
    by_second: Vec<(u32, u32)>,
}

impl Server {
    pub fn new(trouble: Trouble) -> Self {
        let state = State {
            random: fastrand::Rng::with_seed(7),
            tokens: f64::MAX,
            filled_at: 0.0,
            by_second: Vec::new(),
        };
        Self { trouble, start: Instant::now(), state: state.into() }
    }

    /// An answer takes 5 to 15 ms as a rule.
    pub async fn request(&self) -> Result<(), Refusal> {
        let (millis, answer) = self.decide();
        sleep(Duration::from_millis(millis)).await;
        answer
    }

    fn decide(&self) -> (u64, Result<(), Refusal>) {
        let (mut state, now) = (self.state.lock().unwrap(), self.start.elapsed().as_secs_f64());
        let (usual, second) = (state.random.u64(5..=15), now as usize);
        state.by_second.resize(second + 1, (0, 0));
        state.by_second[second].0 += 1;
        let (limiter, hints, limit) = match self.trouble {
            Trouble::SlowTail => {
                return (if state.random.u8(..100) == 0 { 50 * usual } else { usual }, Ok(()));
            }
            Trouble::AllSlow => return (10 * usual, Ok(())),
            Trouble::Limit { limiter, hints, limits } => {
                (limiter, hints, limits[(second / CHANGE_EVERY).min(2)])
            }
        };
        let size = f64::from(limit) / if let Limiter::SmallBucket = limiter { 10.0 } else { 1.0 };
        state.tokens = (state.tokens + (now - state.filled_at) * f64::from(limit)).min(size);
        state.filled_at = now;
        let has_room = if let Limiter::Window = limiter {
            state.by_second[second].1 < limit
        } else {
            state.tokens >= 1.0
        };
        if !has_room {
            return (usual, Err(Refusal::Throttled(hints.then_some(Duration::from_secs(1)))));
        }
        state.tokens -= 1.0;
        state.by_second[second].1 += 1;
        (usual, Ok(()))
    }

    pub fn by_second(&self) -> Vec<(u32, u32)> {
        self.state.lock().unwrap().by_second.clone()
    }

    pub fn requests(&self) -> u64 {
        self.by_second().iter().map(|second| u64::from(second.0)).sum()
    }
}
