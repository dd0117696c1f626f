//! The advisory locks behind [`Transaction::guard`](crate::store::Transaction::guard).
//!
//! One lock stands for all keys and unique values. A transaction with few of them shares that one, and locks
//! each of its own.

use std::collections::BTreeSet;
use std::hash::Hasher;

use super::LOCK_SPACE;
use crate::store::{Lock, Locks};

/// The server's table of locks has room for 64 a connection on average, and few connections hold any.
const MAX_KEYS: usize = 128;

/// In a lock's name, it keeps queues in different schemas apart.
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

    /// A statement that gives `f` if a lock is another's.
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

/// It is part of the format: all programs that share a store must agree on it.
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
