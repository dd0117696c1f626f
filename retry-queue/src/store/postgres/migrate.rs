//! Creates or upgrades the tables.

use std::time::Duration;

use retry_core::retry;
use tokio_postgres::error::SqlState;

use super::error::server_error;
use super::transaction::{Begin, PostgresTransaction};
use super::{LOCK_SPACE, Postgres, session_sql};
use crate::error::{Error, ErrorKind, Result};
use crate::store::format::{self, Found, Outcome, Step, needs_upgrade};
use crate::store::sql::{Dialect, Statement, values};
use crate::store::{Access, Plan, StoreOptions, Transaction};

const OUR_TABLES: Statement<'_> = Statement::of_text(session_sql("OUR_TABLES"));
const FORMAT: Statement<'_> = Statement::of_text(session_sql("FORMAT"));
const LIVE_LEASES: Statement<'_> = Statement::of_text(session_sql("LIVE_LEASES"));
const SCHEMA: &str = session_sql("SCHEMA");

/// Short, because while a migration waits for its lock, every worker waits behind it.
const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '200ms';";
/// The time limit of one step. It is long, because a step's time grows with the table.
const STEP_LIMIT: Duration = Duration::from_secs(86_400);

/// Creates or upgrades the tables. Also returns the quoted name of the schema that holds the queue.
#[retry(deadline = "1m", backoff = "exp(200ms, max = 2s, jitter = equal)", on = [Contention])]
pub(super) async fn migrate(store: &Postgres, options: &StoreOptions) -> Result<(String, Outcome)> {
    let mut tx = store.begin(Begin::new(Access::Write, Plan::Free, None)).await?;
    // One character that the server cannot store would fail a worker's whole batch, for ever.
    let encoding = tx.script("SHOW server_encoding").await?.unwrap_or_default();
    if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        let message = format!("the database's encoding is {encoding}, and a queue needs UTF8");
        return Err(Error::new(ErrorKind::Storage, message));
    }
    // Workers that start together take turns, and all but the first find nothing to do.
    tx.script(&format!("SELECT pg_advisory_xact_lock({LOCK_SPACE}, 0)")).await?;
    let found = inspect(&mut tx).await?;
    let steps = found.steps(Dialect::Postgres, options)?;
    if options.migration.only_script {
        let find_schema =
            if found == Found::Nothing { "SELECT quote_ident(current_schema)" } else { SCHEMA };
        let schema = tx.script(find_schema).await?.unwrap_or_default();
        let begin = format!("BEGIN;\nSET LOCAL search_path = {schema};\n{LOCK_TIMEOUT}");
        return Ok((schema, format::script(&begin, &steps, "COMMIT;")));
    }
    if found.outcome() == Outcome::Upgraded {
        upgrade(&mut tx, steps, options).await.map_err(explain)?;
    } else {
        for (_, script) in steps {
            tx.script(script).await?;
        }
    }
    let schema = tx.script(SCHEMA).await?.unwrap_or_default();
    tx.commit("").await.map(|()| (schema, found.outcome()))
}

async fn upgrade(
    tx: &mut PostgresTransaction,
    steps: Vec<Step>,
    options: &StoreOptions,
) -> Result<()> {
    // The `ALTER` changes nothing. It fails for a role that does not own the table, before the lock stops anyone.
    tx.script(&format!(
        "{LOCK_TIMEOUT} ALTER TABLE retry_jobs RESET (fillfactor); LOCK retry_jobs"
    ))
    .await?;
    let live: Vec<i64> = tx.query(LIVE_LEASES, &values![tx.now()]).await?;
    options.migration.check_leases(live[0])?;
    tx.set_statement_limit(STEP_LIMIT).await?;
    for (step, script) in steps {
        options.migration.report(step);
        tx.script(script).await?;
    }
    Ok(())
}

fn explain(error: Error) -> Error {
    const FAILED: &str = "cannot upgrade the queue's tables, and left them as they were";
    match server_error(&error).map(|server_error| (server_error.code(), server_error.detail())) {
        Some((&SqlState::INSUFFICIENT_PRIVILEGE, _)) => needs_upgrade(
            "this role may not alter its tables, so have their owner run `retryctl migrate`",
        )
        .caused_by(error),
        // The detail of these errors is safe to show: it names a view or a trigger, and never
        // quotes a row.
        Some((
            &SqlState::DEPENDENT_OBJECTS_STILL_EXIST | &SqlState::FEATURE_NOT_SUPPORTED,
            Some(detail),
        )) => {
            let dependents = detail.replace('\n', "; ");
            error.context(format!("{FAILED}. Drop what depends on them first ({dependents})"))
        }
        _ if error.kind() == ErrorKind::NeedsUpgrade => error,
        _ => error.context(FAILED),
    }
}

/// Fails if there is no queue.
pub(super) async fn schema_of_queue(store: &Postgres) -> Result<String> {
    let mut tx = store.begin(Begin::new(Access::Read, Plan::Free, None)).await?;
    match inspect(&mut tx).await? {
        Found::Queue { .. } => Ok(tx.script(SCHEMA).await?.unwrap_or_default()),
        _ => Err(Error::new(ErrorKind::NotAQueue, "the database holds no queue")),
    }
}

async fn inspect(tx: &mut PostgresTransaction) -> Result<Found> {
    let tables: Vec<String> = tx.query(OUR_TABLES, &[]).await?;
    if !tables.iter().any(|table| table == "retry_format") {
        return Ok(if tables.is_empty() { Found::Nothing } else { Found::ForeignTable });
    }
    let format = tx.query(FORMAT, &[]).await?.into_iter().next();
    Ok(format.map_or(Found::ForeignTable, |(version, revision)| Found::Queue { version, revision }))
}
