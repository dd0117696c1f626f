use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Passes TCP connections on to a port on loopback, until it is told to go silent. A silent connection
/// stays open and delivers nothing, as behind a firewall that has forgotten it.
#[derive(Debug)]
pub struct Relay {
    port: u16,
    state: Arc<State>,
}

/// What a [`Relay`] can do to one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The client's connection closes, and the server gets the request only after this long.
    LateRequest(Duration),
    /// The server gets the request, and the client's connection closes before the answer.
    LostAnswer,
    /// As `LostAnswer`, and then every new connection is closed too.
    LostServer,
    /// The answer is never read, as by a process that has been stopped.
    UnreadAnswer,
}

#[derive(Debug, Default)]
struct State {
    accepted: AtomicUsize,
    /// The connections with lower numbers are silent.
    silent_below: AtomicUsize,
    is_dropped: AtomicBool,
    is_refusing: AtomicBool,
    planned: Mutex<Option<(&'static str, Mishap)>>,
    latency: Mutex<Duration>,
}

struct Connection {
    number: usize,
    client: TcpStream,
    server: TcpStream,
    mishap: Mutex<Option<Mishap>>,
    state: Arc<State>,
}

impl Relay {
    /// Starts to relay to this port.
    #[must_use]
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if state.is_dropped.load(SeqCst) {
                    return;
                }
                let number = state.accepted.fetch_add(1, SeqCst);
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let _ = (client.set_nodelay(true), server.set_nodelay(true));
                if !state.is_refusing.load(SeqCst) {
                    let (mishap, state) = (Mutex::default(), state.clone());
                    let connection = Arc::new(Connection { number, client, server, mishap, state });
                    let other = connection.clone();
                    thread::spawn(move || connection.pass_requests());
                    thread::spawn(move || other.pass_answers());
                }
            }
        });
        relay
    }

    /// The port on 127.0.0.1 to connect to.
    #[must_use]
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Silences the connections that are open, for good, and lets new ones through.
    pub fn silence_open_connections(&self) {
        self.state.silent_below.store(self.state.accepted.load(SeqCst), SeqCst);
    }

    /// Silences new connections too, until [`Self::silence_open_connections`].
    pub fn silence_all(&self) {
        self.state.silent_below.store(usize::MAX, SeqCst);
    }

    /// Has this happen to the next request that holds `text`.
    pub fn plan(&self, text: &'static str, mishap: Mishap) {
        *self.state.planned.lock().unwrap() = Some((text, mishap));
    }

    /// Whether what was planned has happened.
    #[must_use]
    pub fn has_struck(&self) -> bool {
        self.state.planned.lock().unwrap().is_none()
    }

    /// Delays each answer by this long.
    pub fn set_latency(&self, latency: Duration) {
        *self.state.latency.lock().unwrap() = latency;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Connection {
    fn is_silent(&self) -> bool {
        self.number < self.state.silent_below.load(SeqCst)
    }

    fn mishap(&self) -> Option<Mishap> {
        *self.mishap.lock().unwrap()
    }

    fn pass_requests(&self) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = (&self.client).read(&mut buffer) {
            let request = &buffer[..length];
            let is_meant =
                |(text, _): &mut (&str, _)| String::from_utf8_lossy(request).contains(*text);
            if let Some((_, mishap)) = self.state.planned.lock().unwrap().take_if(is_meant) {
                *self.mishap.lock().unwrap() = Some(mishap);
                self.state.is_refusing.store(mishap == Mishap::LostServer, SeqCst);
            }
            if let Some(Mishap::LateRequest(delay)) = self.mishap() {
                let _ = self.client.shutdown(Shutdown::Both);
                thread::sleep(delay);
            }
            if !self.is_silent() && (&self.server).write_all(request).is_err() {
                break;
            }
        }
        if !self.is_silent() && self.mishap().is_none() {
            let _ = self.server.shutdown(Shutdown::Both);
        }
    }

    fn pass_answers(&self) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = (&self.server).read(&mut buffer) {
            while self.mishap() == Some(Mishap::UnreadAnswer) && !self.state.is_dropped.load(SeqCst)
            {
                thread::sleep(Duration::from_millis(20));
            }
            let latency = *self.state.latency.lock().unwrap();
            thread::sleep(latency);
            if self.mishap().is_some()
                || !self.is_silent() && (&self.client).write_all(&buffer[..length]).is_err()
            {
                break;
            }
        }
        if !self.is_silent() {
            let _ = self.client.shutdown(Shutdown::Both);
        }
    }
}
