//! A batch's ids, as a condition.

use crate::JobId;
use crate::store::sql::Value;

/// The least mean length at which ranges are used. Each takes a statement, so for scattered ids a
/// list is faster.
const MIN_RANGE: usize = 8;

const IN_LIST: &str = "id IN (SELECT value FROM json_each(?1))";
const IN_RANGE: &str = "id BETWEEN ?1 ->> 0 AND ?1 ->> 1";

/// A backlog's ids are mostly consecutive. SQLite updates a range in one pass, but copies a list
/// and searches for each of its ids twice.
pub(super) struct IdSet {
    pub(super) condition: &'static str,
    /// The statement is run once with each of these as `?1`.
    pub(super) parts: Vec<Value<'static>>,
}

impl IdSet {
    pub(super) fn new(ids: impl IntoIterator<Item = JobId>) -> Self {
        let mut ids: Vec<i64> = ids.into_iter().map(i64::from).collect();
        ids.sort_unstable();
        let ranges = ids.chunk_by(|id, next| next.abs_diff(*id) <= 1);
        if ranges.clone().count() * MIN_RANGE > ids.len() {
            return Self { condition: IN_LIST, parts: vec![Value::Ints(ids)] };
        }
        let ends = |range: &[i64]| Value::Ints(vec![range[0], range[range.len() - 1]]);
        Self { condition: IN_RANGE, parts: ranges.map(ends).collect() }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn both_forms_find_each_id_once_and_no_other() {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        let fill = "CREATE TABLE jobs (id INTEGER PRIMARY KEY);
            WITH RECURSIVE n(id) AS (SELECT 0 UNION SELECT id + 1 FROM n WHERE id < 99)
            INSERT INTO jobs SELECT 9223372036854775807 - id FROM n";
        connection.execute_batch(fill).unwrap();
        let (mut random, mut forms) = (fastrand::Rng::with_seed(1), BTreeSet::new());
        for percent in 0..=100 {
            let ids: Vec<_> =
                (i64::MAX - 99..=i64::MAX).filter(|_| random.u8(..100) < percent).collect();
            let mut given = [&ids[..], &ids[..ids.len() / 4]].concat();
            random.shuffle(&mut given);

            let IdSet { condition, parts } = IdSet::new(given.into_iter().map(JobId));
            let sql = format!("SELECT id FROM jobs WHERE {condition} ORDER BY id");
            let (mut select, mut found) = (connection.prepare(&sql).unwrap(), Vec::<i64>::new());
            for part in parts {
                let Value::Ints(part) = part else { panic!("not a list") };
                let rows = select.query_map([format!("{part:?}")], |row| row.get::<_, i64>(0));
                found.extend(rows.unwrap().map(Result::unwrap));
            }
            assert_eq!(found, ids);
            forms.insert(condition);
        }
        assert_eq!(forms.len(), 2);
    }
}
