use retry_core::retry;
use std::fs::File;
use std::io::{self, Read};

#[retry]
fn half_used(mut reader: impl Read) -> io::Result<usize> { reader.read(&mut [0]) } //~

#[retry]
fn by_ref(ref mut list: Vec<u8>) -> Option<u8> { list.pop() } //~

#[retry]
fn consumed(file: File) -> bool { //~
    drop(file);
    false
}

#[retry(keep = [text])]
fn kept_but_consumed(text: String) -> bool { //~
    drop(text);
    false
}

#[retry(keep = [ofset])] //~
fn misspelt(offset: u64) -> bool { offset > 0 }

#[retry(attempt = count)] //~
fn hidden(count: u32) -> bool { count > 0 }

struct Connection(File);

impl Connection {
    #[retry]
    fn finish(mut self) -> io::Result<usize> { self.0.read(&mut [0]) } //~

    #[retry]
    fn close(self) -> bool { //~
        drop(self);
        false
    }
}

fn main() {}
