use std::error::Error;
use std::io::Read;

use retry_core::Class::{Cancelled, Connect, Contention, Disconnected, Io, Timeout, Unavailable};
use retry_core::retry;
use test_postgres::Server;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Client, Config, IsolationLevel, NoTls};

use crate::servers::ClosedPort;
use crate::support::{assert_classes, classes_behind_transparent};

async fn connect(url: &str) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn session(server: &Server, sql: &str) -> Client {
    let client = connect(&server.url()).await.unwrap();
    client.batch_execute(sql).await.unwrap();
    client
}

async fn error_of(server: &Server, sql: &str) -> tokio_postgres::Error {
    session(server, "").await.batch_execute(sql).await.unwrap_err()
}

#[tokio::test]
async fn a_refused_connection_is_connect() {
    let port = ClosedPort::new();
    assert_classes(connect(&port.url("postgres")).await.unwrap_err(), &[Connect, Io]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_missing_unix_socket_is_connect() {
    let empty = tempfile::tempdir().unwrap();
    let connected = Config::new().host_path(empty.path()).user("postgres").connect(NoTls).await;
    assert_classes(connected.err().unwrap(), &[Connect, Io]);
}

#[tokio::test]
async fn a_serialization_failure_is_contention() {
    let Some(server) = Server::start() else { return };
    server.psql("CREATE TABLE t AS SELECT 0 AS n");
    let client = session(&server, "BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE t").await;
    server.psql("UPDATE t SET n = 1");

    let error = client.batch_execute("UPDATE t SET n = 2").await.unwrap_err();
    assert_eq!(error.code(), Some(&SqlState::T_R_SERIALIZATION_FAILURE));
    assert_classes(error, &[Contention]);
}

#[tokio::test]
async fn a_deadlock_and_a_lock_timeout_are_contention() {
    let Some(server) = Server::start() else { return };
    server.psql("CREATE TABLE a (); CREATE TABLE b ()");
    let first = session(&server, "BEGIN; LOCK a").await;
    let second = session(&server, "BEGIN; LOCK b").await;

    assert_classes(error_of(&server, "SET lock_timeout = 10; TABLE a").await, &[Contention]);
    let no_wait = error_of(&server, "BEGIN; LOCK a NOWAIT").await;
    assert_eq!(classes_behind_transparent(no_wait), Contention.into());

    let results = tokio::join!(first.batch_execute("LOCK b"), second.batch_execute("LOCK a"));
    let error = results.0.and(results.1).unwrap_err();
    assert_eq!(error.code(), Some(&SqlState::T_R_DEADLOCK_DETECTED));
    assert_classes(error, &[Contention]);
}

#[tokio::test]
async fn a_statement_timeout_and_a_cancel_differ_though_they_share_a_code() {
    let Some(server) = Server::start() else { return };
    let timeout = error_of(&server, "SET statement_timeout = 10; SELECT pg_sleep(600)").await;
    let cancel =
        error_of(&server, "SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(600)").await;
    assert_eq!(timeout.code(), cancel.code());
    assert_classes(timeout, &[Timeout]);
    assert_classes(cancel, &[Cancelled]);
}

#[tokio::test]
async fn a_terminated_session_is_unavailable_and_then_disconnected() {
    let Some(server) = Server::start() else { return };
    let (client, connection) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
    let terminate = client.batch_execute("SELECT pg_terminate_backend(pg_backend_pid())");
    let (terminated, _) = tokio::join!(terminate, connection);
    assert_classes(terminated.unwrap_err(), &[Unavailable, Disconnected]);

    let closed = client.batch_execute("SELECT 1").await.unwrap_err();
    assert!(closed.is_closed() && closed.source().is_none());
    assert_classes(closed, &[Disconnected]);
}

#[tokio::test]
async fn a_session_ended_for_idling_is_timeout_and_disconnected() {
    let Some(server) = Server::start() else { return };
    let (client, connection) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
    let idle = client.batch_execute("BEGIN; SET idle_in_transaction_session_timeout = 10");
    let (_, ended) = tokio::join!(idle, connection);
    assert_classes(ended.unwrap_err(), &[Timeout, Disconnected]);
}

#[tokio::test]
async fn a_server_that_takes_no_connections_for_now_is_unavailable_and_connect() {
    let Some(server) = Server::start() else { return };
    server.psql("CREATE ROLE crowded LOGIN PASSWORD 'secret' CONNECTION LIMIT 0");
    let crowded = server.url().replace("postgres@", "crowded:secret@");
    assert_classes(connect(&crowded).await.unwrap_err(), &[Unavailable, Connect]);

    // A standby that serves no reads stays in the state of a server that is starting.
    server.psql("ALTER SYSTEM SET hot_standby = off");
    server.stop();
    server.write_file("standby.signal", "");
    server.restart();
    let error = connect(&server.url()).await.unwrap_err();
    assert_eq!(error.code(), Some(&SqlState::CANNOT_CONNECT_NOW));
    assert_classes(error, &[Unavailable, Connect]);
}

#[tokio::test]
async fn the_remaining_codes_have_their_classes() {
    let Some(server) = Server::start() else { return };
    for (code, classes) in [
        ("08000", &[Disconnected][..]),
        ("08001", &[Unavailable]),
        ("08003", &[Disconnected]),
        ("08004", &[Unavailable]),
        ("08006", &[Disconnected]),
        ("08007", &[]),
        ("08P01", &[]),
        ("25P04", &[Timeout, Disconnected]),
        ("53200", &[Unavailable]),
        ("55006", &[Contention]),
        ("57014", &[]),
        ("57P02", &[Unavailable, Disconnected]),
        ("57P05", &[Timeout, Disconnected]),
    ] {
        let raise = format!("DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$");
        assert_classes(error_of(&server, &raise).await, classes);
    }
}

#[tokio::test]
async fn mistakes_that_a_retry_cannot_mend_have_no_class() {
    /// Fails with an io `UnexpectedEof`, which elsewhere means a lost connection.
    #[derive(Debug)]
    struct Header;
    impl FromSql<'_> for Header {
        fn from_sql(_: &Type, mut raw: &[u8]) -> Result<Self, Box<dyn Error + Send + Sync>> {
            raw.read_exact(&mut [0; 8])?;
            Ok(Self)
        }

        fn accepts(_: &Type) -> bool {
            true
        }
    }

    let Some(server) = Server::start() else { return };
    server.psql("CREATE TABLE t (n int UNIQUE)");
    assert_classes(error_of(&server, "INSERT INTO t VALUES (1), (1)").await, &[]);
    assert_classes(error_of(&server, "SELEKT").await, &[]);
    let stranger = server.url().replace("postgres@", "stranger:wrong@");
    assert_classes(connect(&stranger).await.unwrap_err(), &[]);

    let row = session(&server, "").await.query_one("SELECT true", &[]).await.unwrap();
    assert_classes(row.try_get::<_, Header>(0).unwrap_err(), &[]);
}

#[tokio::test]
async fn concurrent_serializable_transactions_lose_no_update() {
    #[retry(tries = forever, backoff = "exp(1ms, max = 50ms, jitter = full)", on = [Contention], attempt = attempt)]
    async fn increment(
        client: &mut Client,
        all_have_read: &tokio::sync::Barrier,
    ) -> Result<u32, tokio_postgres::Error> {
        let builder = client.build_transaction().isolation_level(IsolationLevel::Serializable);
        let transaction = builder.start().await?;
        let n: i32 = transaction.query_one("TABLE t", &[]).await?.get(0);
        if attempt.number() == 1 {
            all_have_read.wait().await;
        }
        transaction.execute("UPDATE t SET n = $1", &[&(n + 1)]).await?;
        transaction.commit().await?;
        Ok(attempt.number())
    }

    let Some(server) = Server::start() else { return };
    server.psql("CREATE TABLE t AS SELECT 0 AS n");
    let barrier = std::sync::Arc::new(tokio::sync::Barrier::new(8));
    let mut writers = tokio::task::JoinSet::new();
    for _ in 0..8 {
        let (mut client, barrier) = (session(&server, "").await, barrier.clone());
        writers.spawn(async move { increment(&mut client, &barrier).await.unwrap() });
    }

    let attempts = writers.join_all().await;
    assert_eq!(attempts.iter().filter(|&&attempts| attempts > 1).count(), 7);
    assert_eq!(server.psql("TABLE t"), "8");
}

#[tokio::test]
async fn a_hook_reconnects_after_a_crash() {
    #[retry(
        on = [Disconnected],
        before_retry = async |_| connect(url).await.map(|fresh| *client = fresh),
    )]
    async fn read(client: &mut Client, url: &str) -> Result<i32, tokio_postgres::Error> {
        Ok(client.query_one("SELECT 7", &[]).await?.get(0))
    }

    let Some(server) = Server::start() else { return };
    let mut client = session(&server, "").await;
    server.stop();
    server.restart();
    assert_eq!(read(&mut client, &server.url()).await.unwrap(), 7);
}

#[tokio::test]
async fn a_write_to_a_demoted_primary_is_unavailable() {
    let Some(server) = Server::start() else { return };
    server.stop();
    server.write_file("standby.signal", "");
    server.restart();
    assert_classes(error_of(&server, "CREATE TABLE t ()").await, &[Unavailable]);
}

#[tokio::test]
async fn a_host_that_is_lost_on_an_open_connection_is_not_connect() {
    let unreachable = std::io::ErrorKind::HostUnreachable.into();
    let socket = tokio_test::io::Builder::new().write_error(unreachable).build();
    let error = Config::new().user("postgres").connect_raw(socket, NoTls).await.err().unwrap();
    assert_classes(error, &[Disconnected, Io]);
}
