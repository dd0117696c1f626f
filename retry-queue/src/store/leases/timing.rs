//! Every time that is a share of the lease. docs/architecture.md draws them.

// Counted from a lease's last renewal.

pub(crate) const RENEW_AT: f64 = 0.2;
/// A claim that has waited this long for a place is handed back.
pub(crate) const TOO_OLD_TO_START: f64 = 0.5;
/// A worker that could not renew drops its async jobs. With [`CHECK_EVERY`], this is before [`STORED_END`].
pub(crate) const GIVE_UP_AT: f64 = 0.8;
/// The rest is for the writes of a take-over, so that a crashed worker's jobs run again within one and a
/// half leases.
pub(crate) const STORED_END: f64 = 0.9;

// A take-over.

/// How long a lease must be seen to stay lapsed.
pub(crate) const WATCH_FOR: f64 = 0.5;
/// An outage that falls between two of the watcher's writes goes unseen, so they are close together.
pub(crate) const WATCH_EVERY: f64 = 0.05;
/// Nobody watches a lease whose row is locked, so its jobs are safe for almost [`WATCH_FOR`] more.
pub(crate) const SAFE_AFTER_LOCK: f64 = 0.4;

// A job that must run alone.

/// How long a worker waits for its other jobs to end.
pub(crate) const WAIT_FOR_IDLE: f64 = 0.5;
/// How long the job is hidden from other workers meanwhile.
pub(crate) const RESERVED_FOR: f64 = 0.75;

// A worker's routine.

/// How often it looks at its own leases.
pub(crate) const CHECK_EVERY: f64 = 0.05;
/// The longest that it rests, so that it sees each lease before that lapses.
pub(crate) const LONGEST_REST: f64 = 0.5;
/// The time limit of a request, and how often it looks for transactions that have outlived theirs.
pub(crate) const REQUEST_LIMIT: f64 = 0.25;
/// A connection that has gone silent, and then a host that has, leave time for a third renewal.
pub(crate) const RENEWAL_LIMIT: f64 = 0.2;
/// How long a stopping worker waits for its stores.
pub(crate) const FLUSH_FOR: f64 = 0.9;
/// After this many leases, a loop that does not turn is taken for dead, and a store that does not take a
/// stopped worker's outcomes is given up.
pub(crate) const MAX_STALL_LEASES: u32 = 20;
