use std::fmt;
use std::time::Duration;

use crate::store::jobs::{NewJob, When};
use crate::time::Micros;

/// A push as one SQL statement, to run inside your own transaction with your own driver.
///
/// The job then exists if and only if your transaction commits. The statement takes one text
/// parameter and returns one row, whose one column is the job's id as an `i64`. Your connection
/// must lead to the queue's own database.
///
/// The statement takes no lock that others need, so it cannot look for duplicates. A job with a
/// `unique` value gets an id of its own, and is merged with its duplicate before either starts.
/// That id then refers to the job that it was merged into.
///
/// ```
/// # #[retry_queue::job] fn ship(order: i64) {}
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("shop.db");
/// let queue = retry_queue::Queue::open(&path).await?;
/// let mut shop = rusqlite::Connection::open(&path)?;
/// # shop.execute("CREATE TABLE orders (id)", [])?;
///
/// let tx = shop.transaction()?;
/// tx.execute("INSERT INTO orders VALUES (17)", [])?;
/// let push = queue.push_statement(ShipJob::new(17))?;
/// let id: i64 = tx.query_row(push.sql(), [push.parameter()], |row| row.get(0))?;
/// tx.commit()?;
/// # assert!(queue.get(id.into()).await?.is_some());
/// # Ok(()) }
/// ```
///
/// | Driver | Call |
/// |---|---|
/// | rusqlite | `tx.query_row(push.sql(), [push.parameter()], \|row\| row.get(0))` |
/// | tokio-postgres | `tx.query_one(push.sql(), &[&push.parameter()]).await` |
/// | sqlx | `sqlx::query_scalar(push.sql()).bind(push.parameter()).fetch_one(&mut *tx).await` |
#[derive(Clone)]
#[must_use = "the job is pushed only when you run the statement"]
pub struct PushStatement {
    pub(crate) sql: &'static str,
    pub(crate) now: Option<Micros>,
    pub(crate) job: NewJob,
}

impl PushStatement {
    /// Makes the job due after this long instead of at once.
    pub fn after(mut self, delay: Duration) -> Self {
        self.job.due = When::After(delay);
        self
    }

    /// The statement, in the dialect of the queue's database.
    #[must_use]
    pub fn sql(&self) -> &'static str {
        self.sql
    }

    /// The value to bind. Its contents are not part of the API.
    #[must_use]
    pub fn parameter(&self) -> String {
        self.job.to_parameter(self.now)
    }
}

/// Leaves out the arguments, as any of them may be a secret.
impl fmt::Debug for PushStatement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushStatement").field("kind", &self.job.kind).finish_non_exhaustive()
    }
}
