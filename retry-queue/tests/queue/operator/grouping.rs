//! One cause makes one group, and different causes stay apart, on errors that real clients made.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use anyhow::Context;
use retry_queue::{Filter, Worker, job};

use crate::support::Place;

/// Answers one request with `status`, or holds it if there is none.
fn serve(status: Option<&'static str>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        while client.read(&mut [0; 4096]).is_ok_and(|bytes| bytes > 0) {
            if let Some(status) = status {
                let _ = write!(client, "HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n");
            }
        }
    });
    format!("http://{address}")
}

/// Bound, so that no other test gets the port, and not listening.
fn refusing() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

async fn get(url: &str, n: usize, timeout: Duration) -> anyhow::Result<()> {
    let request =
        reqwest::Client::builder().no_proxy().build()?.get(format!("{url}/orders/{n}?page={n}"));
    Ok(request.timeout(timeout).send().await?.error_for_status().map(drop)?)
}

const CAUSES: &[&str] = &[
    "refused",
    "timed out",
    "404",
    "503",
    "json syntax",
    "json type",
    "json field",
    "no table",
    "other table",
    "constraint",
    "index",
    "unwrap",
    "no file",
    "number",
];

#[job(tries = 1, tags = [cause])]
async fn fail(cause: String, n: usize) -> anyhow::Result<()> {
    let (long, padding) = (Duration::from_secs(60), "\n ".repeat(n));
    let sql = |sql: &str| rusqlite::Connection::open_in_memory()?.execute_batch(sql);
    match &*cause {
        "refused" => get(&refusing().1, n, long).await?,
        "timed out" => get(&serve(None), n, Duration::from_millis(100)).await?,
        "404" => get(&serve(Some("404 Not Found")), n, long).await?,
        "503" => get(&serve(Some("503 Service Unavailable")), n, long).await?,
        "json syntax" => serde_json::from_str::<Vec<u8>>(&format!("{padding}[{n} 2]")).map(drop)?,
        "json type" => {
            serde_json::from_str::<u8>(&format!("{padding}\"{}\"", "ab ".repeat(n))).map(drop)?;
        }
        "json field" => serde_json::from_str::<FailJob>(&format!("{padding}{{}}")).map(drop)?,
        "no table" => sql(&format!("SELECT {n} FROM orders"))?,
        "other table" => sql(&format!("SELECT {n} FROM users"))?,
        "constraint" => {
            sql(&format!("CREATE TABLE t (x UNIQUE); INSERT INTO t VALUES ({n}), ({n})"))?;
        }
        "index" => assert!(vec![true; n][n + 3]),
        "unwrap" => assert!(cause.parse::<bool>().unwrap()),
        "no file" => std::fs::read(format!("missing-{n}"))
            .map(drop)
            .with_context(|| format!("reading {padding}"))?,
        _ => format!("{n}x").parse::<u8>().map(drop)?,
    }
    Ok(())
}

/// Each cause is a tag, which three jobs have.
async fn assert_grouped_by_tag(queue: &retry_queue::Queue, causes: usize) {
    let groups = queue.errors(Filter::all()).await.unwrap();
    assert_eq!(groups.len(), causes, "{groups:#?}");
    for group in groups {
        let jobs = queue.list(Filter::all().cause(group.group.to_uppercase())).await.unwrap();
        let tags: BTreeSet<_> = jobs.iter().map(|job| &job.tags).collect();
        assert_eq!((jobs.len(), tags.len(), group.count, group.dead), (3, 1, 3, 3), "{group:#?}");
        assert!(
            jobs.iter().any(|job| job.id == group.example_id)
                && group.first_seen <= group.last_seen
        );
    }
}

async fn fail_each_way(place: &Place) -> retry_queue::Queue {
    let queue = place.open().await;
    let jobs =
        CAUSES.iter().flat_map(|cause| [1, 20, 200].map(|n| FailJob::new((*cause).into(), n)));
    queue.push_all(jobs).await.unwrap();
    Worker::new(&queue).register::<FailJob>().panic_hook().drain().await.unwrap();
    queue
}

on_each_store! {
    async fn real_errors_are_grouped_by_their_cause(place) {
        let queue = fail_each_way(&place).await;
        assert_grouped_by_tag(&queue, CAUSES.len()).await;
        // In a cause, and not in the error's own message.
        assert_eq!(queue.list(Filter::all().error("CONNECTION REFUSED")).await.unwrap().len(), 3);
        assert_eq!(queue.relaunch(Filter::all().error("no such table").error("users")).await.unwrap(), 3);
        assert_eq!(queue.errors(Filter::all()).await.unwrap().len(), CAUSES.len() - 1);
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn errors_of_postgresql_are_grouped_by_their_cause() {
    #[job(tries = 1, tags = [sql])]
    async fn query(
        sql: String,
        value: String,
        #[context] client: &tokio_postgres::Client,
    ) -> anyhow::Result<()> {
        Ok(client.batch_execute(&sql.replace('?', &value)).await?)
    }

    let Some(place) = Place::postgres() else { return };
    let queue = place.open().await;
    place.sql("CREATE TABLE t (x text UNIQUE, y text NOT NULL DEFAULT '')").await;
    let statements = [
        "INSERT INTO t VALUES ('?'), ('?')",
        "INSERT INTO t VALUES ('?', NULL)",
        "SELECT '?'::integer",
        "SELECT '?' FROM orders",
        "SELECT '?' FROM users",
    ];
    let jobs = statements.iter().flat_map(|sql| {
        ["ada", "bob b", "c3"].map(|value| QueryJob::new((*sql).into(), value.into()))
    });
    queue.push_all(jobs).await.unwrap();
    Worker::new(&queue)
        .register::<QueryJob>()
        .context(crate::support::connect(&place.location).await)
        .drain()
        .await
        .unwrap();
    assert_grouped_by_tag(&queue, statements.len()).await;
}
