use retry_core::retry;
use std::io;

#[retry]
fn returns_nothing() {} //~

#[retry]
fn returns_never() -> ! { loop {} } //~

#[retry]
fn returns_a_number() -> u32 { 1 } //~

#[retry]
const fn constant() -> bool { true } //~

#[retry]
#[track_caller] //~
fn tracks_its_caller() -> bool { true }

#[retry]
fn forwards_a_future() -> impl Future<Output = bool> { std::future::ready(true) } //~

#[retry]
fn returns_early(cached: bool) -> std::pin::Pin<Box<dyn Future<Output = bool>>> {
    if cached {
        return Box::pin(async { false }); //~
    }
    Box::pin(async { true })
}

#[retry]
fn lends(list: &mut [u8]) -> Option<&mut u8> { list.first_mut() } //~

trait Store {
    #[retry]
    fn load(&self) -> io::Result<()>; //~
}

#[retry]
struct NotAFunction; //~

#[retry] //~
impl Store for NotAFunction {
    fn load(&self) -> io::Result<()> { Ok(()) }
}

#[retry(attempt = attempt, trys = 3)] //~
fn uses_its_attempt() -> bool { attempt.is_last() }

fn main() {
    returns_nothing();
    let _ = (constant(), NotAFunction.load());
}
