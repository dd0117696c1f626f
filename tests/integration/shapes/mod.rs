//! Every way to write a function. Each fails twice, and must make three calls.

mod arguments;
mod attributes;
mod exits;
mod futures;
mod hooks;
mod hygiene;
mod receivers;
mod returns;
