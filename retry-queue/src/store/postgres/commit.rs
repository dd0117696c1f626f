//! Finds out whether a transaction committed, when the answer to its `COMMIT` is lost.
//!
//! The transaction inserts a random token. To find out what happened, the client inserts the same
//! token marked as "not committed". The primary key lets only one of the two inserts succeed.

use retry_core::retry;

use super::transaction::{Begin, PostgresTransaction, TRUSTED_FOR};
use super::{Postgres, session_sql};
use crate::error::{Error, ErrorKind, Result};
use crate::store::leases::random_token;
use crate::store::sql::{Statement, values};
use crate::store::{Access, Plan, Transaction};
use crate::time::Micros;

const FENCE_COMMIT: Statement<'_> = Statement::of_text(session_sql("FENCE_COMMIT"));
const READ_COMMIT: Statement<'_> = Statement::of_text(session_sql("READ_COMMIT"));

pub(super) async fn confirmed(store: &Postgres, tx: PostgresTransaction) -> Result<()> {
    let (began_at, token) = (tx.server_time(), random_token());
    let store_token = format!("INSERT INTO retry_commits VALUES ({began_at}, {token}, true);");
    let Err(lost) = tx.commit(&store_token).await else { return Ok(()) };
    store.clear_pool_if_disconnected(&lost);
    // Long enough for a restart or a failover.
    let max_wait = 3 * store.pool.manager().target().connect_timeout;
    let why = match tokio::time::timeout(max_wait, has_committed(store, began_at, token)).await {
        Ok(Ok(Some(true))) => return Ok(()),
        Ok(Ok(Some(false))) => return Err(lost.context("nothing was committed")),
        Ok(Ok(None)) => "its clock has jumped".to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it could not be asked for {max_wait:?}"),
    };
    // The error gets no source, because the source's classes would make callers retry.
    let message = format!(
        "the change may or may not have been committed, so look before you repeat it: the server's answer was \
         lost ({lost}), and then {why}"
    );
    Err(Error::new(ErrorKind::OutcomeUnknown, message))
}

#[retry(tries = forever, backoff = "exp(20ms, max = 1s, jitter = equal)", on = [Transient])]
async fn has_committed(store: &Postgres, began_at: Micros, token: i64) -> Result<Option<bool>> {
    let ask = async {
        let mut tx = store.begin(Begin::new(Access::Write, Plan::ByIndex, None)).await?;
        tx.execute(FENCE_COMMIT, &values![began_at, token]).await?;
        let committed = tx.query(READ_COMMIT, &values![began_at, token]).await?.contains(&true);
        let is_certain = committed || tx.server_time() - began_at < TRUSTED_FOR;
        tx.commit("").await.map(|()| is_certain.then_some(committed))
    };
    ask.await.inspect_err(|error| store.clear_pool_if_disconnected(error))
}
