//! A throwaway PostgreSQL server for tests and benchmarks.

#![allow(clippy::missing_panics_doc, reason = "a test helper fails by panicking")]

mod pgbouncer;
mod relay;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;

pub use pgbouncer::PgBouncer;
pub use relay::{Mishap, Relay};
use tempfile::TempDir;

/// A server on loopback with a directory of its own. Dropping it stops it and removes its files.
///
/// The superuser `postgres` needs no password. Every other role must give one.
#[derive(Debug)]
pub struct Server {
    programs: PathBuf,
    home: TempDir,
    port: u16,
}

impl Server {
    /// Starts a server, or says on stderr that the calling test is skipped and returns `None`.
    ///
    /// With the `CI` environment variable set, a missing PostgreSQL is a panic.
    #[must_use]
    pub fn start() -> Option<Self> {
        find_programs().or_else(|| skip("PostgreSQL")).map(Self::create)
    }

    /// As [`Self::start`], with the programs in the directory that `NEWEST_POSTGRES` names.
    #[must_use]
    pub fn start_newest() -> Option<Self> {
        let programs = std::env::var_os("NEWEST_POSTGRES").map(PathBuf::from);
        programs.or_else(|| skip("A newer PostgreSQL (NEWEST_POSTGRES)")).map(Self::create)
    }

