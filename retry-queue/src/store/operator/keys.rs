//! The keys whose jobs are failing or held back.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;

use super::held_keys::longest_held;
use crate::error::Result;
use crate::hold::Hold;
use crate::store::sql::{Value, statements, values};
use crate::store::{Access, Operation, Plan, Transaction};
use crate::time;

statements!(FAILING_KEYS);

/// The jobs of one kind that have one key.
#[derive(Clone, Default, Serialize)]
#[allow(missing_docs)]
pub struct KeyStats {
    pub key: String,
    pub kind: String,
    pub dead: u64,
    /// The unfinished jobs that have failed or been postponed.
    pub failing: u64,
    /// The due jobs that are held back at this key.
    pub held: u64,
    /// When the first of those fell due.
    #[serde(with = "time::optional")]
    pub held_since: Option<SystemTime>,
    pub held_by: Vec<Hold>,
}

/// Up to `limit` held keys, longest wait first, and then up to `limit` others, most failures first.
pub(crate) struct TroubledKeys {
    pub(crate) limit: u32,
    pub(crate) only: Option<String>,
}

impl Operation for TroubledKeys {
    type Output = Vec<KeyStats>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<KeyStats>> {
        let (limit, only) = (self.limit as usize, self.only.as_deref());
        // No stored key has a NUL, and PostgreSQL would refuse to compare with one.
        if only.is_some_and(|key| key.contains('\0')) {
            return Ok(Vec::new());
        }
        let mut keys = BTreeMap::<(String, String), KeyStats>::new();
        let mut held = longest_held(tx, limit, only).await?;
        held.sort_by_key(|it| it.first_due);
        for it in held {
            let (reason, name) = (it.hold(), (it.key, it.kind));
            if keys.len() < limit || keys.contains_key(&name) {
                let key = keys.entry(name).or_default();
                key.held += it.jobs;
                key.held_since.get_or_insert(time::to_system(it.first_due));
                key.held_by.push(reason);
            }
        }
        let names: Vec<String> = keys.keys().map(|(key, _)| key.clone()).collect();
        let names = Value::Texts(names.iter().map(String::as_str).collect());
        let failing: Vec<(String, String, u64, u64)> =
            tx.query(FAILING_KEYS, &values![names, only, keys.len() + limit]).await?;
        let most = keys.len() + limit;
        for (key, kind, dead, failing) in failing {
            let name = (key, kind);
            if keys.len() < most || keys.contains_key(&name) {
                let key = keys.entry(name).or_default();
                (key.dead, key.failing) = (dead, failing);
            }
        }
        let with_name = |((key, kind), stats)| KeyStats { key, kind, ..stats };
        let mut keys: Vec<KeyStats> = keys.into_iter().map(with_name).collect();
        keys.sort_by_key(|it| {
            (it.held_since.is_none(), it.held_since, std::cmp::Reverse(it.dead + it.failing))
        });
        Ok(keys)
    }
}
