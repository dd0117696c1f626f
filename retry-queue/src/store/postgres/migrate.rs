//! Creates or upgrades the tables.

use retry_core::retry;
use tokio_postgres::error::SqlState;

use super::transaction::{Begin, PostgresTransaction};
use super::{LOCK_SPACE, Postgres};
use crate::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::store::format::{Found, needs_upgrade};
use crate::store::{Access, Plan, Transaction, sql};

const MIGRATIONS: &[&str] = &[include_str!("format-1.sql"), include_str!("format-2.sql")];

/// While `ALTER TABLE` waits for its lock, every worker waits behind it.
pub(super) const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '200ms'";

/// Not `to_regclass`, whose cache may predate the lock that we waited for.
const OUR_TABLES: &str = "
    SELECT tablename::text FROM pg_tables
    WHERE tablename IN ('retry_format', 'retry_jobs') AND schemaname = ANY(current_schemas(false))";

const FORMAT: &str = "
    SELECT version, (to_jsonb(retry_format) ->> 'revision')::bigint AS revision FROM retry_format
    ORDER BY version DESC";

const SCHEMA: &str =
    "SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'retry_jobs'::regclass";

/// Returns the quoted name of the schema that holds the queue, and the migrations that it was told
/// to leave undone.
#[retry(deadline = "1m", backoff = "exp(200ms, max = 2s, jitter = equal)", on = [Contention])]
pub(super) async fn migrate(
    store: &Postgres,
    options: &OpenOptions,
) -> Result<(String, &'static [&'static str])> {
    let mut tx = store.begin(Begin::new(Access::Write, Plan::Free, None)).await?;
    // One character that the server cannot store would fail a worker's whole batch, for ever.
    let encoding = tx.execute("SHOW server_encoding").await?.unwrap_or_default();
    if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        let message = format!("the database's encoding is {encoding}, and a queue needs UTF8");
        return Err(Error::new(ErrorKind::Storage, message));
    }
    // Workers that start together take turns, and all but the first find nothing to do.
    tx.execute(&format!("SELECT pg_advisory_xact_lock({LOCK_SPACE}, 0)")).await?;
    let found = inspect(&mut tx).await?;
    let mut missing = found.missing(MIGRATIONS, options)?;
    if !missing.is_empty() && found.may_migrate(options) {
        let script = format!("{LOCK_TIMEOUT};\n{}", missing.join("\n"));
        tx.execute(&script).await.map_err(|error| explain(error, found))?;
        missing = &[];
    }
    let schema = tx.execute(SCHEMA).await?.unwrap_or_default();
    tx.commit().await.map(|()| (schema, missing))
}

fn explain(error: Error, found: Found) -> Error {
    let code = super::error::code(&error);
    match found {
        Found::Queue { .. } if code == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            needs_upgrade("this role may not alter its tables").caused_by(error)
        }
        Found::Queue { .. } => error.context("cannot upgrade the queue's tables"),
        Found::Nothing | Found::ForeignTable => error,
    }
}

async fn inspect(tx: &mut PostgresTransaction) -> Result<Found> {
    let tables: Vec<String> = sql::column(tx.query(OUR_TABLES, &[]).await?, "tablename")?;
    if !tables.iter().any(|table| table == "retry_format") {
        return Ok(if tables.is_empty() { Found::Nothing } else { Found::ForeignTable });
    }
    let Some(mut row) = tx.query(FORMAT, &[]).await?.into_iter().next() else {
        return Ok(Found::ForeignTable);
    };
    Ok(Found::Queue { oldest_reader: row.take("version")?, revision: row.take("revision")? })
}
