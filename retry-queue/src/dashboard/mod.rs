//! The dashboard and the JSON API. `guard` admits a request, and `api` or `pages` answers it.

mod api;
mod assets;
mod changes;
mod counts;
mod guard;
mod metrics;
mod notice;
mod pages;
mod parameters;
mod problem;
mod selection;
#[cfg(feature = "cli")]
mod sessions;
#[cfg(feature = "cli")]
pub(crate) mod tokens;
mod user;

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;

use self::counts::Counts;
use self::notice::Submissions;
pub use self::user::DashboardUser;
use crate::Queue;

type FindUser = dyn Fn(&Parts) -> Option<DashboardUser> + Send + Sync;

/// Web pages and a JSON API for a [`Queue`], to mount at any path of an axum application.
///
/// ```
/// use axum::Router;
/// use retry_queue::{Dashboard, DashboardUser, Queue};
///
/// /// What your own middleware adds to the request of someone who is logged in.
/// #[derive(Clone)]
/// struct Account {
///     name: String,
///     is_admin: bool,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), retry_queue::Error> {
/// # let queue = Queue::temporary().await?;
/// let dashboard = Dashboard::new(&queue, |request| {
///     let Account { name, is_admin } = request.extensions.get()?;
///     Some(if *is_admin { DashboardUser::operator(name) } else { DashboardUser::reader(name) })
/// });
/// let app: Router = Router::new().nest("/admin/jobs", dashboard.into_router());
/// # Ok(()) }
/// ```
///
/// Below that path are the pages, the API under `api/`, and `metrics` for Prometheus. A change that comes
/// from another origin is refused, whoever is logged in.
pub struct Dashboard(App);

type App = Arc<Shared>;

struct Shared {
    queue: Queue,
    find_user: Box<FindUser>,
    counts: Counts,
    submissions: Submissions,
}

impl Dashboard {
    /// `find_user` says who sent a request. If it returns `None`, the answer is 401.
    ///
    /// It must not block. If your login has to wait for something, do that in a middleware, and leave the
    /// result in the request's extensions.
    pub fn new(
        queue: &Queue,
        find_user: impl Fn(&Parts) -> Option<DashboardUser> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Shared {
            queue: queue.clone(),
            find_user: Box::new(find_user),
            counts: Counts::new(queue),
            submissions: Submissions::new(),
        }))
    }

    /// The routes, for `Router::nest` or to serve as they are.
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        pages::routes()
            .merge(api::routes())
            .merge(metrics::routes())
            .method_not_allowed_fallback(problem::wrong_method)
            .route_layer(from_fn_with_state(self.0.clone(), guard::guard))
            // The assets are outside the guard, because the page that asks for a login needs them
            // too.
            .merge(assets::routes())
            .with_state(self.0)
    }
}

impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dashboard").field("queue", &self.0.queue).finish_non_exhaustive()
    }
}
