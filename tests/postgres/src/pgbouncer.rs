use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::{Server, any_port, find_program, give_to_server, is_root, skip};

/// PgBouncer in transaction mode, on loopback, before every database of a server.
#[derive(Debug)]
pub struct PgBouncer {
    process: Child,
    port: u16,
    _home: TempDir,
}

impl PgBouncer {
    /// `settings` are further lines of its `[pgbouncer]` section. Without the program, this does as
    /// [`Server::start`] does.
    #[must_use]
    pub fn start(server: &Server, settings: &str) -> Option<Self> {
        let program = find_program("pgbouncer").or_else(|| skip("PgBouncer"))?;
        let home = tempfile::Builder::new().prefix("test-pgbouncer").tempdir().unwrap();
        give_to_server(home.path());
        for _ in 0..10 {
            let port = any_port();
            let configuration = format!(
                "[databases]\n* = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\n\
                 listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
                 auth_type = any\npool_mode = transaction\n{settings}\n",
                server.port()
            );
            let file = home.path().join("pgbouncer.ini");
            fs::write(&file, configuration).unwrap();
            let mut command = Command::new(&program);
            command.args(is_root().then_some("--user=postgres")).arg(file).stderr(Stdio::null());
            let mut process = command.spawn().unwrap();
            while process.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(50));
                if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                    return Some(Self { process, port, _home: home });
                }
            }
        }
        panic!("PgBouncer did not start");
    }

    /// The superuser's URL for this database.
    #[must_use]
    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
