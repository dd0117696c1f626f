//! Groups the failing jobs by the cause that is stored with each.

use std::collections::HashMap;

use super::list::List;
use super::selection::Selection;
use crate::cause::{self, Cause};
use crate::error::Result;
use crate::progress::JobProgress;
use crate::store::sql::{Dialect, row, statements, values};
use crate::store::{Access, Operation, Plan, Store, Transaction};
use crate::time::{self, Micros};
use crate::{ErrorGroup, Filter, JobId, failure};

statements!(UNGROUPED, SET_CAUSE);

/// Bounds memory use when messages differ in ways that masking does not remove.
const MAX_GROUPS: usize = 10_000;
/// A history can have hundreds of kilobytes.
const HISTORIES_AT_ONCE: usize = 500;

/// Largest first. The filter's limit is on the groups.
pub(crate) struct GroupByCause(pub(crate) Filter);

row! {
    struct Group {
        id: String,
        kind: String,
        cause: String,
        jobs: u64,
        dead: u64,
        postponed: u64,
        first_seen: Micros,
        last_seen: Micros,
        example: JobId,
    }
}

impl Operation for GroupByCause {
    type Output = Vec<ErrorGroup>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<ErrorGroup>> {
        const COUNTS: &str = "count(*) AS jobs, count(*) FILTER (WHERE status = 'dead') AS dead,
            count(*) FILTER (WHERE postponed = 1) AS waiting, min(failed_at) AS first_seen, max(failed_at) AS last_seen";
        let mut selection = Selection::new(tx, &self.0).await?;
        selection.only_failing();
        let condition = selection.condition();
        let largest = |also: &str| {
            format!(
                "SELECT cause_group, kind, cause, {COUNTS}{also} FROM retry_jobs WHERE {condition}
                 GROUP BY cause_group, kind, cause ORDER BY jobs DESC, kind, cause LIMIT {MAX_GROUPS}"
            )
        };
        // The last column is the job that failed last. Neither way reads a group's rows twice.
        let sql = match T::DIALECT {
            Dialect::Postgres => largest(", (max(ARRAY[failed_at, id]))[2]"),
            Dialect::Sqlite => format!(
                "SELECT causes.*, (
                     SELECT id FROM retry_jobs INDEXED BY retry_jobs_by_cause
                     WHERE (cause_group, kind, cause, failed_at) = (causes.cause_group, causes.kind, causes.cause, last_seen)
                         AND cause_group IS NOT NULL AND ({condition}) IS TRUE
                     ORDER BY id DESC LIMIT 1)
                 FROM ({}) AS causes",
                largest("")
            ),
        };
        let mut groups: Vec<Group> = selection.query(tx, &sql).await?;
        if groups.len() == MAX_GROUPS {
            let sql = format!(
                "SELECT '', kind, '', {COUNTS}, max(id) FROM retry_jobs WHERE {condition} GROUP BY kind"
            );
            let rest = further_causes(selection.query(tx, &sql).await?, &groups);
            groups.extend(rest);
        }
        groups.sort_by(|one, other| {
            (other.jobs, &one.kind, &one.cause).cmp(&(one.jobs, &other.kind, &other.cause))
        });
        groups.truncate(self.0.limit.map_or(usize::MAX, |limit| limit as usize));

        let mut examples = HashMap::new();
        for groups in groups.chunks(HISTORIES_AT_ONCE) {
            let jobs =
                List(Filter::all().ids(groups.iter().map(|group| group.example))).run(tx).await?;
            examples.extend(jobs.iter().map(|job| (job.id, cause::latest_text(job))));
        }
        let public = |group: Group| ErrorGroup {
            example: examples.get(&group.example).cloned().unwrap_or_default(),
            group: group.id,
            kind: group.kind,
            root_cause: group.cause,
            count: group.jobs,
            dead: group.dead,
            postponed: group.postponed,
            first_seen: time::to_system(group.first_seen),
            last_seen: time::to_system(group.last_seen),
            example_id: group.example,
        };
        Ok(groups.into_iter().map(public).collect())
    }
}

/// For each kind, one group for the jobs that the `listed` groups do not cover.
fn further_causes(mut totals: Vec<Group>, listed: &[Group]) -> Vec<Group> {
    for rest in &mut totals {
        for group in listed.iter().filter(|group| group.kind == rest.kind) {
            (rest.jobs, rest.dead) = (rest.jobs - group.jobs, rest.dead - group.dead);
            rest.postponed -= group.postponed;
        }
        rest.cause = format!("(further causes, beyond the first {MAX_GROUPS})");
    }
    totals.retain(|rest| rest.jobs > 0);
    totals
}

/// Must be called before a filter is used, so that migrated jobs have their causes if the filter
/// needs them.
pub(crate) async fn prepare(store: &Store, filter: &Filter) -> Result<()> {
    if filter.is_about_errors() { group_migrated(store).await } else { Ok(()) }
}

/// Computes the causes of jobs that a migration converted, which its SQL cannot do.
pub(crate) async fn group_migrated(store: &Store) -> Result<()> {
    while store.run(HasUngrouped).await? {
        store.run(GroupSome).await?;
    }
    Ok(())
}

struct HasUngrouped;

impl Operation for HasUngrouped {
    type Output = bool;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<bool> {
        Ok(!tx.query::<()>(UNGROUPED, &values![1_usize]).await?.is_empty())
    }
}

struct GroupSome;

row! {
    struct Ungrouped {
        id: JobId,
        kind: String,
        is_postponed: bool,
        progress: Option<String>,
        failures: Option<String>,
    }
}

impl Operation for GroupSome {
    type Output = ();

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<()> {
        let jobs: Vec<Ungrouped> = tx.query(UNGROUPED, &values![HISTORIES_AT_ONCE]).await?;
        let row = |job: Ungrouped| {
            let progress = JobProgress::from_stored(job.progress.filter(|_| job.is_postponed));
            let postponement = progress.as_ref().and_then(|it| it.current_postponement());
            let failures = failure::read_history(job.failures.as_deref());
            let [at, group, cause, text] =
                Cause::columns(Cause::of(&job.kind, postponement, failures.last()));
            values![job.id, at, group, cause, text]
        };
        let rows: Vec<_> = jobs.into_iter().map(row).collect();
        tx.execute_each(SET_CAUSE, &rows, &[]).await
    }
}
