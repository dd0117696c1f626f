//! Walks the jobs of a filter page by page, for what no single statement can do in bounded time or memory.

use super::selection::{self, Selection};
use super::{Access, Operation, Plan, Store, Transaction};
use crate::cause::Problem;
use crate::error::Result;
use crate::time::Micros;
use crate::{Change, Filter, JobId, State};

const PAGE: u32 = 2000;
/// A history can have hundreds of kilobytes.
const PAGE_WITH_HISTORIES: u32 = 500;

const HIGHEST_ID: &str = "SELECT coalesce(max(id), 0) AS id FROM retry_jobs";
const IS_FAILING: &str =
    "(state IN ('dead', 'retrying') OR state = 'queued' AND progress IS NOT NULL)";

#[derive(Clone)]
pub(crate) struct Scan {
    /// Its `limit` is left to the caller.
    filter: Filter,
    /// Takes only the jobs that this may touch.
    change: Option<Change>,
    reads_problems: bool,
    is_over: bool,
}

pub(crate) struct Scanned {
    pub(crate) id: JobId,
    pub(crate) kind: String,
    pub(crate) state: State,
    pub(crate) problem: Option<Problem>,
}

pub(crate) struct Page {
    pub(crate) jobs: Vec<Scanned>,
    pub(crate) now: Micros,
    /// No later page goes beyond it, so that jobs which are pushed meanwhile are not chased.
    pub(crate) highest: JobId,
    /// The last row that was read, if there may be more.
    last: Option<JobId>,
}

impl Scan {
    pub(crate) fn new(filter: &Filter, change: Option<&Change>) -> Self {
        let reads_problems = filter.is_about_errors();
        Self { filter: filter.clone(), change: change.cloned(), reads_problems, is_over: false }
    }

    /// Takes only the jobs that have a problem.
    pub(crate) fn of_problems(filter: &Filter) -> Self {
        Self { reads_problems: true, ..Self::new(filter, None) }
    }

    pub(crate) async fn next(&mut self, store: &Store) -> Result<Option<Page>> {
        if self.is_over {
            return Ok(None);
        }
        self.filter.limit = Some(if self.reads_problems { PAGE_WITH_HISTORIES } else { PAGE });
        let page = store.run(self.clone()).await?;
        (self.filter.after, self.filter.up_to) = (page.last, Some(page.highest));
        self.is_over = page.last.is_none();
        Ok(Some(page))
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_over
    }
}

impl Operation for Scan {
    type Output = Page;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        selection::plan(&self.filter)
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Page> {
        let highest = match self.filter.up_to {
            Some(highest) => highest,
            None => tx.query(HIGHEST_ID, &[]).await?.swap_remove(0).take("id")?,
        };
        let (filter, now) = (Filter { up_to: Some(highest), ..self.filter.clone() }, tx.now());
        let wants_failing = self.reads_problems && filter.states.is_empty();
        let mut also =
            vec![self.change.as_ref().map_or("TRUE".to_owned(), |it| it.eligible(&filter, now))];
        also.extend(wants_failing.then(|| IS_FAILING.to_owned()));
        also.extend(
            self.reads_problems
                .then(|| "(failures IS NOT NULL OR progress IS NOT NULL)".to_owned()),
        );
        let columns = if self.reads_problems {
            "id, kind, state, failures, progress"
        } else {
            "id, kind, state"
        };
        let mut selection = Selection::new(tx, &filter);
        let sql = selection.select(columns, &also.join(" AND "));
        let rows = tx.query(&sql, &selection.values).await?;

        let is_full = filter.limit == rows.len().try_into().ok();
        let mut page = Page { jobs: Vec::new(), now, highest, last: None };
        for mut row in rows {
            let mut job = Scanned {
                id: row.take("id")?,
                kind: row.take("kind")?,
                state: row.take("state")?,
                problem: None,
            };
            page.last = is_full.then_some(job.id);
            if self.reads_problems {
                let failures: Option<String> = row.take("failures")?;
                // A queued job's failures are from before its relaunch.
                let failures = failures.filter(|_| !wants_failing || job.state != State::Queued);
                job.problem = Problem::read(job.state, failures.as_deref(), row.take("progress")?);
                if !job.problem.as_ref().is_some_and(|problem| problem.meets(&filter, &job.kind)) {
                    continue;
                }
            }
            page.jobs.push(job);
        }
        Ok(page)
    }
}
