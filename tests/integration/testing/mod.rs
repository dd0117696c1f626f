//! The feature `test-util`.

mod explore;
mod faults;
mod guards;
mod record;
mod twins;
