use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

/// Passes TCP connections on to a port on loopback, until it is told to go silent. A silent connection
/// stays open and delivers nothing, as behind a firewall that has forgotten it.
#[derive(Debug)]
pub struct Relay {
    port: u16,
    state: Arc<State>,
}

#[derive(Debug, Default)]
struct State {
    accepted: AtomicUsize,
    /// The connections with lower numbers are silent.
    silent_below: AtomicUsize,
    is_dropped: AtomicBool,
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
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let state = state.clone();
                    thread::spawn(move || pass_on(from, to, number, &state));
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
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, number: usize, state: &State) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if number >= state.silent_below.load(SeqCst) && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    if number >= state.silent_below.load(SeqCst) {
        let _ = to.shutdown(Shutdown::Both);
    }
}
