//! Runs the store's operations at whatever time a simulation says.

use std::sync::Arc;

use super::sql::{Dialect, FromRow, Statement, Value};
use super::{Access, Began, Locks, Operation, Plan, Traits, Transaction};
use crate::JobId;
use crate::error::Result;

pub(crate) struct At<O>(pub(crate) Began, pub(crate) Arc<O>);

impl<O: Operation> Operation for At<O> {
    type Output = O::Output;

    const ACCESS: Access = O::ACCESS;

    fn plan(&self) -> Plan {
        self.1.plan()
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<O::Output> {
        self.1.run(&mut Clocked(self.0, tx)).await
    }
}

/// A statement with at most one parameter. Returns the first column of its rows.
pub(crate) struct Raw(pub(crate) String, pub(crate) Option<String>);

impl Operation for Raw {
    type Output = Vec<JobId>;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobId>> {
        tx.query(Statement::of_text(&self.0), &[(&self.1).into()]).await
    }
}

struct Clocked<'a, T>(Began, &'a mut T);

impl<T: Transaction> Transaction for Clocked<'_, T> {
    const DIALECT: Dialect = T::DIALECT;
    const TRAITS: Traits = T::TRAITS;

    fn began(&self) -> Began {
        self.0
    }

    async fn query<R: FromRow>(
        &mut self,
        statement: Statement<'_>,
        values: &[Value<'_>],
    ) -> Result<Vec<R>> {
        self.1.query(statement, values).await
    }

    async fn query_each<R: FromRow, const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> Result<Vec<R>> {
        self.1.query_each(statement, rows, shared).await
    }

    async fn write_jobs<const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> Result<Vec<JobId>> {
        self.1.write_jobs(statement, rows, shared).await
    }

    async fn guard(&mut self, locks: Locks<'_>) -> Result<()> {
        self.1.guard(locks).await
    }

    fn announce(&mut self) {}
}
