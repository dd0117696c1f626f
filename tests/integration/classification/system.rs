//! The operating system's errors.

#![cfg(target_os = "linux")]

use std::io;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use retry_core::{Class, Classes, Classify};

#[test]
fn every_errno_has_the_class_of_its_meaning() {
    for code in 1..=libc::EHWPOISON {
        let class = match code {
            libc::ETIMEDOUT | libc::EAGAIN => Class::Timeout,
            libc::ECONNREFUSED => Class::Connect,
            libc::ECONNRESET
            | libc::ECONNABORTED
            | libc::EPIPE
            | libc::ENOTCONN
            | libc::ENETRESET => Class::Disconnected,
            libc::EBUSY | libc::ETXTBSY | libc::EDEADLK => Class::Contention,
            libc::EINTR
            | libc::EMFILE
            | libc::ENFILE
            | libc::ENOBUFS
            | libc::ENOMEM
            | libc::ENOLCK
            | libc::EHOSTUNREACH
            | libc::EHOSTDOWN
            | libc::ENETUNREACH
            | libc::ENETDOWN
            | libc::ENONET
            | libc::EADDRNOTAVAIL
            | libc::EADDRINUSE
            | libc::ESTALE => Class::Transient,
            _ => Class::Io,
        };
        let error = io::Error::from_raw_os_error(code);
        assert_eq!(error.classes(), class | Class::Io, "{error}");
    }
}

#[test]
fn on_connect_does_not_repeat_a_call_whose_host_became_unreachable() {
    #[retry_core::retry(backoff = "none", on = [Connect])]
    fn charge(calls: &mut u32) -> io::Result<()> {
        *calls += 1;
        Err(io::Error::from_raw_os_error(libc::EHOSTUNREACH))
    }

    let mut calls = 0;
    assert!(charge(&mut calls).is_err());
    assert_eq!(calls, 1);
}

#[tokio::test]
async fn a_name_that_does_not_resolve_is_connect() {
    // The empty label makes the resolver fail without asking a server.
    let address = "no..name:80";
    let errors = [
        TcpStream::connect(address).unwrap_err(),
        tokio::net::TcpStream::connect(address).await.unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.classes(), Class::Connect | Class::Io, "{error}");
    }
    assert_eq!(TcpStream::connect("no port").unwrap_err().classes(), Classes::from(Class::Io));
}

#[test]
fn a_port_that_is_taken_is_transient() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = TcpListener::bind(holder.local_addr().unwrap()).unwrap_err();
    assert_eq!(error.classes(), Class::Transient | Class::Io);
}

#[test]
fn running_out_of_file_handles_is_transient() {
    const NAME: &str = "classification::system::running_out_of_file_handles_is_transient";
    if std::env::var_os("FEW_HANDLES").is_some() {
        let opened: io::Result<Vec<_>> = (0..99).map(|_| std::fs::File::open("/")).collect();
        return assert_eq!(opened.unwrap_err().classes(), Class::Transient | Class::Io);
    }
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 32 && exec \"$0\" --exact \"$1\""]).env("FEW_HANDLES", "1");
    let output = limited.arg(std::env::current_exe().unwrap()).arg(NAME).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}
