//! Detects a queue that an upgrade from version 0.1 would leave behind. That version ignored some
//! of the `PG…` variables, so the same URL and environment may now lead to another database or
//! schema.

use super::{Connector, Postgres, Target, migrate};
use crate::error::{Error, ErrorKind, Result};

/// Fails if there is a queue where version 0.1 would have connected, unless `url` still leads to
/// that queue.
pub(crate) async fn check_has_not_moved(
    url: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<()> {
    let today = Target::parse(url, &variable)?;
    let Some(released) = today.as_in_version_0_1(url, &variable) else { return Ok(()) };
    let is_same_database = released.database() == today.database();
    let (old, path) = (released.to_string(), today.search_path.as_ref());
    let new =
        format!("{today}{}", path.map(|it| format!(", search path {it}")).unwrap_or_default());

    // If the old location cannot be opened, this program has not been using it.
    let Ok(schema) = schema_of_queue(released).await else { return Ok(()) };
    if is_same_database && schema_of_queue(today).await.is_ok_and(|it| it == schema) {
        return Ok(());
    }
    let message = format!(
        "the `PG…` variables lead to {new}, but there is a queue at {old}, schema {schema}, where version \
         0.1 went without them; name the port, the database and the `options` that you mean in the URL"
    );
    Err(Error::new(ErrorKind::InvalidLocation, message))
}

/// The schema of the queue at `target`, whatever its format.
async fn schema_of_queue(target: Target) -> Result<String> {
    migrate::schema_of_queue(&Postgres::new(Connector::new(target), 1, None)).await
}
