//! One failure in each sort of error type, and one number in each sort of value.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use retry_core::{Aborted, Classify};

/// It is in the text of errors and labels, and may be shown only under `redact = false`.
pub const SECRET: &str = "hunter2";

#[derive(Clone, Debug, PartialEq, thiserror::Error, Classify)]
pub enum Fault {
    #[error("https://bank.test/?key={SECRET} is down")]
    Unavailable,
    #[error("slow")]
    Timeout,
    #[error("slow down for {0:?}")]
    Throttled(#[classify(retry_after)] Duration),
    #[error("wrong password={SECRET}")]
    Fatal,
    #[error(transparent)]
    Aborted(#[from] Aborted),
}

pub type Derived = Fault;
pub type Boxed = Box<dyn Error + Send + Sync>;
pub type Anyhow = anyhow::Error;

/// It has no classes, and no cause that has any.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Plain(Fault);

impl From<Aborted> for Plain {
    fn from(aborted: Aborted) -> Self {
        Self(aborted.into())
    }
}

pub trait HoldsFault: Display {
    fn new(fault: Fault) -> Self;

    fn fault(&self) -> Fault;
}

impl HoldsFault for Derived {
    fn new(fault: Fault) -> Self {
        fault
    }

    fn fault(&self) -> Fault {
        self.clone()
    }
}

impl HoldsFault for Plain {
    fn new(fault: Fault) -> Self {
        Self(fault)
    }

    fn fault(&self) -> Fault {
        self.0.clone()
    }
}

impl HoldsFault for Boxed {
    fn new(fault: Fault) -> Self {
        fault.into()
    }

    fn fault(&self) -> Fault {
        downcast(&**self)
    }
}

impl HoldsFault for Anyhow {
    fn new(fault: Fault) -> Self {
        Self::new(fault).context("while paying")
    }

    fn fault(&self) -> Fault {
        downcast(self.root_cause())
    }
}

impl HoldsFault for reqwest_middleware::Error {
    fn new(fault: Fault) -> Self {
        Self::Middleware(HoldsFault::new(fault))
    }

    fn fault(&self) -> Fault {
        let Self::Middleware(error) = self else { panic!("{self}") };
        error.fault()
    }
}

fn downcast(error: &(dyn Error + 'static)) -> Fault {
    let aborted = || Fault::Aborted(*error.downcast_ref().unwrap());
    error.downcast_ref().cloned().unwrap_or_else(aborted)
}

pub trait HoldsNumber {
    fn number(&self) -> u8;
}

impl HoldsNumber for u8 {
    fn number(&self) -> u8 {
        *self
    }
}

impl HoldsNumber for reqwest::Response {
    fn number(&self) -> u8 {
        (self.status().as_u16() - 200).try_into().unwrap()
    }
}

/// A result in the form that is compared.
pub type Shown = Result<u8, String>;

pub fn show(result: Result<impl HoldsNumber, impl Display>) -> Shown {
    result.map(|value| value.number()).map_err(|error| format!("{error:#}"))
}
