//! A [`Filter`] as SQL. This is the only SQL that is assembled.

use crate::error::Result;
use crate::store::leases::{self, Run, Running};
use crate::store::limits::unique;
use crate::store::sql::{Dialect, FromRow, Statement, Value};
use crate::store::{Plan, Transaction};
use crate::time::{self, Micros};
use crate::{Change, Filter, JobId, State};

/// How many ids PostgreSQL walks for a first page, before it reads the table in the order that is cheapest.
const NEAREST_IDS: i64 = 20_000;

/// A listing's later pages walk the ids. Through another index, each page would sort all that match.
pub(super) fn plan(filter: &Filter) -> Plan {
    match (&filter.ids, filter.after) {
        (Some(_), _) => Plan::ByIndex,
        (None, Some(_)) => Plan::AlongIds,
        (None, None) => Plan::Free,
    }
}

/// The conditions of a filter, and the values of their parameters.
pub(super) struct Selection<'a> {
    filter: &'a Filter,
    /// The filter's ids, after following merges.
    ids: Option<Vec<JobId>>,
    /// The running jobs. They come from the leases, because their rows still say that they are
    /// waiting.
    pub(super) running: Running,
    dialect: Dialect,
    now: Micros,
    conditions: Vec<String>,
    values: Vec<Value<'a>>,
}

impl<'a> Selection<'a> {
    pub(super) async fn new<T: Transaction>(tx: &mut T, filter: &'a Filter) -> Result<Self> {
        let ids = match &filter.ids {
            Some(ids) => Some(unique::follow_merges(tx, ids).await?),
            None => None,
        };
        let running = leases::running(tx, ids.as_deref()).await?;
        let (dialect, now, conditions, values) = (T::DIALECT, tx.now(), Vec::new(), Vec::new());
        let mut selection = Self { filter, ids, running, dialect, now, conditions, values };
        selection.add_labels();
        selection.add_progress();
        if filter.is_about_errors() {
            selection.add_errors();
        }
        Ok(selection)
    }

    /// Narrows it to the jobs that have a cause. Unless the filter names states, they are failing now.
    pub(super) fn only_failing(&mut self) {
        self.conditions.push("cause_group IS NOT NULL".to_owned());
        if self.filter.states.is_empty() {
            let running = self.is_running(|_| true);
            self.conditions.push(format!(
                "(status IN ('dead', 'retrying') OR postponed = 1) AND NOT {running}"
            ));
        }
    }

    /// Narrows it to the jobs that a change may touch. `names_jobs` is whether its caller gave ids.
    pub(super) fn only_eligible(&mut self, change: &Change, names_jobs: bool) {
        use State::{Cancelled, Dead, Queued, Retrying, Running, Succeeded};
        let states: &[State] = match (change, &self.filter.states[..]) {
            (Change::Relaunch(_), []) if names_jobs => &[Dead, Cancelled, Retrying, Queued],
            (Change::Relaunch(_), []) => &[Dead],
            (Change::Relaunch(_), _) if names_jobs => {
                &[Dead, Cancelled, Retrying, Succeeded, Queued]
            }
            (Change::Relaunch(_), _) => &[Dead, Cancelled, Retrying, Succeeded],
            (Change::Cancel, _) => &[Queued, Retrying, Running],
            (Change::Purge, _) => &[Succeeded, Dead, Cancelled],
        };
        self.add_states(states);
        if names_jobs && matches!(change, Change::Relaunch(options) if options.arguments.is_empty())
        {
            // A queued job that is due already would only lose its place in line.
            let now = self.bind(self.now);
            self.conditions.push(format!("(status <> 'queued' OR due_at > {now})"));
        }
        if *change == Change::Cancel {
            // A job that has been told to stop is left to its worker, if that is alive.
            let is_alive = self.is_running(|run| !run.has_lapsed);
            self.conditions.push(format!("NOT (cancelling = 1 AND {is_alive})"));
        }
    }

