use retry_core::{Class, Policy, Profile, retry};
use std::io;

static PROFILE: Profile = Profile::new();
fn call() -> io::Result<()> { Ok(()) }

#[retry(catch_panics = true)] //~
fn with_value() {}

#[retry(catch_panics, on = [Timeout])] //~
fn with_on() -> io::Result<()> { Ok(()) }

#[retry(catch_panics, when = |_| true)] //~
fn with_when() -> io::Result<()> { Ok(()) }

#[retry(catch_panics, profile = PROFILE)] //~
fn with_profile() -> io::Result<()> { Ok(()) }

#[retry(catch_panics, fallback = |_| ())] //~
fn with_no_error() {}

fn main() {
    let _ = Policy::new().retry(call).catch_panics().on([Class::Timeout]); //~
    let _ = Policy::new().retry(call).catch_panics().when(|_| true); //~
    let _ = PROFILE.retry(call).catch_panics(); //~
}
