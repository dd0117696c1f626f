//! What holds a job back, and that it holds back no other.

mod keys;
mod merges;
#[cfg(unix)]
mod pauses_and_rates;
mod retry_share;
mod slow_downs;
mod stalls;
#[cfg(unix)]
mod unique;
