use retry_core::retry;
use std::io;

#[retry(hedge = "1s")] //~
fn blocking() -> bool { true }

#[retry(hedge = "1s", tries = 1)] //~
async fn one_try() -> bool { true }

#[retry(hedge = "1s")]
async fn exclusive(list: &mut Vec<u8>) -> bool { list.is_empty() } //~

#[retry(hedge = "1s")]
async fn not_clone(file: std::fs::File) -> bool { file.metadata().is_ok() } //~

#[retry(hedge = "1s", keep = [text])] //~
async fn kept(text: String) -> bool { text.is_empty() }

#[retry(hedge = "1s", when = async |_| true)] //~
async fn async_when() -> io::Result<()> { Ok(()) }

#[retry(hedge = "1s", decide = async |_, _| retry_core::Decision::Retry)] //~
async fn async_decide() -> io::Result<()> { Ok(()) }

#[derive(Clone)]
struct Client(bool);

impl Client {
    #[retry(hedge = "1s")]
    async fn owned(self) -> bool { self.0 } //~
}

fn main() {}
