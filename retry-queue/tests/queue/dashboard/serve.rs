//! `retryctl serve` and its tokens.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use reqwest::Method;

use super::site::{Answer, client, send};
use crate::retryctl::commands::{filled, program, retryctl, run};
use crate::support::{Place, assert_has};

pub struct Serve {
    child: Child,
    pub printed: String,
}

impl Serve {
    pub fn start(place: &Place, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = program();
        command.args(["--db", &place.location, "serve", "--listen", "127.0.0.1:0"]).args(arguments);
        command.envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let printed = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, printed }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.printed.split('?').next().unwrap())
    }

    async fn send(&self, method: Method, path: &str, token: &str) -> Answer {
        send(client().request(method, self.url(path)).bearer_auth(token)).await
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

on_each_store! {
    async fn the_printed_token_is_traded_for_a_cookie(place) {
        let place = filled(place).await;
        let serve = Serve::start(&place, &[], &[]);
        let token = serve.printed.split_once("?token=").unwrap().1;
        for path in ["", "?token=wrong", "?token="] {
            send(client().get(serve.url(path))).await.is_page(401, "Not logged in");
        }
        let traded = send(client().get(serve.url(&format!("jobs?state=dead&token={token}")))).await;
        assert_eq!((traded.status, traded.header("location")), (303, "./jobs?state=dead"));
        let port = reqwest::Url::parse(&serve.printed).unwrap().port().unwrap();
        let (cookie, attributes) = traded.header("set-cookie").split_once(';').unwrap();
        let session = cookie.strip_prefix(&format!("retryctl-{port}=")).unwrap();
        assert!(session.len() == 32 && !session.contains(token));
        serve.send(Method::GET, "api/jobs", session).await.is_problem(401, "wrong or out of date");
        let forged = client().get(serve.url("")).header("cookie", format!("retryctl-{port}={token}"));
        send(forged).await.is_page(401, "A session ends after 12 hours");
        assert_has(attributes, "HttpOnly");
        assert_has(attributes, "SameSite=Lax");
        send(client().get(serve.url("jobs")).header("cookie", cookie)).await.is_page(200, "charge");
        assert!(!Serve::start(&place, &[], &[]).printed.contains(token));
    }

    async fn a_wrong_token_or_a_readers_link_takes_no_rights_and_says_so(place) {
        let place = filled(place).await;
        let serve = Serve::start(&place, &[], &[("RETRYCTL_TOKEN", "secret"), ("RETRYCTL_READ_TOKEN", "public")]);
        let refused = send(client().get(serve.url("?token=old"))).await;
        refused.is_page(401, "that token is wrong or out of date");
        assert!(!refused.body.contains('`'));
        let cookie = |answer: Answer| answer.header("set-cookie").split(';').next().unwrap().to_owned();
        let session = cookie(send(client().get(serve.url("?token=secret"))).await);
        for (token, message) in [("old", "still logged in as before"), ("public", "for reading only")] {
            let notice = cookie(send(client().get(serve.url(&format!("?token={token}"))).header("cookie", &session)).await);
            let page = send(client().get(serve.url("")).header("cookie", format!("{session}; {notice}"))).await;
            page.is_page(200, message);
            page.is_page(200, "Pause charge");
        }
    }

    async fn the_read_token_and_read_only_refuse_changes(place) {
        let place = filled(place).await;
        let tokens = [("RETRYCTL_TOKEN", "secret\n"), ("RETRYCTL_READ_TOKEN", "public")];
        let (serve, read_only) = (Serve::start(&place, &[], &tokens), Serve::start(&place, &["--read-only"], &tokens));
        assert!(!serve.printed.contains("secret"));
        let relaunch = "api/jobs/1/relaunch";
        serve.send(Method::GET, "api/jobs/1", "secre").await.is_problem(401, "not logged in");
        for (serve, token) in [(&serve, "public"), (&read_only, "public"), (&read_only, "secret")] {
            serve.send(Method::POST, relaunch, token).await.is_problem(403, "Nothing was changed");
            assert_eq!(serve.send(Method::GET, "api/jobs/1", token).await.json()["state"], "dead");
        }
        serve.send(Method::POST, relaunch, "secret").await.json();
        assert_eq!(retryctl(&place, "show 1 --json").json()["state"], "queued");
    }
}

#[tokio::test]
async fn serve_names_what_keeps_it_from_starting() {
    let place = filled(Place::sqlite()).await;
    let serve = |address: &str, token: &str| {
        let mut command = program();
        run(command
            .args(["--db", &place.location, "serve", "--listen", address])
            .env("RETRYCTL_TOKEN", token))
    };
    serve("127.0.0.1:0", " ").fails(2, "RETRYCTL_TOKEN must be");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    serve(&taken.local_addr().unwrap().to_string(), "secret").fails(1, "cannot listen on");
}

#[cfg(unix)]
#[tokio::test]
async fn the_commands_in_the_docs_work() {
    if test_postgres::find_program("curl").is_none() {
        return test_postgres::skip("curl").unwrap_or_default();
    }
    let place = filled(Place::sqlite()).await;
    let token = ("RETRYCTL_TOKEN", "secret");
    let serve = Serve::start(&place, &[], &[token]);
    let page = include_str!("../../../../docs/queue/dashboard.md")
        .replace("http://127.0.0.1:7878/", &serve.url(""));
    let script: Vec<&str> = page.lines().filter(|line| line.starts_with("api")).collect();
    let mut shell = std::process::Command::new("bash");
    let output =
        run(shell.args(["-ec", &script.join("\n")]).envs([token, ("no_proxy", "*")])).text();
    assert_has(output, r#"{"relaunched":1}{"cancelled":1}{"purged":1}"#);
}
