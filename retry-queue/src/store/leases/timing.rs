//! The worker's timings, as fractions of the lease's length. docs/architecture.md draws them.

// Counted from a lease's last renewal.

pub(crate) const RENEW_AT: f64 = 0.2;
/// A claim that has waited this long for a free slot is handed back.
pub(crate) const TOO_OLD_TO_START: f64 = 0.5;
/// When a worker that could not renew drops its async jobs. Even with [`CHECK_EVERY`] added, this
/// is before [`STORED_END`].
pub(crate) const GIVE_UP_AT: f64 = 0.8;
/// When the lease lapses by the store's clock. The remaining tenth leaves time for the writes of a
/// take-over, so that a crashed worker's jobs run again within one and a half leases.
pub(crate) const STORED_END: f64 = 0.9;

// A take-over.

/// How long a lease must be seen to stay lapsed.
pub(crate) const WATCH_FOR: f64 = 0.5;
/// How often a watcher writes. The writes are close together, because an outage between two of them
/// goes unseen.
pub(crate) const WATCH_EVERY: f64 = 0.05;
/// Nobody watches a lease whose row is locked, so its jobs are safe for almost [`WATCH_FOR`] more.
pub(crate) const SAFE_AFTER_LOCK: f64 = 0.4;

// A job that must run alone.

/// How long a worker waits for its other jobs to end.
pub(crate) const WAIT_FOR_IDLE: f64 = 0.5;
/// How long the job is hidden from other workers meanwhile.
pub(crate) const RESERVED_FOR: f64 = 0.75;

// A worker's routine.

/// How often a worker checks its own leases.
pub(crate) const CHECK_EVERY: f64 = 0.05;
/// The longest that a worker sleeps, so that it sees each lease before the lease lapses.
pub(crate) const LONGEST_REST: f64 = 0.5;
/// The time limit of a request, and how often a worker looks for transactions that have exceeded
/// their time limits.
pub(crate) const REQUEST_LIMIT: f64 = 0.25;
/// The time limit of a renewal. If one renewal times out on a dead connection and the next on a
/// dead host, there is still time for a third.
pub(crate) const RENEWAL_LIMIT: f64 = 0.2;
/// How long a stopping worker waits for its stores.
pub(crate) const FLUSH_FOR: f64 = 0.9;
/// After this many lease lengths, the keeper stops renewing for a worker whose loop has stalled,
/// and a stopped worker gives up on a store that does not accept its outcomes.
pub(crate) const MAX_STALL_LEASES: u32 = 20;
