//! `retryctl serve`.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use retry_queue::Dashboard;
use serde_json::json;
use tokio::net::TcpListener;

use crate::output::Output;
use crate::store::Store;
use crate::tokens::{self, Tokens};

pub async fn serve(
    store: &Store,
    listen: &str,
    read_only: bool,
    output: &mut Output,
) -> Result<()> {
    let listener = TcpListener::bind(listen.trim()).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {listen} (--listen names another address)"))?;
    let address = listener.local_addr()?;
    let tokens = Arc::new(Tokens::from_environment(read_only, address.port())?);
    let queue = store.change(read_only).await?;

    let local = SocketAddr::new(Ipv4Addr::LOCALHOST.into(), address.port());
    let query = tokens.random().map(|token| format!("?token={token}")).unwrap_or_default();
    let url =
        format!("http://{}/{query}", if address.ip().is_unspecified() { local } else { address });
    output.print(&json!({ "url": url }), || url.clone())?;
    output.flush()?;
    if query.is_empty() {
        output.note("In a browser, add `?token=` and the value of RETRYCTL_TOKEN.")?;
    }
    if !address.ip().is_loopback() {
        output.note("This is plain HTTP, in which the token can be read. Put a proxy with TLS in front of it.")?;
    }

    let known = tokens.clone();
    let app = Dashboard::new(&queue, move |request| known.find_user(&request.headers))
        .into_router()
        .fallback(async || (StatusCode::NOT_FOUND, "There is no such page.\n"))
        .layer(from_fn_with_state(tokens, tokens::trade_for_cookie));
    Ok(axum::serve(listener, app).await?)
}
