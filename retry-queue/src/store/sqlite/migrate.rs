//! Creates or upgrades the tables.

use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::OrStorageError;
use crate::error::Result;
use crate::store::StoreOptions;
use crate::store::format::{self, Found, Outcome, Step};
use crate::store::sql::Dialect;
use crate::time;

/// The first two pragmas keep the user's tables and views referring to `retry_jobs` while the old
/// table is renamed and dropped. The third sorts indexes in files, so that memory stays bounded.
const BEFORE: &str =
    "PRAGMA foreign_keys = OFF;\nPRAGMA legacy_alter_table = ON;\nPRAGMA temp_store = FILE;";
const AFTER: &str = "PRAGMA legacy_alter_table = OFF;";

const OUR_TABLES: &str = "
    SELECT count(*) FILTER (WHERE name = 'retry_format'), count(*) FILTER (WHERE name = 'retry_jobs')
    FROM sqlite_schema";
const FORMAT: &str = "SELECT * FROM retry_format ORDER BY version DESC";
/// The indexes and triggers on `retry_jobs` that no released version created.
const USERS_OBJECTS: &str = "
    SELECT group_concat(type || ' ' || name, ', ') FROM sqlite_schema
    WHERE tbl_name = 'retry_jobs' COLLATE NOCASE AND type IN ('index', 'trigger') AND sql IS NOT NULL
        AND name NOT IN ('retry_jobs_by_key', 'retry_jobs_by_time', 'retry_tags_add', 'retry_tags_remove',
            'retry_unique_take', 'retry_unique_remove')";
const LIVE_LEASES: &str =
    "SELECT count(*) FROM retry_jobs WHERE state = 'running' AND state_time > ?";

/// The file's format, and the migration steps that it needs. Fails if the file must not be changed.
pub(super) fn inspect(
    connection: &Connection,
    options: &StoreOptions,
) -> Result<(Found, Vec<Step>)> {
    let tables = connection.query_row(OUR_TABLES, [], |row| Ok((row.get(0)?, row.get(1)?)));
    let found = match tables.or_storage_error()? {
        (false, false) => Found::Nothing,
        (false, true) => Found::ForeignTable,
        (true, _) => {
            let read = |row: &rusqlite::Row<'_>| {
                Ok(Found::Queue {
                    version: row.get("version")?,
                    revision: row.get("revision").unwrap_or(None),
                })
            };
            connection
                .query_row(FORMAT, [], read)
                .optional()
                .or_storage_error()?
                .unwrap_or(Found::ForeignTable)
        }
    };
    let steps = found.steps(Dialect::Sqlite, options)?;
    if found.outcome() == Outcome::Upgraded {
        check_users_objects(connection)?;
    }
    Ok((found, steps))
}

/// An upgrade replaces the table of jobs, and SQLite would silently drop these with the old table.
fn check_users_objects(connection: &Connection) -> Result<()> {
    let objects = connection.query_row(USERS_OBJECTS, [], |row| row.get::<_, Option<String>>(0));
    objects.or_storage_error()?.map_or(Ok(()), |objects| {
        Err(format::needs_upgrade(format_args!(
            "an upgrade would drop what you added to `retry_jobs` ({objects}); drop that first, and \
             create it again afterwards"
        )))
    })
}

pub(super) fn script(steps: &[Step]) -> Outcome {
    format::script(&format!("{BEFORE}\nBEGIN IMMEDIATE;"), steps, &format!("COMMIT;\n{AFTER}"))
}

pub(crate) fn migrate(connection: &mut Connection, options: &StoreOptions) -> Result<Outcome> {
    connection.execute_batch(BEFORE).or_storage_error()?;
    let tx =
        connection.transaction_with_behavior(TransactionBehavior::Immediate).or_storage_error()?;
    // Another process may have got there first.
    let (found, steps) = inspect(&tx, options)?;
    if found.outcome() == Outcome::Upgraded {
        let now =
            time::from_system(options.clock.as_ref().map_or_else(SystemTime::now, |clock| clock()));
        options
            .migration
            .check_leases(tx.query_row(LIVE_LEASES, [now], |row| row.get(0)).or_storage_error()?)?;
    }
    for (step, script) in steps {
        if found.outcome() == Outcome::Upgraded {
            options.migration.report(step);
        }
        tx.execute_batch(script).or_storage_error()?;
    }
    tx.commit().or_storage_error()?;
    connection.execute_batch(AFTER).or_storage_error()?;
    Ok(found.outcome())
}