    /// Starts a standby of this server, for which its commits then wait.
    #[must_use]
    pub fn synchronous_standby(&self) -> Self {
        let standby = Self::empty(self.programs.clone());
        let data = standby.data();
        let arguments = ["-R", "-cfast", "--no-sync", "-D", data.to_str().unwrap(), "-d"];
        check(&standby.run("pg_basebackup", &[&arguments[..], &[&self.url()]].concat()));
        let standby = standby.started();
        self.psql("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.psql("SELECT pg_reload_conf()");
        while self.psql("SELECT sync_state FROM pg_stat_replication") != "sync" {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        standby
    }

    /// Makes a standby the primary, and waits until it is.
    pub fn promote(&self) {
        check(&self.run("pg_ctl", &["promote", "-w"]));
    }

    fn create(programs: PathBuf) -> Self {
        let server = Self::empty(programs);
        check(&server.run("initdb", &["--no-sync", "--no-locale", "-EUTF8", "-Upostgres"]));
        server.write_file(
            "pg_hba.conf",
            "local all postgres trust\n\
             host all,replication postgres 127.0.0.1/32 trust\n\
             host all all 127.0.0.1/32 scram-sha-256\n",
        );
        server.started()
    }

    fn empty(programs: PathBuf) -> Self {
        let home = tempfile::Builder::new().prefix("test-postgres").tempdir().unwrap();
        give_to_server(home.path());
        Self { programs, home, port: 0 }
    }

    fn started(mut self) -> Self {
        let started = (0..10).any(|_| {
            self.port = any_port();
            self.try_start()
        });
        assert!(started, "PostgreSQL did not start:\n{}", self.log());
        self
    }

    /// One server for all the tests of this process, which must not stop it. It goes when the
    /// process ends. Without PostgreSQL this does as [`Self::start`] does.
    #[must_use]
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<(Server, Child)> = OnceLock::new();
        find_programs().or_else(|| skip("PostgreSQL"))?;
        let (server, _) = SHARED.get_or_init(|| {
            let server = Self::start().unwrap();
            // A static is never dropped, but the pipe to this shell closes however we end.
            let script = r#"trap '' INT; read _; "$0" stop -w -m immediate; rm -rf "$1""#;
            let mut janitor = server.command(Path::new("sh"));
            janitor
                .args(["-c", script])
                .arg(server.programs.join("pg_ctl"))
                .arg(server.home.path());
            janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            (server, janitor.spawn().unwrap())
        });
        Some(server)
    }

    /// The superuser's URL for the database `postgres`.
    #[must_use]
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// The TCP port on 127.0.0.1.
    #[must_use]
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Creates an empty database and returns the superuser's URL for it.
    #[must_use]
    pub fn create_database(&self, name: &str) -> String {
        self.psql(&format!("CREATE DATABASE \"{name}\""));
        self.url_of(name)
    }

    /// Runs SQL as the superuser in the database `postgres`, and returns the rows as text.
    #[allow(clippy::must_use_candidate, reason = "most statements return no rows")]
    pub fn psql(&self, sql: &str) -> String {
        let output = self.run("psql", &["-XAtq", "-c", sql, &self.url()]);
        check(&output);
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Writes a file that only the server can read into its data directory.
    pub fn write_file(&self, name: &str, contents: &str) {
        let path = self.data().join(name);
        fs::write(&path, contents).unwrap();
        give_to_server(&path);
    }

    /// Stops the server as a crash would (`-m immediate`), keeping its files.
    pub fn stop(&self) {
        check(&self.run("pg_ctl", &["stop", "-w", "-m", "immediate"]));
    }

    /// Where its Unix socket is.
    pub fn socket_directory(&self) -> String {
        self.home.path().display().to_string()
    }

    /// Starts a stopped server on the same port, and waits until it accepts connections.
    pub fn restart(&self) {
        assert!(self.try_start(), "PostgreSQL did not start again:\n{}", self.log());
    }

    fn try_start(&self) -> bool {
        let settings = format!("-h 127.0.0.1 -p {} -k {}", self.port, self.socket_directory());
        self.run("pg_ctl", &["start", "-w", "-l", "log", "-o", &settings]).status.success()
    }

    fn url_of(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }

    fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap_or_default()
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Output {
        self.command(&self.programs.join(program)).args(arguments).output().unwrap()
    }

    fn command(&self, program: &Path) -> Command {
        // PostgreSQL refuses to run as root.
        let mut command = Command::new(if is_root() { Path::new("runuser") } else { program });
        if is_root() {
            command.args(["-u", "postgres", "--"]).arg(program);
        }
        command.env("PGDATA", self.data()).current_dir(self.home.path());
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Fails harmlessly when the test left the server stopped.
        self.run("pg_ctl", &["stop", "-w", "-m", "immediate"]);
    }
}

/// Below the ephemeral range, so that no client takes the port during a restart.
#[must_use]
pub fn any_port() -> u16 {
    fastrand::u16(15_000..32_000)
}

/// Looks on the `PATH`, and where Debian keeps servers.
#[must_use]
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = std::env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    directories.map(|directory| directory.join(name)).find(|program| program.exists())
}

/// Says on stderr that the calling test is skipped for want of `what`, or panics if `CI` is set.
#[must_use]
pub fn skip<T>(what: &str) -> Option<T> {
    assert!(std::env::var_os("CI").is_none(), "{what} is not installed");
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // Not `eprintln!`, which the test harness would capture and hide.
    let _ = writeln!(std::io::stderr(), "skipped {test}: {what} is not installed");
    None
}

fn find_programs() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    std::env::split_paths(&path)
        .chain(debian.map(|version| version.path().join("bin")))
        .find_map(|directory| directory.join("initdb").canonicalize().ok())
        .and_then(|initdb| Some(initdb.parent()?.to_owned()))
}

fn is_root() -> bool {
    Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout == b"0\n")
}

fn give_to_server(path: &Path) {
    check(&Command::new("chmod").arg("go-rwx").arg(path).output().unwrap());
    if is_root() {
        check(&Command::new("chown").arg("postgres").arg(path).output().unwrap());
    }
}

fn check(output: &Output) {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn committed_rows_survive_a_crash_and_the_files_go_on_drop() {
    let Some(server) = Server::start() else { return };
    server.psql("CREATE TABLE kept AS SELECT 7");
    server.stop();
    server.restart();
    assert_eq!(server.psql("TABLE kept"), "7");
    let (home, port) = (server.home.path().to_owned(), server.port());
    drop(server);
    assert!(!home.exists());
    assert!(std::net::TcpStream::connect(("127.0.0.1", port)).is_err());
}
