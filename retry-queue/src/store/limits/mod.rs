//! What holds a due job back: its key, a twin, a server's "slow down", its kind's rate, or a pause.

pub(super) mod key_holds;
pub(super) mod keys;
pub(crate) mod pauses;
pub(super) mod rates;
pub(crate) mod unique;