    /// `columns` of the jobs, in the filter's order and within its limit. The first column is the id.
    pub(super) async fn rows<T: Transaction, R: FromRow>(
        &mut self,
        tx: &mut T,
        columns: &str,
    ) -> Result<Vec<R>> {
        let Filter { after, limit, newest_first, .. } = *self.filter;
        let (direction, near) = if newest_first {
            ("DESC", "> (SELECT max(id) -")
        } else {
            ("ASC", "< (SELECT min(id) +")
        };
        let conditions = self.condition();
        let limit_text = limit.map(|jobs| format!("LIMIT {}", self.bind(jobs))).unwrap_or_default();
        let (among, end) =
            if self.dialect == Dialect::Postgres { ("= ANY(ARRAY(", "))") } else { ("IN (", ")") };
        let select = |also: &str, order: &str| {
            format!(
                "SELECT {columns} FROM retry_jobs WHERE id {among}
                     SELECT id FROM retry_jobs WHERE {conditions} {also} ORDER BY {order} {direction} {limit_text}{end}
                 ORDER BY id {direction}"
            )
        };
        let mut order = "id";
        // Under a limit, PostgreSQL would walk the ids in the hope of early matches, which is the
        // slowest plan if there are few. So walk only the nearest ids, and then let it choose
        // another plan.
        if self.dialect == Dialect::Postgres
            && limit.is_some()
            && self.ids.is_none()
            && after.is_none()
        {
            let nearest = select(&format!("AND id {near} {NEAREST_IDS} FROM retry_jobs)"), order);
            let rows = self.query(tx, &nearest).await?;
            if rows.len().try_into().ok() == limit {
                return Ok(rows);
            }
            order = "id + 0";
        }
        self.query(tx, &select("", order)).await
    }

    /// Runs a statement that holds [`Self::condition`].
    pub(super) async fn query<T: Transaction, R: FromRow>(
        &self,
        tx: &mut T,
        sql: &str,
    ) -> Result<Vec<R>> {
        tx.query(Statement::of_text(sql), &self.values).await
    }

    /// All the conditions, joined. If the rows are to be found by id, the other conditions are
    /// wrapped in `IS TRUE`, so that the planner does not use them to choose another index.
    pub(super) fn condition(&mut self) -> String {
        let mut by_id =
            Vec::from_iter(self.ids.clone().map(|ids| self.is_among("id", Value::ids(ids))));
        let beyond = if self.filter.newest_first { "<" } else { ">" };
        by_id.extend(self.filter.after.map(|id| format!("id {beyond} {}", self.bind(id))));
        let others =
            self.conditions.iter().fold("TRUE".to_owned(), |all, next| format!("{all} AND {next}"));
        if by_id.is_empty() {
            others
        } else {
            format!("{} AND ({others}) IS TRUE", by_id.join(" AND "))
        }
    }

    fn add_labels(&mut self) {
        let filter = self.filter;
        for (column, texts) in [("kind", &filter.kinds), ("key", &filter.keys)] {
            self.add_any_of(column, texts);
        }
        if filter.only_follow_ups {
            self.conditions.push("follows IS NOT NULL".to_owned());
        }
        if !filter.priorities.is_empty() {
            let priorities = filter.priorities.iter().copied().map(i64::from).collect();
            let condition = self.is_among("priority", Value::Ints(priorities));
            self.conditions.push(condition);
        }
        let is_by_id = self.ids.is_some() || filter.after.is_some();
        for tag in &filter.tags {
            self.add_text(tag, |dialect, tag| match dialect {
                Dialect::Sqlite if is_by_id => {
                    format!("EXISTS (SELECT 1 FROM retry_tags WHERE tag = {tag} AND job = id)")
                }
                Dialect::Sqlite => format!("id IN (SELECT job FROM retry_tags WHERE tag = {tag})"),
                Dialect::Postgres => format!("tags IS NOT NULL AND tags::jsonb ? {tag}"),
            });
        }
    }

