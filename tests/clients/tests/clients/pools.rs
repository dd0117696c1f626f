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

async fn administer(bouncer: &PgBouncer, command: &str) {
    connect(&bouncer.url_of("pgbouncer")).await.unwrap().batch_execute(command).await.unwrap();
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
async fn pgbouncers_query_timeout_is_timeout_for_a_query_that_runs_and_for_one_that_waits() {
    let Some(server) = Server::start() else { return };
    let settings = "query_timeout = 1\nadmin_users = postgres";
    let Some(bouncer) = PgBouncer::start(&server, settings) else { return };
    let url = bouncer.url_of("postgres");

    let running = connect(&url).await.unwrap().batch_execute("SELECT pg_sleep(600)").await;
    assert_classes(running.unwrap_err(), &[Timeout, Disconnected]);

    let waiter = connect(&url).await.unwrap();
    administer(&bouncer, "PAUSE postgres").await;
    let waiting = waiter.batch_execute("SELECT 1").await.unwrap_err();
    assert_eq!(waiting.as_db_error().unwrap().message(), "query_timeout");
    assert_classes(waiting, &[Timeout, Disconnected]);
}

#[tokio::test]
async fn a_database_that_pgbouncer_has_disabled_or_killed_is_unavailable() {
    let Some(server) = Server::shared() else { return };
    let Some(bouncer) = PgBouncer::start(server, "admin_users = postgres") else { return };
    let url = bouncer.url_of("postgres");
    let (_client, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();

    administer(&bouncer, "DISABLE postgres").await;
    assert_classes(connect(&url).await.unwrap_err(), &[Unavailable, Connect]);

    administer(&bouncer, "KILL postgres").await;
    assert_classes(connection.await.unwrap_err(), &[Unavailable, Disconnected]);
}

/// Debian's PgBouncer is too old for most of these, so PostgreSQL raises them in its place.
#[tokio::test]
async fn pgbouncers_other_messages_have_the_classes_of_their_meaning() {
    let Some(server) = Server::shared() else { return };
    let client = connect(&server.url()).await.unwrap();
    for (message, classes) in [
        ("transaction timeout", &[Timeout, Disconnected][..]),
        ("idle transaction timeout", &[Timeout, Disconnected]),
        ("client_idle_timeout", &[Timeout, Disconnected]),
        ("suspend_timeout", &[Timeout, Disconnected]),
        ("pooler is shutting down", &[Unavailable, Disconnected]),
        ("server shutting down", &[Unavailable, Disconnected]),
        ("database configuration changed", &[Unavailable, Disconnected]),
        ("client connections exceeded (max_db_client_connections)", &[Unavailable, Connect]),
        ("client connections exceeded (max_user_client_connections)", &[Unavailable, Connect]),
        ("client_login_timeout (server down)", &[Unavailable, Connect]),
        ("pgbouncer cannot connect to server", &[Unavailable]),
        ("server login has been failing, cached error: connect failed", &[Unavailable]),
        ("no such database: shop", &[]),
        ("password authentication failed", &[]),
        ("unsupported startup parameter: transaction_timeout", &[]),
        ("unsupported startup parameter: query_timeout", &[]),
        ("transaction blocks not allowed in statement pooling mode", &[]),
    ] {
        let raise = format!("DO $$ BEGIN RAISE '{message}' USING ERRCODE = '08P01'; END $$");
        assert_classes(client.batch_execute(&raise).await.unwrap_err(), classes);
    }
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
