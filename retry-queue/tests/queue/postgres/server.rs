//! What only PostgreSQL does: its clock, its notifications, its drivers and its planner.

use std::time::{Duration, SystemTime};

use retry_queue::{Filter, Queue, State, Worker, job};
use sqlx::Connection;
use test_postgres::Server;

use crate::support::{
    DAY, HOUR, Log, Place, assert_unharmed, connect, count, eventually, in_time, record,
};

#[job(tags = [order])]
async fn ship(order: String, #[context] log: &Log) {
    log.add(order);
}

#[job(key = "busy")]
async fn endless() {
    std::future::pending::<()>().await;
}

fn shipper(queue: &Queue, log: &Log) -> Worker {
    Worker::new(queue).register::<ShipJob>().context(log.clone())
}

async fn number(url: &str, sql: &str) -> i64 {
    connect(url).await.query_one(sql, &[]).await.unwrap().get(0)
}

#[tokio::test]
async fn a_push_in_a_tokio_postgres_transaction_commits_and_rolls_back_with_it() {
    let Some(place) = Place::postgres() else { return };
    let (queue, log) = (place.open().await, Log::default());
    let mut client = connect(&place.location).await;
    for (order, delay) in
        [("undone", Duration::ZERO), ("it's \"kept\"", Duration::ZERO), ("later", HOUR)]
    {
        let tx = client.transaction().await.unwrap();
        let push = queue.push_statement(ShipJob::new(order.into())).unwrap().after(delay);
        let id: i64 = tx.query_one(push.sql(), &[&push.parameter()]).await.unwrap().get(0);
        assert_eq!(queue.get(id.into()).await.unwrap(), None);
        if order == "undone" { tx.rollback().await } else { tx.commit().await }.unwrap();
        assert_eq!(
            queue.list(Filter::all().id(id.into()).tag(order)).await.unwrap().is_empty(),
            order == "undone"
        );
    }
    shipper(&queue, &log).drain().await.unwrap();
    assert_eq!(log.take(), ["it's \"kept\""]);
}

#[tokio::test]
async fn a_push_in_a_sqlx_transaction_commits_and_rolls_back_with_it() {
    #[job]
    fn echo(text: String) -> String {
        text
    }

    let Some(place) = Place::postgres() else { return };
    let queue = place.open().await;
    let mut connection = sqlx::PgConnection::connect(&place.location).await.unwrap();
    for text in ["undone", "kept\0"] {
        let mut tx = connection.begin().await.unwrap();
        let push = queue.push_statement(EchoJob::new(text.into())).unwrap();
        let query = sqlx::query_scalar::<_, i64>(push.sql()).bind(push.parameter());
        query.fetch_one(&mut *tx).await.unwrap();
        if text == "undone" { tx.rollback().await } else { tx.commit().await }.unwrap();
    }
    Worker::new(&queue).register::<EchoJob>().drain().await.unwrap();
    let [job] = &queue.list(Filter::all()).await.unwrap()[..] else { panic!("not one job") };
    assert_eq!(job.result.decode::<String>().unwrap(), "kept\0");
}

#[tokio::test]
async fn the_databases_clock_decides_what_is_due() {
    let Some(place) = Place::postgres() else { return };
    let set_clock = async |days: i32| {
        let function = "CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz";
        place.sql(&format!("{function} RETURN pg_catalog.clock_timestamp() + '{days} days'")).await;
    };
    set_clock(-10).await;
    let url = format!("{}?options=-csearch_path%3Dpublic,pg_catalog", place.location);
    let (queue, log) = (Queue::open(url).await.unwrap(), Log::default());
    let id = queue.push_after(ShipJob::new("a".into()), DAY).await.unwrap();
    assert!(record(&queue, id).await.due_at.unwrap() < SystemTime::now() - 8 * DAY);
    shipper(&queue, &log).drain().await.unwrap();
    assert_eq!(log.take(), [""; 0]);
    set_clock(-8).await;
    shipper(&queue, &log).drain().await.unwrap();
    assert_eq!(log.take(), ["a"]);
}

#[tokio::test]
async fn pushes_and_relaunches_notify_listeners() {
    let Some(place) = Place::postgres() else { return };
    let queue = place.open().await;
    let mut listener = sqlx::postgres::PgListener::connect(&place.location).await.unwrap();
    listener.listen("retry_jobs").await.unwrap();
    let mut hear =
        async || crate::support::in_time(listener.recv()).await.unwrap().channel().to_owned();

    let id = queue.push(EndlessJob::new()).await.unwrap();
    assert_eq!(hear().await, "retry_jobs");
    let push = queue.push_statement(EndlessJob::new()).unwrap();
    connect(&place.location).await.execute(push.sql(), &[&push.parameter()]).await.unwrap();
    assert_eq!(hear().await, "retry_jobs");
    place
        .sql("DELETE FROM retry_waiting; UPDATE retry_jobs SET status = 'dead', due_at = NULL")
        .await;
    queue.relaunch(id).await.unwrap();
    assert_eq!(hear().await, "retry_jobs");
}

