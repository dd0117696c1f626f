//! The advisory locks behind [`Transaction::guard`](crate::store::Transaction::guard).
//!
//! One global lock covers all keys and unique values. A transaction that needs many takes it
//! exclusively. One that needs few takes it shared, and also locks each key.

use std::collections::BTreeSet;
use std::hash::Hasher;

use super::LOCK_SPACE;
use crate::store::{Lock, Locks};

/// The server's table of locks has room for 64 a connection on average, and few connections hold any.
const MAX_KEYS: usize = 128;

/// Part of each lock's id, so that queues in different schemas do not share locks.
const TABLE: &str = "'retry_jobs'::regclass::oid";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum AdvisoryLocks {
    /// Hashes of keys. They are taken in order, so two transactions that wait cannot deadlock.
    Of(BTreeSet<u64>),
    All,
}

impl AdvisoryLocks {
    pub(super) const NONE: Self = Self::Of(BTreeSet::new());

    pub(super) fn and(&self, keys: Locks<'_>) -> Self {
        let (Self::Of(held), Locks::These(keys)) = (self, keys) else { return Self::All };
        let mut hashes = held.clone();
        for key in keys {
            hashes.insert(hash(key));
            if hashes.len() > MAX_KEYS {
                return Self::All;
            }
        }
        Self::Of(hashes)
    }

    /// Statements that wait for the locks.
    pub(super) fn wait(&self) -> String {
        match self {
            Self::All => format!("SELECT {}", global_lock("pg_advisory_xact_lock")),
            Self::Of(hashes) => format!(
                "SELECT {}; SELECT pg_advisory_xact_lock(id) FROM {}",
                global_lock("pg_advisory_xact_lock_shared"),
                key_lock_ids(hashes)
            ),
        }
    }

    /// A statement that tries to take the locks without waiting, and returns `f` if another
    /// transaction has one.
    pub(super) fn attempt(&self) -> String {
        match self {
            Self::All => format!("SELECT {}", global_lock("pg_try_advisory_xact_lock")),
            Self::Of(hashes) => format!(
                "SELECT {} AND bool_and(pg_try_advisory_xact_lock(id)) FROM {}",
                global_lock("pg_try_advisory_xact_lock_shared"),
                key_lock_ids(hashes)
            ),
        }
    }
}

/// This hash is part of the stored format: all programs that share a store must agree on it.
fn hash(lock: &Lock<'_>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for part in [lock.kind, "\0", lock.name] {
        hasher.write(part.as_bytes());
    }
    hasher.finish() >> 1
}

fn global_lock(function: &str) -> String {
    format!("{function}({LOCK_SPACE}, {TABLE}::integer)")
}

fn key_lock_ids(hashes: &BTreeSet<u64>) -> String {
    let hashes: Vec<&u64> = hashes.iter().collect();
    format!(
        "(SELECT hash # {TABLE}::bigint AS id FROM unnest(ARRAY{hashes:?}::bigint[]) AS hash) AS locks"
    )
}
