use std::error::Error;
use std::io::{self, ErrorKind, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use retry_core::{Aborted, Class, Classes, Classify};

use super::retries;
use crate::support::{Fault, ms, timed_out};

#[derive(Debug, thiserror::Error)]
#[error("wrapped")]
struct Wrapper<E: Error + 'static>(#[source] E);

#[test]
fn io_kinds_have_their_classes() {
    let expected = [
        (ErrorKind::TimedOut, Class::Timeout),
        (ErrorKind::WouldBlock, Class::Timeout),
        (ErrorKind::ConnectionRefused, Class::Connect),
        (ErrorKind::HostUnreachable, Class::Transient),
        (ErrorKind::NetworkUnreachable, Class::Transient),
        (ErrorKind::ConnectionReset, Class::Disconnected),
        (ErrorKind::ConnectionAborted, Class::Disconnected),
        (ErrorKind::BrokenPipe, Class::Disconnected),
        (ErrorKind::UnexpectedEof, Class::Disconnected),
        (ErrorKind::Interrupted, Class::Transient),
    ];
    for (kind, class) in expected {
        assert_eq!(io::Error::from(kind).classes(), class | Class::Io | Class::Transient, "{kind}");
    }
    assert_eq!(
        io::Error::from(ErrorKind::NotFound).classes().iter().collect::<Vec<_>>(),
        [Class::Io]
    );
}

#[test]
fn real_socket_errors_are_classified() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_read_timeout(Some(ms(5))).unwrap();
    assert!(client.read(&mut [0]).unwrap_err().classes().contains(Class::Timeout));

    client.set_read_timeout(None).unwrap();
    drop(listener.accept());
    assert!(client.read_exact(&mut [0]).unwrap_err().classes().contains(Class::Disconnected));

    // The client's own port is taken, but nothing listens on it.
    let refused = TcpStream::connect(client.local_addr().unwrap()).unwrap_err();
    assert!(refused.classes().contains(Class::Connect));
}

#[tokio::test(start_paused = true)]
async fn tokios_elapsed_is_a_timeout_and_no_io_error() {
    let elapsed = tokio::time::timeout(ms(1), std::future::pending::<()>()).await.unwrap_err();
    assert_eq!(Classes::of(&Wrapper(elapsed)), Class::Timeout.into());
}

#[test]
fn on_except_and_when_must_all_agree() {
    assert!(retries!(timed_out() => io::Error, on = [Connect, Timeout]));
    assert!(retries!(timed_out() => io::Error, on = [Connect | Timeout]));
    assert!(!retries!(timed_out() => io::Error, on = [Connect]));
    assert!(!retries!(timed_out() => io::Error, on = [Io], except = [Timeout]));
    assert!(retries!(timed_out() => io::Error, except = [Connect]));
    assert!(!retries!(timed_out() => io::Error, on = [Io], when = |_| false));
    assert!(!retries!(timed_out() => io::Error, on = [Connect], when = |_| true));
    assert!(retries!(String::new() => String, when = str::is_empty));
}

#[test]
fn an_io_errors_payload_counts() {
    assert!(retries!(io::Error::other(timed_out()) => io::Error, on = [Timeout]));
    assert!(
        retries!(io::Error::other(Wrapper(Fault::Unavailable)) => io::Error, on = [Unavailable])
    );
    assert!(!retries!(io::Error::other("timed out") => io::Error, on = [Timeout]));
}

#[test]
fn opaque_errors_have_their_causes_walked() {
    assert!(
        retries!(anyhow::Error::new(Wrapper(timed_out())).context("a").context("b") => anyhow::Error, on = [Timeout])
    );
    assert!(retries!(eyre::Report::new(timed_out()).wrap_err("a") => eyre::Report, on = [Timeout]));
    assert!(retries!(timed_out().into() => Box<dyn Error>, on = [Timeout]));
    assert!(retries!(Box::new(timed_out()) => Box<dyn Error + Send>, on = [Timeout]));
    assert!(retries!(Wrapper(timed_out()).into() => Box<dyn Error + Send + Sync>, on = [Io]));
    assert!(retries!(Arc::new(timed_out()) => Arc<dyn Error + Send + Sync>, on = [Io]));
    assert!(!retries!(anyhow::anyhow!("timed out") => anyhow::Error, on = [Transient, Io]));
}

#[test]
fn boxes_and_arcs_hide_nothing() {
    assert!(retries!(Box::new(timed_out()) => Box<io::Error>, on = [Timeout]));
    assert!(retries!(Arc::new(Fault::Unavailable) => Arc<Fault>, on = [Unavailable]));
    assert!(retries!(Wrapper(Box::new(timed_out())).into() => anyhow::Error, on = [Timeout]));
    assert!(
        retries!(Wrapper(Arc::new(Fault::Unavailable)).into() => anyhow::Error, on = [Unavailable])
    );
    let shared: Arc<dyn Error + Send + Sync> = Arc::new(timed_out());
    assert!(Classes::of(&Wrapper(shared)).contains(Class::Timeout));
}

#[test]
fn a_chain_that_loops_ends() {
    #[derive(Debug, Classify)]
    struct Ouroboros(&'static (dyn Error + Sync));
    #[derive(Debug)]
    struct Tail;
    static HEAD: Ouroboros = Ouroboros(&Tail);
    macro_rules! error {
        ($type:ty, $source:expr) => {
            impl std::fmt::Display for $type {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.write_str("again")
                }
            }
            impl Error for $type {
                fn source(&self) -> Option<&(dyn Error + 'static)> {
                    Some($source)
                }
            }
        };
    }
    error!(Ouroboros, &Tail);
    error!(Tail, &HEAD);
    assert!(Classes::of(&Tail).is_empty());
    assert!(!retries!(Box::new(Tail) => Box<dyn Error>, on = [ErrorKind::TimedOut]));
}

#[test]
fn a_cancelled_error_is_never_retried_wherever_it_can_be_seen() {
    assert!(!retries!(Aborted::Cancelled.into() => Fault));
    assert!(!retries!(Aborted::Cancelled.into() => io::Error, on = [Io]));
    assert!(!retries!(Aborted::Cancelled.into() => anyhow::Error, when = |_| true));
    assert!(!retries!(Wrapper(Aborted::Cancelled) => Wrapper<Aborted>));
    assert!(retries!(Wrapper(Aborted::TimedOut) => Wrapper<Aborted>));
}

#[test]
fn a_hand_written_implementation_is_found_once_registered() {
    #[derive(Debug, thiserror::Error)]
    #[error("status")]
    struct Status<const REGISTERED: bool>;
    impl<const REGISTERED: bool> Classify for Status<REGISTERED> {
        fn classes(&self) -> Classes {
            Class::Throttled.into()
        }
    }
    retry_core::register!(Status<true>);
    assert!(retries!(Status => Status<false>, on = [Transient]));
    assert!(retries!(Status::<true>.into() => anyhow::Error, on = [Throttled]));
    assert!(!retries!(Status::<false>.into() => anyhow::Error, on = [Throttled]));
}