    fn add_progress(&mut self) {
        let filter = self.filter;
        if filter.states.is_empty() {
            self.conditions.push("status <> 'merged'".to_owned());
        } else {
            self.add_states(&filter.states);
        }
        if let Some(tries) = filter.min_tries {
            let (tries, is_in_a_try) = (self.bind(tries), self.is_running(|run| !run.is_refunded));
            self.conditions
                .push(format!("(tries >= {tries} OR tries + 1 = {tries} AND {is_in_a_try})"));
        }
        if let Some(id) = filter.up_to {
            // `+ 0`, or the planner would walk the ids for it.
            let id = self.bind(id);
            self.conditions.push(format!("id + 0 <= {id}"));
        }
        if let Some(then) = filter.since.map(|age| self.now - time::span(age)) {
            let has_started =
                self.is_running(|run| run.started.as_ref().is_some_and(|it| it.0 >= then));
            let then = self.bind(then);
            self.conditions.push(format!(
                "(coalesce(finished_at, started_at, created_at) >= {then} OR {has_started})"
            ));
        }
        if let Some(age) = filter.older_than {
            let then = self.bind(self.now - time::span(age));
            self.conditions.push(format!("coalesce(finished_at, created_at) <= {then}"));
        }
    }

    fn add_errors(&mut self) {
        let filter = self.filter;
        self.only_failing();
        self.add_any_of("cause_group", &filter.causes);
        for text in &filter.error_texts {
            self.add_text(text, |dialect, text| match dialect {
                Dialect::Sqlite => format!("instr(error_text, {text}) > 0"),
                Dialect::Postgres => format!("strpos(error_text, {text}) > 0"),
            });
        }
    }

    fn add_states(&mut self, states: &[State]) {
        let names: Vec<String> = states.iter().map(|state| format!("'{state}'")).collect();
        let mut condition = format!("status IN ({})", names.join(", "));
        if states.iter().all(|state| matches!(state, State::Dead | State::Cancelled)) {
            // This condition is redundant, but lets the planner use an index.
            condition += " AND due_at IS NULL";
        } else if !states.iter().all(|state| state.is_finished()) {
            let running = self.is_running(|_| true);
            condition = match states {
                [State::Running] => running,
                _ if states.contains(&State::Running) => format!("({condition} OR {running})"),
                _ => format!("{condition} AND NOT {running}"),
            };
        }
        self.conditions.push(condition);
    }

    /// No stored text has a NUL, and PostgreSQL would refuse to compare with one.
    fn add_any_of(&mut self, column: &str, texts: &'a [String]) {
        if !texts.is_empty() {
            let texts = texts.iter().map(String::as_str).filter(|text| !text.contains('\0'));
            let condition = self.is_among(column, Value::Texts(texts.collect()));
            self.conditions.push(condition);
        }
    }

    fn add_text(&mut self, text: &'a str, condition: impl FnOnce(Dialect, String) -> String) {
        let condition = if text.contains('\0') {
            "FALSE".to_owned()
        } else {
            condition(self.dialect, self.bind(text))
        };
        self.conditions.push(condition);
    }

    fn is_running(&mut self, also: impl Fn(&Run) -> bool) -> String {
        let ids: Vec<JobId> =
            self.running.iter().filter(|(_, run)| also(run)).map(|(id, _)| *id).collect();
        if ids.is_empty() {
            "FALSE".to_owned()
        } else {
            format!("({})", self.is_among("id", Value::ids(ids)))
        }
    }

    fn is_among(&mut self, column: &str, list: Value<'a>) -> String {
        let list = self.bind(list);
        match self.dialect {
            Dialect::Sqlite => format!("{column} IN (SELECT value FROM json_each({list}))"),
            Dialect::Postgres => format!("{column} = ANY({list})"),
        }
    }

    /// Returns the SQL that stands for the value.
    fn bind(&mut self, value: impl Into<Value<'a>>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }
}
