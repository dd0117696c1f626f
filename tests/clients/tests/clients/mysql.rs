//! sqlx against MariaDB, which speaks MySQL's protocol.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use retry_core::Class::{Cancelled, Connect, Contention, Disconnected, Timeout, Unavailable};
use sqlx::{Connection, Executor, MySqlConnection};
use tempfile::TempDir;
use test_postgres::{any_port, find_program, skip};

use crate::support::assert_classes;

struct MariaDb {
    process: Child,
    port: u16,
    _home: TempDir,
}

impl MariaDb {
    async fn start() -> Option<Self> {
        let program = find_program("mariadbd").or_else(|| skip("MariaDB"))?;
        let (home, port) = (tempfile::tempdir().unwrap(), any_port());
        let directory = format!("--datadir={}", home.path().display());
        let common = ["--no-defaults", &directory, "--innodb-log-file-size=4M"];
        let install = Command::new(find_program("mariadb-install-db").unwrap())
            .args(common)
            .arg("--auth-root-authentication-method=normal")
            .output();
        assert!(install.unwrap().status.success());
        let process = Command::new(program)
            .args(common)
            .args(["--user=root", "--bind-address=127.0.0.1", "--socket=socket"])
            .args([&format!("--port={port}"), "--max-connections=10", "--max-allowed-packet=64K"])
            .stderr(Stdio::null())
            .spawn();
        let mut server = Self { process: process.unwrap(), port, _home: home };
        while server.connect("root").await.is_err() {
            assert!(server.process.try_wait().unwrap().is_none(), "MariaDB did not start");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Some(server)
    }

    async fn connect(&self, user: &str) -> sqlx::Result<MySqlConnection> {
        MySqlConnection::connect(&format!("mysql://{user}@127.0.0.1:{}/test", self.port)).await
    }

    async fn error_of(&self, sql: &'static str) -> sqlx::Error {
        self.connect("root").await.unwrap().execute(sql).await.unwrap_err()
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[tokio::test]
async fn each_failure_of_a_mysql_server_has_the_class_of_its_meaning() {
    let Some(server) = MariaDb::start().await else { return };
    let mut holder = server.connect("root").await.unwrap();
    holder.execute("CREATE TABLE t AS SELECT 1 AS n; CREATE USER app@localhost").await.unwrap();

    holder.execute("BEGIN; UPDATE t SET n = 2").await.unwrap();
    let locked = server.error_of("SET innodb_lock_wait_timeout = 0; UPDATE t SET n = 3").await;
    assert_classes(locked, &[Contention]);
    holder.execute("COMMIT").await.unwrap();

    let slow =
        "SET max_statement_time = 0.01; SELECT count(*) FROM seq_1_to_9999999999 WHERE rand() < 0";
    assert_classes(server.error_of(slow).await, &[Timeout]);
    assert_classes(server.error_of("KILL QUERY connection_id()").await, &[Cancelled]);
    assert_classes(server.error_of("KILL connection_id()").await, &[Disconnected]);
    assert_classes(server.error_of("SIGNAL SQLSTATE '08S01'").await, &[Disconnected]);
    assert_classes(server.error_of("SIGNAL SQLSTATE '08004'").await, &[Unavailable]);
    assert_classes(server.error_of("SELEKT").await, &[]);
    let too_large = format!("SELECT '{}'", "x".repeat(70_000)).leak();
    assert_classes(server.error_of(too_large).await, &[]);

    holder.execute("SET GLOBAL read_only = 1").await.unwrap();
    let mut app = server.connect("app").await.unwrap();
    assert_classes(app.execute("UPDATE t SET n = 4").await.unwrap_err(), &[Unavailable]);

    // One more than the limit is let in, to see if it is an administrator.
    let mut crowd = Vec::new();
    for user in ["app", "root"] {
        let refusal = loop {
            match server.connect(user).await {
                Ok(connection) => crowd.push(connection),
                Err(error) => break error,
            }
        };
        assert_classes(refusal, &[Unavailable, Connect]);
    }
}
