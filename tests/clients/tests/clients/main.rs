//! The classes and hints of errors that real clients got from real servers, a module to a client.

// The download example, which `download` includes, uses these under the facade's name.
extern crate futures_util as futures;

mod download;
mod http;
mod http_connections;
mod http_rules;
mod hyper;
mod mysql;
mod pools;
mod redis;
mod reqwest;
mod rusqlite;
mod servers;
mod sqlx;
mod support;
mod tokio_postgres;
mod tonic;
mod tower;
mod ureq;
