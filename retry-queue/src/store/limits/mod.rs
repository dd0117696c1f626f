//! What holds a due job back: its key, an earlier `ordered` job, a running duplicate, a server's
//! "slow down", a rate limit, its kind's concurrency limit, or a pause.

pub(super) mod concurrency;
pub(super) mod key_holds;
pub(super) mod lines;
pub(super) mod locks;
pub(crate) mod order;
pub(crate) mod pauses;
pub(super) mod rates;
pub(super) mod release;
pub(super) mod tickets;
pub(crate) mod unique;
