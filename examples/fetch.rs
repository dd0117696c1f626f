//! A server that stalls, then hangs up, then answers, and a blocking and an async client that
//! both get the answer on their third call.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use retry_core::{Classify, retry};
use tokio::io::AsyncReadExt;

const READ_TIMEOUT: Duration = Duration::from_millis(300);
const ANSWER: [u8; 5] = *b"hello";

#[derive(Debug, thiserror::Error, Classify)]
enum FetchError {
    #[error("no answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[retry(tries = 3, backoff = "exp(1s)", on = [Timeout, Io])]
fn fetch_blocking(addr: SocketAddr, start: Instant) -> io::Result<[u8; 5]> {
    println!("  {:.1} s: connecting", start.elapsed().as_secs_f32());
    let mut stream = TcpStream::connect(addr)?;
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    let mut answer = [0; 5];
    stream.read_exact(&mut answer).inspect_err(|error| println!("    failed: {error}"))?;
    Ok(answer)
}

#[retry(tries = 3, backoff = "exp(1s)", on = [Timeout, Io])]
async fn fetch(addr: SocketAddr, start: Instant) -> Result<[u8; 5], FetchError> {
    println!("  {:.1} s: connecting", start.elapsed().as_secs_f32());
    let mut stream = tokio::net::TcpStream::connect(addr).await?;
    let mut answer = [0; 5];
    tokio::time::timeout(READ_TIMEOUT, stream.read_exact(&mut answer))
        .await
        .inspect_err(|error| println!("    failed: {error}"))?
        .inspect_err(|error| println!("    failed: {error}"))?;
    Ok(answer)
}

fn flaky_server() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let addr = listener.local_addr()?;
    thread::spawn(move || -> io::Result<()> {
        let _stalled = listener.accept()?;
        drop(listener.accept()?);
        listener.accept()?.0.write_all(&ANSWER)
    });
    Ok(addr)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    println!("blocking:");
    let addr = flaky_server()?;
    let answer =
        tokio::task::spawn_blocking(move || fetch_blocking(addr, Instant::now())).await??;
    println!("    answer: {}", answer.escape_ascii());

    println!("async:");
    let answer = fetch(flaky_server()?, Instant::now()).await?;
    println!("    answer: {}", answer.escape_ascii());
    Ok(())
}
