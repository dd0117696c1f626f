//! The start of the generated crate: values that show what was done to them.

#![allow(dead_code, unused_imports, unused_macros, non_upper_case_globals)]

use std::cell::Cell;
use std::fmt::Debug;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use retry_core::{Breaker, Budget, Decision, retry};

trait Subject: Debug {
    fn read(&self) -> u32;

    fn change(&mut self) -> u32 {
        self.read()
    }
}

macro_rules! subjects {
    ($($(#[$attribute:meta])* $name:ident($marker:ty);)*) => {$(
        #[derive(Debug, Default)]
        $(#[$attribute])*
        struct $name(u32, $marker);

        impl Subject for $name {
            fn read(&self) -> u32 {
                self.0
            }

            fn change(&mut self) -> u32 {
                self.0 += 1;
                self.0
            }
        }
    )*};
}

subjects! {
    #[derive(Clone, Copy)] Number(());
    #[derive(Clone)] Owned(String);
    NotClone(String);
    #[derive(Clone)] NotSync(Cell<u8>);
    NotCloneOrSync(Cell<u8>);
}

macro_rules! pointers {
    ($($pointer:ty, $this:ident => $read:expr, $change:expr;)*) => {$(
        impl<T: Subject + Unpin + ?Sized> Subject for $pointer {
            fn read(&self) -> u32 {
                let $this = self;
                T::read($read)
            }

            fn change(&mut self) -> u32 {
                let $this = self;
                $change
            }
        }
    )*};
}

pointers! {
    &T, this => this, T::read(this);
    Arc<T>, this => this, T::read(this);
    &mut T, this => this, T::change(this);
    Box<T>, this => this, T::change(this);
    Pin<&mut T>, this => this, T::change(this);
    Option<&mut T>, this => this.as_ref().unwrap(), T::change(this.as_mut().unwrap());
}

type Dynamic = dyn Subject + Send + Unpin;

#[derive(Clone)]
struct Json<T>(T);

macro_rules! bind {
    ($name:ident) => { $name };
}

macro_rules! bind_mut {
    ($name:ident) => { mut $name };
}

fn pass_on(mut subject: impl Subject) -> u32 {
    subject.change()
}

static BUDGET: Budget = Budget::new(1_000_000, 1.0);
static BREAKER: Breaker = Breaker::new().min_calls(u32::MAX);

/// Fails twice, then succeeds, and remembers what each call saw.
#[derive(Debug, Default)]
struct Log(Mutex<Vec<(u32, u32)>>);

impl Log {
    fn call(&self, seen: (u32, u32)) -> io::Result<()> {
        let mut log = self.0.lock().unwrap();
        log.push(seen);
        if log.len() == 3 { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
    }
}

fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    futures::executor::block_on(future)
}

/// Suspends once, so that whatever the body holds is part of its future.
async fn suspend() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { ().into() } else { std::task::Poll::Pending }
    })
    .await;
}
