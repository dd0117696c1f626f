//! The redis crate against a real server, put into each state that makes it refuse commands.

#![cfg(unix)]

use std::io::Write;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use redis::aio::ConnectionManager;
use redis::cluster::ClusterClient;
use redis::sentinel::Sentinel;
use redis::{AsyncConnectionConfig, Client, Cmd, Connection, RedisError, RedisResult, Value};
use retry_core::Class::{Cancelled, Connect, Disconnected, Io, Timeout, Unavailable};
use retry_core::{Class, Classify, retry};
use tempfile::TempDir;
use test_postgres::{any_port, find_program, skip};

use crate::servers::ClosedPort;
use crate::support::{assert_in_every_form, classes_behind_transparent};

const SHORT: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error, Classify)]
enum CacheError {
    #[error(transparent)]
    Redis(#[from] RedisError),
}

#[track_caller]
fn assert_classes(error: RedisError, classes: &[Class]) {
    assert_in_every_form(error, CacheError::from, classes, None);
}

#[track_caller]
fn assert_reply(error: RedisError, code: &str, classes: &[Class]) {
    assert_eq!(error.code(), Some(code), "{error}");
    assert_classes(error, classes);
}

struct Redis {
    process: Child,
    port: u16,
    _home: TempDir,
}

impl Redis {
    /// `options` are further arguments of `redis-server`.
    fn start(options: &str) -> Option<Self> {
        let program = find_program("redis-server").or_else(|| skip("Redis"))?;
        for _ in 0..10 {
            let (home, port) = (tempfile::tempdir().unwrap(), any_port());
            // A sentinel insists on a file that it can write to.
            let settings = format!("bind 127.0.0.1\nport {port}\nlogfile log\n");
            std::fs::write(home.path().join("redis.conf"), settings).unwrap();
            let mut command = Command::new(&program);
            command.arg("redis.conf").args(options.split_whitespace());
            let process = command.current_dir(&home).stdout(Stdio::null()).spawn().unwrap();
            let log = home.path().join("log");
            let mut server = Self { process, port, _home: home };
            while server.process.try_wait().unwrap().is_none() {
                // A connection would take a client's place, and might reach another test's server.
                let log = std::fs::read_to_string(&log).unwrap_or_default();
                if log.contains("Ready to accept connections") || log.contains("Sentinel ID") {
                    return Some(server);
                }
                thread::sleep(SHORT);
            }
        }
        panic!("Redis did not start");
    }

    fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    fn client(&self) -> Client {
        Client::open(self.url()).unwrap()
    }

    fn connect(&self) -> Connection {
        self.client().get_connection().unwrap()
    }

    /// Runs a command on a connection of its own.
    fn run(&self, words: &str) -> RedisResult<Value> {
        command(words).query(&mut self.connect())
    }

    /// Sends a command that takes long, without waiting for its reply.
    fn begin(&self, line: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        write!(stream, "{line}\r\n").unwrap();
        stream
    }

    /// Makes this the replica of a primary that never answers.
    fn demote(&self) -> ClosedPort {
        let primary = ClosedPort::new();
        let url = primary.url("redis");
        self.run(&format!("REPLICAOF 127.0.0.1 {}", url.rsplit(':').next().unwrap())).unwrap();
        primary
    }

    /// The error of a blocking pop that `interrupt` cuts short. That gets the client's id.
    fn interrupted_pop<T>(&self, interrupt: impl FnOnce(u64) -> T) -> RedisError {
        let mut connection = self.connect();
        let id = command("CLIENT ID").query(&mut connection).unwrap();
        let pop = thread::spawn(move || command("BLPOP jobs 0").exec(&mut connection));
        until(|| self.says("INFO clients", "blocked_clients:1").then_some(()));
        let _held = interrupt(id);
        pop.join().unwrap().unwrap_err()
    }

