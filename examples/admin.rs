//! An axum application that mounts the dashboard at `/admin/jobs`, behind its own login, until Ctrl-C.
//!
//! `cargo run -F full --example admin`

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum_extra::headers::authorization::Basic;
use axum_extra::headers::{Authorization, HeaderMapExt};
use retry_queue::{Dashboard, DashboardUser, Queue, Worker, job};
use tokio::net::TcpListener;

#[job(tries = 1)]
async fn ship(order: u64) -> Result<(), String> {
    Err(format!("order {order} has no address"))
}

#[derive(Clone)]
struct Account {
    name: String,
    is_admin: bool,
}

/// Stands for your sessions or your single sign-on.
async fn log_in(mut request: Request, next: Next) -> Response {
    let login = request.headers().typed_get::<Authorization<Basic>>();
    let account = match login.as_ref().map(|login| (login.username(), login.password())) {
        Some((name @ ("admin" | "support"), "example")) => {
            Account { name: name.into(), is_admin: name == "admin" }
        }
        _ => {
            return (
                StatusCode::UNAUTHORIZED,
                [(header::WWW_AUTHENTICATE, "Basic realm=\"shop\"")],
            )
                .into_response();
        }
    };
    request.extensions_mut().insert(account);
    next.run(request).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let queue = Queue::temporary().await?;
    queue.push_all((1..=3).map(ShipJob::new)).await?;

    let dashboard = Dashboard::new(&queue, |request| {
        let Account { name, is_admin } = request.extensions.get()?;
        Some(if *is_admin { DashboardUser::operator(name) } else { DashboardUser::reader(name) })
    });
    let admin =
        Router::new().nest("/jobs", dashboard.into_router()).layer(middleware::from_fn(log_in));
    let app = Router::new().route("/", get(async || "The shop")).nest("/admin", admin);

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("Log in as `admin`, or to read only as `support`, with the password `example`:");
    println!("http://{}/admin/jobs", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(Worker::new(&queue).register::<ShipJob>().run_until(tokio::signal::ctrl_c()).await?)
}
