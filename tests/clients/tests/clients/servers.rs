//! Loopback servers that fail in a chosen way.

use std::future::poll_fn;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::thread;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;

/// A port that refuses connections, and that no other test can take while this lives.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.0.local_addr().unwrap())
    }
}

/// What an HTTP/1 server does once it has read a request.
#[derive(Clone, Copy)]
pub enum Reply {
    /// Answers with this status line and headers, and the body `hello`.
    Head(&'static str),
    /// Closes without a word.
    Close,
    /// Says nothing until the client leaves.
    Stall,
    /// Sends half of the body and closes.
    CloseInBody,
    /// Sends half of the body and waits until the client leaves.
    StallInBody,
}

/// An HTTP/1 server that gives each connection the next reply, and repeats the last.
pub struct Http1 {
    pub address: SocketAddr,
    requests: Arc<AtomicUsize>,
}

impl Http1 {
    pub fn start(script: &[Reply]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let (script, requests) = (script.to_vec(), Arc::clone(&server.requests));
        thread::spawn(move || {
            for stream in listener.incoming() {
                let turn = requests.fetch_add(1, Ordering::SeqCst).min(script.len() - 1);
                // A client that has timed out may be gone before the reply.
                let _ = answer(&stream.unwrap(), script[turn]);
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

fn answer(mut stream: &TcpStream, reply: Reply) -> io::Result<()> {
    // Closing with unread bytes would send a reset.
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let text = match reply {
        Reply::Head(head) => {
            format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: 5\r\n\r\nhello")
        }
        Reply::CloseInBody | Reply::StallInBody => {
            "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhello".to_owned()
        }
        Reply::Close | Reply::Stall => String::new(),
    };
    stream.write_all(text.as_bytes())?;
    if matches!(reply, Reply::Stall | Reply::StallInBody) {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}

/// What an HTTP/2 server does once it has read a request.
#[derive(Clone, Copy)]
pub enum Fault {
    Reset(h2::Reason),
    /// Sends the response's head, then resets the stream.
    ResetInBody(h2::Reason),
    /// Shuts down in good order, saying that it accepted no request.
    GoAway,
    /// Closes its side of the socket without a word.
    Close,
    /// Sends the response's head, then closes.
    CloseInBody,
}

/// Starts an HTTP/2 server that meets every request with `fault`, and returns its URL.
pub async fn http2(fault: Fault) -> String {
    counting_http2(fault).await.0
}

/// Also returns its count of requests.
pub async fn counting_http2(fault: Fault) -> (String, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
    let count = Arc::clone(&requests);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve_http2(stream, fault, Arc::clone(&count)));
        }
    });
    (url, requests)
}

async fn serve_http2(mut stream: tokio::net::TcpStream, fault: Fault, requests: Arc<AtomicUsize>) {
    let mut connection = h2::server::handshake(&mut stream).await.unwrap();
    while let Some(Ok((_request, mut respond))) = connection.accept().await {
        requests.fetch_add(1, Ordering::SeqCst);
        let _body = if matches!(fault, Fault::ResetInBody(_) | Fault::CloseInBody) {
            let body = respond.send_response(http::Response::new(()), false).unwrap();
            // One poll writes the head, which a reset or a close would otherwise discard.
            let _ = poll_fn(|cx| Poll::Ready(connection.poll_closed(cx))).await;
            Some(body)
        } else {
            None
        };
        match fault {
            Fault::Reset(reason) | Fault::ResetInBody(reason) => respond.send_reset(reason),
            Fault::GoAway | Fault::Close | Fault::CloseInBody => break,
        }
    }
    drop(connection);
    if matches!(fault, Fault::GoAway) {
        // Written by hand, because h2 would name the request as one that it had accepted.
        let frame = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        stream.write_all(&frame).await.unwrap();
    }
    // Closing with unread bytes would send a reset, which could overtake the last frame.
    let _ = stream.shutdown().await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}