    fn says(&self, words: &str, text: &str) -> bool {
        command(words).query::<String>(&mut self.connect()).unwrap().contains(text)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn command(words: &str) -> Cmd {
    let mut command = Cmd::new();
    command.arg(words.split(' ').collect::<Vec<_>>());
    command
}

fn until<T>(mut check: impl FnMut() -> Option<T>) -> T {
    let found = (0..3000).find_map(|_| {
        thread::sleep(SHORT);
        check()
    });
    found.expect("the server never reached the state")
}

#[test]
fn a_refused_connection_a_failed_lookup_and_a_missing_socket_are_connect() {
    let (port, empty) = (ClosedPort::new(), tempfile::tempdir().unwrap());
    let socket = format!("unix://{}/socket", empty.path().display());
    // The empty label makes the resolver fail without asking a server.
    for url in [port.url("redis"), "redis://no..name".to_owned(), socket] {
        let error = Client::open(url).unwrap().get_connection().err().unwrap();
        assert_classes(error, &[Connect, Io]);
    }
}

#[test]
fn a_server_that_is_loading_is_unavailable() {
    let slow = "--key-load-delay 100000 --loading-process-events-interval-bytes 1024";
    let options = format!("--enable-debug-command local --rdbcompression no {slow}");
    let Some(server) = Redis::start(&options) else { return };
    server.run("DEBUG POPULATE 3000 key 1024").unwrap();
    let _reload = server.begin("DEBUG RELOAD");
    assert_reply(until(|| server.run("GET a").err()), "LOADING", &[Unavailable]);
}

#[test]
fn a_server_that_a_script_holds_is_unavailable_also_to_a_new_connection() {
    let Some(server) = Redis::start("--lua-time-limit 1") else { return };
    let _script = server.begin("EVAL 'while true do end' 0");
    assert_reply(until(|| server.run("GET a").err()), "BUSY", &[Unavailable]);

    let selecting = Client::open(format!("{}/1", server.url())).unwrap().get_connection();
    assert_classes(selecting.err().unwrap(), &[Unavailable]);
}

#[test]
fn a_demoted_primary_is_unavailable_to_commands_scripts_pipelines_and_transactions() {
    let Some(server) = Redis::start("") else { return };
    let (mut connection, mut in_transaction) = (server.connect(), server.connect());
    command("MULTI").exec(&mut in_transaction).unwrap();
    command("SET a 1").exec(&mut in_transaction).unwrap();
    let _primary = server.demote();

    assert_reply(server.run("SET a 1").unwrap_err(), "READONLY", &[Unavailable]);
    assert_eq!(classes_behind_transparent(server.run("SET a 1").unwrap_err()), Unavailable.into());
    assert_classes(server.run("EVAL redis.call('SET','a',1) 0").unwrap_err(), &[Unavailable]);
    let mut pipeline = redis::pipe();
    pipeline.get("a").set("a", 1);
    assert_classes(pipeline.exec(&mut connection).unwrap_err(), &[Unavailable]);
    assert_reply(pipeline.atomic().exec(&mut connection).unwrap_err(), "EXECABORT", &[Unavailable]);
    let refused = command("EXEC").exec(&mut in_transaction).unwrap_err();
    assert_reply(refused, "EXECABORT", &[Unavailable]);
}

#[tokio::test]
async fn an_async_transaction_on_a_demoted_primary_is_unavailable() {
    let Some(server) = Redis::start("") else { return };
    let _primary = server.demote();
    let mut connection = connect_async(&server).await;
    let refused = redis::pipe().atomic().set("a", 1).exec_async(&mut connection).await;
    assert_classes(refused.unwrap_err(), &[Unavailable]);
}

#[test]
fn a_pipeline_with_one_hopeless_command_has_no_class() {
    let Some(server) = Redis::start("") else { return };
    let _primary = server.demote();
    let mut pipeline = redis::pipe();
    pipeline.set("a", 1).cmd("NONSENSE");
    assert_classes(pipeline.exec(&mut server.connect()).unwrap_err(), &[]);
    assert_classes(pipeline.atomic().exec(&mut server.connect()).unwrap_err(), &[]);
}

#[test]
fn a_replica_without_its_primary_and_a_primary_without_its_replicas_are_unavailable() {
    let options = "--replica-serve-stale-data no --min-replicas-to-write 1";
    let Some(server) = Redis::start(options) else { return };
    assert_reply(server.run("SET a 1").unwrap_err(), "NOREPLICAS", &[Unavailable]);
    let _primary = server.demote();
    assert_reply(server.run("GET a").unwrap_err(), "MASTERDOWN", &[Unavailable]);
}

#[test]
fn a_cluster_that_is_down_or_is_moving_a_slot_is_unavailable() {
    let node = || Redis::start("--cluster-enabled yes");
    let Some((source, target)) = node().zip(node()) else { return };
    assert_reply(source.run("GET a").unwrap_err(), "CLUSTERDOWN", &[Unavailable]);

    source.run("CLUSTER ADDSLOTSRANGE 0 16383").unwrap();
    source.run(&format!("CLUSTER MEET 127.0.0.1 {}", target.port)).unwrap();
    until(|| source.run("SET {a}1 here").ok());
    let id: String = command("CLUSTER MYID").query(&mut target.connect()).unwrap();
    let slot: u16 = command("CLUSTER KEYSLOT a").query(&mut source.connect()).unwrap();
    until(|| source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {id}")).ok());
    assert_reply(source.run("MGET {a}1 {a}2").unwrap_err(), "TRYAGAIN", &[Unavailable]);

    // Asking the same node again does not follow a redirection.
    assert_reply(source.run("GET {a}2").unwrap_err(), "ASK", &[]);
    until(|| target.says("CLUSTER INFO", "cluster_state:ok").then_some(()));
    assert_reply(target.run("GET b").unwrap_err(), "MOVED", &[]);
}

#[test]
fn a_cluster_with_no_node_and_a_sentinel_with_no_primary_are_unavailable() {
    let port = ClosedPort::new();
    let cluster = ClusterClient::new([port.url("redis")]).unwrap();
    assert_classes(cluster.get_connection().err().unwrap(), &[Unavailable]);

    let Some(server) = Redis::start("--sentinel") else { return };
    let mut sentinel = Sentinel::build(vec![server.url()]).unwrap();
    assert_classes(sentinel.master_for("cache", None).unwrap_err(), &[Unavailable]);
}

#[test]
fn a_server_with_too_many_clients_is_unavailable_and_connect_or_else_disconnected() {
    let Some(server) = Redis::start("--maxclients 1") else { return };
    let _only = server.connect();

    let silent = server.client().get_connection_info().clone();
    let settings = silent.redis_settings().clone().set_skip_set_lib_name();
    let silent = Client::open(silent.set_redis_settings(settings)).unwrap();
    let reply = silent.get_connection().unwrap().recv_response().unwrap();
    assert_classes(reply.extract_error().unwrap_err(), &[Unavailable, Connect]);

    // By default the client introduces itself, ignores the reply, and then finds the socket closed.
    for url in [server.url(), server.url().replace("//", "//:secret@")] {
        let connection = Client::open(url).unwrap().get_connection();
        let first = connection.and_then(|mut new| command("PING").exec(&mut new));
        assert_classes(first.unwrap_err(), &[Disconnected, Io]);
    }
}

#[test]
fn a_blocked_command_has_the_class_of_what_ended_it() {
    let Some(server) = Redis::start("") else { return };
    let killed = server.interrupted_pop(|id| server.run(&format!("CLIENT KILL ID {id}")));
    assert_classes(killed, &[Disconnected, Io]);
    let unblocked = server.interrupted_pop(|id| server.run(&format!("CLIENT UNBLOCK {id} ERROR")));
    assert_reply(unblocked, "UNBLOCKED", &[Cancelled]);
    assert_reply(server.interrupted_pop(|_| server.demote()), "UNBLOCKED", &[Unavailable]);
}

#[test]
fn a_read_timeout_is_timeout_and_the_next_command_gets_its_own_reply() {
    let Some(server) = Redis::start("") else { return };
    let mut connection = server.connect();
    connection.set_read_timeout(Some(SHORT)).unwrap();
    assert_classes(command("BLPOP jobs 0").exec(&mut connection).unwrap_err(), &[Timeout, Io]);

    server.run("RPUSH jobs late").unwrap();
    connection.set_read_timeout(None).unwrap();
    assert_eq!(command("ECHO own").query::<String>(&mut connection).unwrap(), "own");
}

/// With none of the client's default timeouts, which a loaded machine could exceed.
async fn connect_async(server: &Redis) -> redis::aio::MultiplexedConnection {
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    server.client().get_multiplexed_async_connection_with_config(&config).await.unwrap()
}

#[tokio::test]
async fn an_async_connection_tells_a_timeout_from_a_lost_server() {
    let Some(server) = Redis::start("") else { return };
    let (mut slow, mut lost) = (connect_async(&server).await, connect_async(&server).await);
    slow.set_response_timeout(SHORT);
    assert_classes(
        command("BLPOP jobs 0").exec_async(&mut slow).await.unwrap_err(),
        &[Timeout, Io],
    );

    drop(server);
    for _ in 0..2 {
        let error = command("PING").exec_async(&mut lost).await.unwrap_err();
        assert_classes(error, &[Disconnected, Io]);
    }
}

#[tokio::test]
async fn a_retry_resends_the_command_that_the_connection_manager_drops() {
    #[retry(tries = 20, backoff = "exp(10ms)", on = [Transient], attempt = attempt)]
    async fn ping(manager: &mut ConnectionManager) -> RedisResult<u32> {
        command("PING").exec_async(manager).await?;
        Ok(attempt.number())
    }

    let Some(server) = Redis::start("") else { return };
    let mut manager = ConnectionManager::new(server.client()).await.unwrap();
    server.run("CLIENT KILL TYPE normal").unwrap();
    assert!(ping(&mut manager).await.unwrap() > 1);
}

#[test]
fn mistakes_that_a_retry_cannot_mend_have_no_class() {
    let Some(server) = Redis::start("") else { return };
    server.run("SET a text").unwrap();
    assert_reply(server.run("LPOP a").unwrap_err(), "WRONGTYPE", &[]);
    assert_reply(server.run("INCR a").unwrap_err(), "ERR", &[]);
    assert_reply(server.run("EVALSHA 0 0").unwrap_err(), "NOSCRIPT", &[]);
    server.run("XGROUP CREATE s g $ MKSTREAM").unwrap();
    assert_reply(server.run("XGROUP CREATE s g $").unwrap_err(), "BUSYGROUP", &[]);
    assert_classes(command("GET a").query::<u8>(&mut server.connect()).unwrap_err(), &[]);
    assert_classes(Client::open("not a url").unwrap_err(), &[]);

    server.run("CONFIG SET maxmemory 1").unwrap();
    assert_reply(server.run("SET b 1").unwrap_err(), "OOM", &[]);
    server.run("CONFIG SET requirepass secret").unwrap();
    assert_reply(server.run("GET a").unwrap_err(), "NOAUTH", &[]);
    let stranger = Client::open(server.url().replace("//", "//:wrong@")).unwrap();
    assert_classes(stranger.get_connection().err().unwrap(), &[]);
}
