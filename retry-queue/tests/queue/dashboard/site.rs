//! A dashboard on loopback, and requests to it.

use axum::Router;
use axum::http::request::Parts;
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, redirect};
use retry_queue::{Dashboard, DashboardUser, Queue};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::operator::monitor::fill;
use crate::support::{Log, Place, assert_has};

pub struct Site {
    /// With no slash at its end.
    pub url: String,
    pub queue: Queue,
}

/// Ada may change, unless the header `X-User` names someone else.
fn find_user(request: &Parts) -> Option<DashboardUser> {
    match request.headers.get("x-user").map(|name| name.to_str().unwrap()) {
        None => Some(DashboardUser::operator("ada")),
        Some("reader") => Some(DashboardUser::reader("bob")),
        Some(_) => None,
    }
}

pub async fn listen(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

impl Site {
    /// It is mounted below a path with a variable, which the routes must not take for their own.
    pub async fn of(queue: Queue) -> Self {
        let routes = Dashboard::new(&queue, find_user).into_router();
        let url = listen(Router::new().nest("/{tenant}/queue", routes)).await + "/acme/queue";
        Self { url, queue }
    }

    /// Jobs 1 and 3 are dead, 2 has succeeded, 4 is retrying and 5 is queued.
    pub async fn filled(place: &Place) -> Self {
        let queue = place.open().await;
        fill(&queue, &Log::default()).await;
        Self::of(queue).await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Answer {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str) -> Answer {
        send(self.request(Method::POST, path)).await
    }

    pub async fn post_body(&self, path: &str, media_type: &str, body: &str) -> Answer {
        let request = self.request(Method::POST, path).header("content-type", media_type);
        send(request.body(body.to_owned())).await
    }

    /// Of all jobs, by id.
    pub async fn states(&self) -> String {
        let jobs = self.queue.list(retry_queue::Filter::all()).await.unwrap();
        jobs.iter().map(|job| job.state.as_str()).collect::<Vec<_>>().join(" ")
    }
}

pub const AS_FILLED: &str = "dead succeeded dead retrying queued";

pub fn client() -> Client {
    Client::builder().no_proxy().redirect(redirect::Policy::none()).build().unwrap()
}

pub async fn send(request: RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Answer { status, headers, body: response.text().await.unwrap() }
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn json(self) -> Value {
        assert_eq!(self.header("content-type"), "application/json", "{}", self.body);
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    pub fn ids(self) -> Vec<i64> {
        self.json().as_array().unwrap().iter().map(|job| job["id"].as_i64().unwrap()).collect()
    }

    #[track_caller]
    pub fn is_problem(&self, status: u16, detail: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(self.header("content-type"), "application/problem+json");
        let problem: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!(problem["status"], status);
        assert_has(problem["detail"].as_str().unwrap(), detail);
    }

    #[track_caller]
    pub fn is_page(&self, status: u16, text: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        assert_has(self.header("content-type"), "text/html");
        assert_has(&self.body, text);
    }
}
