//! A [`Filter`] as SQL.

use super::sql::{Dialect, Value};
use super::{Plan, Transaction};
use crate::time::{self, Micros};
use crate::{Filter, State};

/// The conditions of a filter, and the values of their parameters.
pub(super) struct Selection<'a> {
    filter: &'a Filter,
    dialect: Dialect,
    now: Micros,
    pub(super) values: Vec<Value<'a>>,
}

/// A listing's later pages walk the ids. Through another index, each page would sort all that match.
pub(super) fn plan(filter: &Filter) -> Plan {
    match (&filter.ids, filter.after) {
        (Some(_), _) => Plan::ByIndex,
        (None, Some(_)) => Plan::AlongIds,
        (None, None) => Plan::Free,
    }
}

impl<'a> Selection<'a> {
    pub(super) fn new<T: Transaction>(tx: &T, filter: &'a Filter) -> Self {
        Self { filter, dialect: T::DIALECT, now: tx.now(), values: Vec::new() }
    }

    /// Returns the SQL that stands for the value.
    pub(super) fn bind(&mut self, value: impl Into<Value<'a>>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    /// A statement for `columns` of the filter's jobs, in its order, among those that meet `also`.
    pub(super) fn select(&mut self, columns: &str, also: &str) -> String {
        let filter = self.filter;
        let mut by_id = Vec::new();
        if let Some(ids) = &filter.ids {
            by_id.push(format!("id = ANY({})", self.bind(Value::ids(ids.iter().copied()))));
        }
        let (beyond, direction) = if filter.newest_first { ("<", "DESC") } else { (">", "ASC") };
        if let Some(id) = filter.after {
            by_id.push(format!("id {beyond} {}", self.bind(id.0)));
        }
        let others = self.conditions(also, !by_id.is_empty());
        let conditions = [by_id, vec![others]].concat().join(" AND ");
        let limit = filter.limit.map(|jobs| format!("LIMIT {}", self.bind(i64::from(jobs))));
        let limit = limit.unwrap_or_default();
        format!(
            "SELECT {columns} FROM retry_jobs WHERE {conditions} ORDER BY id {direction} {limit}"
        )
    }

    /// The conditions that are not on ids, and `also`. If the rows are to be found `by_id`, they
    /// are written so that no planner takes them for a way into another index.
    pub(super) fn conditions(&mut self, also: &str, by_id: bool) -> String {
        let filter = self.filter;
        let mut conditions = vec![also.to_owned()];
        if !filter.states.is_empty() {
            conditions.push(state_among(&filter.states));
        }
        if !filter.kinds.is_empty() {
            conditions.push(format!("kind = ANY({})", self.bind(texts(&filter.kinds))));
        }
        if !filter.keys.is_empty() {
            conditions.push(format!("key = ANY({})", self.bind(texts(&filter.keys))));
        }
        conditions.extend(
            filter.min_tries.map(|tries| format!("tries >= {}", self.bind(i64::from(tries)))),
        );
        // `+ 0`, or the planner would walk the ids for it.
        conditions.extend(filter.up_to.map(|id| format!("id + 0 <= {}", self.bind(id.0))));
        conditions.extend(filter.tags.iter().map(|tag| self.has_tag(tag, by_id)));
        let finished = state_among(&[State::Succeeded, State::Dead, State::Cancelled]);
        if let Some(age) = filter.since {
            let then = self.bind(self.now - time::span(age));
            let touched = "coalesce(started_at, created_at)";
            conditions
                .push(format!("CASE WHEN {finished} THEN state_time ELSE {touched} END >= {then}"));
        }
        if let Some(age) = filter.older_than {
            let then = self.bind(self.now - time::span(age));
            conditions.push(format!(
                "CASE WHEN {finished} THEN state_time ELSE created_at END <= {then}"
            ));
        }
        let conditions = conditions.join(" AND ");
        if by_id { format!("({conditions}) IS TRUE") } else { conditions }
    }

    fn has_tag(&mut self, tag: &'a str, by_id: bool) -> String {
        if tag.contains('\0') {
            return "FALSE".to_owned();
        }
        let tag = self.bind(tag);
        match self.dialect {
            Dialect::Sqlite if by_id => {
                format!("EXISTS (SELECT 1 FROM retry_tags WHERE tag = {tag} AND job = id)")
            }
            Dialect::Sqlite => format!("id IN (SELECT job FROM retry_tags WHERE tag = {tag})"),
            #[cfg(feature = "postgres")]
            Dialect::Postgres => format!("tags IS NOT NULL AND tags::jsonb ? {tag}"),
        }
    }
}

/// No stored text has a NUL, and PostgreSQL would refuse to compare with one.
fn texts(list: &[String]) -> Value<'_> {
    Value::Texts(list.iter().map(String::as_str).filter(|text| !text.contains('\0')).collect())
}

pub(super) fn state_among(states: &[State]) -> String {
    let names: Vec<_> = states.iter().map(|state| format!("'{state}'")).collect();
    format!("state IN ({})", names.join(", "))
}
