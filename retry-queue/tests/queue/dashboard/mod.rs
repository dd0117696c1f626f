//! The dashboard and its API, over HTTP and in a browser.

mod api;
#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod chromium;
mod guards;
mod hostile;
#[cfg(unix)]
mod incident;
mod pages;
mod serve;
pub mod site;
