use retry_core::retry;
use std::io;

#[retry(on = [])] //~
fn empty() -> io::Result<()> { Ok(()) }

#[retry(on = Timeout)] //~
fn no_brackets() -> io::Result<()> { Ok(()) }

#[retry(on = [Timeuot])] //~
fn misspelt_class() -> io::Result<()> { Ok(()) }

#[retry(on = [TimedOut])] //~
fn other_word() -> io::Result<()> { Ok(()) }

#[retry(on = [Busy])] //~
fn own_variant() -> io::Result<()> { Ok(()) }

#[retry(on = [retry_core::Class::Timeout])] //~
fn qualified_class() -> io::Result<()> { Ok(()) }

#[retry(on = [Timeout if true])] //~
fn guarded_class() -> io::Result<()> { Ok(()) }

#[retry(on = [Timeout, Cancelled])] //~
fn cancelled() -> io::Result<()> { Ok(()) }

#[retry(on = [Io, Timeout], except = [Timeout])] //~
fn in_both() -> io::Result<()> { Ok(()) }

#[retry(on = [io::ErrorKind::Nope])] //~
fn no_such_variant() -> io::Result<()> { Ok(()) }

#[retry(on = [std::cmp::Ordering::Less])] //~
fn no_error() -> io::Result<()> { Ok(()) }

fn main() {
    // Callers still resolve.
    let _ = empty();
}
