use retry_core::{Class, Classify, Profile, Throttle, retry};
use std::io;

static SHARED: Profile = Profile::new();
const COPIED: Profile = Profile::new();
const PACE: Throttle = Throttle::new();

#[retry(profile = COPIED)] //~
fn const_profile() -> io::Result<()> { Ok(()) }

#[retry(throttle = &PACE)] //~
fn const_throttle() -> io::Result<()> { Ok(()) }

#[retry(profile = Profile::new())] //~
fn new_profile() -> io::Result<()> { Ok(()) }

#[retry(profile = "payments")] //~
fn named_profile() -> io::Result<()> { Ok(()) }

#[retry(profile = policy)] //~
fn not_a_profile(policy: retry_core::Policy) -> io::Result<()> { Ok(()) }

#[retry(profile = SHARED)] //~
fn no_result() -> Option<u8> { None }

#[retry(profile = SHARED, aborted = |aborted| aborted.to_string())] //~
fn no_classes() -> Result<(), String> { Ok(()) }

#[derive(Classify)]
struct Unabortable;

#[retry(profile = SHARED)] //~
fn no_from_aborted() -> Result<(), Unabortable> { Ok(()) }

#[retry(classify = |_| true)] //~
fn not_a_classification() -> io::Result<()> { Ok(()) }

#[retry(classify = async |_| Class::Io)] //~
async fn async_classify() -> io::Result<()> { Ok(()) }

#[retry(classify = |_| Class::Io)] //~
fn no_error_to_classify() -> bool { true }

#[retry(classify_ok = |_| Class::Io, on = [io::ErrorKind::Other])] //~
fn values_meet_no_pattern() -> io::Result<()> { Ok(()) }

#[retry(timeout = "1s", aborted = |a, _, _| a.into())] //~
async fn three_parameters() -> io::Result<()> { Ok(()) }

#[retry(log = verbose)] //~
fn unknown_level() -> bool { true }

#[retry(name = payments)] //~
fn unquoted_name() -> bool { true }

#[retry(backoff = "exp(1s, min = 1m, max = 10s)")] //~
fn min_above_max() -> bool { true }

#[derive(Classify)]
enum Misplaced {
    #[classify(with = f)] //~
    Inner(u8),
}

fn main() {}