#[tokio::test]
async fn a_worker_listens_again_after_a_disconnection_and_polls_for_what_it_missed() {
    let Some(place) = Place::postgres() else { return };
    let (queue, log) = (place.open().await, Log::default());
    let listeners =
        "FROM pg_stat_activity WHERE datname = current_database() AND query = 'LISTEN retry_jobs'";
    let listener = async || {
        number(&place.location, &format!("SELECT coalesce(max(pid), 0)::bigint {listeners}")).await
    };
    let scenario = async {
        eventually("it listens", async || listener().await != 0).await;
        let first = listener().await;
        place.sql(&format!("SELECT pg_terminate_backend({first})")).await;
        eventually("it listens again", async || ![0, first].contains(&listener().await)).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        place
            .sql(
                r#"INSERT INTO retry_jobs (kind, due_at, created_at, args)
                     VALUES ('ship', 0, 0, '{"order":"unannounced"}');
                   INSERT INTO retry_waiting (line, kind, is_retry, due_at, job) VALUES ('ready', 'ship', 0, 0, 1)"#,
            )
            .await;
        log.until("unannounced").await;
    };
    shipper(&queue, &log).run_until(scenario).await.unwrap();
}

#[tokio::test]
async fn a_queue_outlives_a_restart_of_the_server() {
    let Some(server) = Server::start() else { return };
    server.psql("ALTER SYSTEM SET synchronous_commit = off");
    server.psql("ALTER SYSTEM SET wal_writer_delay = '10s'");
    server.psql("SELECT pg_reload_conf()");
    let (queue, log) = (Queue::open(server.url()).await.unwrap(), Log::default());
    queue.push(ShipJob::new("before".into())).await.unwrap();
    server.stop();
    server.restart();
    let id = queue.push(ShipJob::new("after".into())).await.unwrap();
    shipper(&queue, &log).concurrency(1).run_until(queue.wait(id)).await.unwrap();
    assert_eq!(log.take(), ["before", "after"]);
}

#[tokio::test]
async fn a_locked_row_holds_up_no_other_job() {
    let Some(place) = Place::postgres() else { return };
    let (queue, log) = (place.open().await, Log::default());
    let ids =
        queue.push_all(["locked", "free"].map(|order| ShipJob::new(order.into()))).await.unwrap();
    let other = connect(&place.location).await;
    other.batch_execute("BEGIN; SELECT FROM retry_jobs WHERE id = 1 FOR UPDATE").await.unwrap();
    let scenario = async {
        assert_unharmed(&queue, ids[1]).await;
        assert_eq!(record(&queue, ids[0]).await.state, State::Running);
        drop(other);
        assert_unharmed(&queue, ids[0]).await;
    };
    in_time(shipper(&queue, &log).run_until(scenario)).await.unwrap();
    assert_eq!(log.take(), ["locked", "free"]);
}

/// Waits for the queue's sessions to end, as that is when they report their counts.
async fn rows_read(place: &Place) -> i64 {
    let sessions = "SELECT count(*) FROM pg_stat_activity
                    WHERE datname = current_database() AND application_name = 'retry-queue'";
    eventually("the sessions end", async || number(&place.location, sessions).await == 0).await;
    let read =
        "SELECT (sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes))::bigint
                FROM pg_stat_user_tables";
    number(&place.location, read).await
}

/// Counts rows instead of time, with statistics that are missing, stale or fresh.
#[tokio::test]
async fn claims_read_neither_finished_rows_nor_a_crowd_behind_a_key() {
    const CROWD: i64 = 20_000;
    for (analyze_before, analyze_after) in [("", ""), ("ANALYZE", ""), ("", "ANALYZE")] {
        let Some(place) = Place::postgres() else { return };
        let (queue, log) = (place.open().await, Log::default());
        let far = "4000000000000000";
        place
            .sql(&format!(
                "ALTER TABLE retry_jobs SET (autovacuum_enabled = off);
             ALTER TABLE retry_waiting SET (autovacuum_enabled = off);
             INSERT INTO retry_jobs (kind, status, due_at, finished_at, created_at, args)
             SELECT 'ship', 'succeeded', {far}, {far}, 0, '{{}}' FROM generate_series(1, {CROWD});
             {analyze_before}"
            ))
            .await;
        queue.push_all((0..CROWD).map(|_| EndlessJob::new())).await.unwrap();
        queue.push_all((0..100).map(|order| ShipJob::new(order.to_string()))).await.unwrap();
        place.sql(analyze_after).await;
        drop(queue);
        let (read_by_pushes, queue) = (rows_read(&place).await, place.open().await);
        let all_ran = eventually("all ran", async || log.entries().len() == 100);
        let worker =
            shipper(&queue, &log).register::<EndlessJob>().grace(Duration::from_millis(100));
        worker.run_until(all_ran).await.unwrap();
        drop(queue);
        let read = rows_read(&place).await - read_by_pushes;
        assert!((100..CROWD / 4).contains(&read), "{read} rows were read");
        assert_eq!(count(&place.open().await, State::Dead).await, 0);
    }
}
