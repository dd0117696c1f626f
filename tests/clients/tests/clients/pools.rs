//! PgBouncer and deadpool, which stand between a program and PostgreSQL.

use std::time::Duration;

use deadpool_postgres::{Manager, Pool, Runtime};
use retry_core::Class::{Connect, Disconnected, Io, Timeout, Unavailable};
use test_postgres::{PgBouncer, Server};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, NoTls};

use crate::servers::ClosedPort;
use crate::support::assert_classes;

async fn connect(url: &str) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

fn pool_of_one(url: &str) -> Pool {
    let builder = Pool::builder(Manager::new(url.parse().unwrap(), NoTls)).runtime(Runtime::Tokio1);
    builder.max_size(1).wait_timeout(Some(Duration::from_millis(10))).build().unwrap()
}

#[tokio::test]
async fn pgbouncers_one_code_is_told_apart_by_its_text() {
    let Some(server) = Server::start() else { return };
    let settings = "default_pool_size = 1\nmax_client_conn = 2\nquery_wait_timeout = 1";
    let Some(bouncer) = PgBouncer::start(&server, settings) else { return };
    let url = bouncer.url_of("postgres");

    let holder = connect(&url).await.unwrap();
    holder.batch_execute("BEGIN; SELECT 1").await.unwrap();
    let waiter = connect(&url).await.unwrap();
    assert_classes(connect(&url).await.unwrap_err(), &[Unavailable, Connect]);
    assert_classes(waiter.batch_execute("SELECT 1").await.unwrap_err(), &[Timeout, Disconnected]);
    assert_classes(connect(&format!("{url}?options=-cwork_mem%3D1MB")).await.unwrap_err(), &[]);

    let crash = "COPY (SELECT) TO PROGRAM 'kill -9 $PPID'";
    let lost = holder.batch_execute(crash).await.unwrap_err();
    assert_eq!(lost.code(), Some(&SqlState::PROTOCOL_VIOLATION));
    assert_classes(lost, &[Unavailable, Disconnected]);
}

#[tokio::test]
async fn a_pool_that_is_busy_is_timeout_and_connect_and_a_closed_one_has_no_class() {
    let Some(server) = Server::shared() else { return };
    let pool = pool_of_one(&server.url());
    let _held = pool.get().await.unwrap();
    assert_classes(pool.get().await.unwrap_err(), &[Timeout, Connect]);
    pool.close();
    assert_classes(pool.get().await.unwrap_err(), &[]);
}

#[tokio::test]
async fn a_pool_passes_on_the_classes_of_its_driver() {
    let port = ClosedPort::new();
    assert_classes(pool_of_one(&port.url("postgres")).get().await.unwrap_err(), &[Connect, Io]);
}
