//! A headless Chromium, through `chromedriver`.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use fantoccini::actions::{InputSource, MOUSE_BUTTON_LEFT, MouseActions, PointerAction};
use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use test_postgres::{any_port, find_program, skip};

use crate::support::eventually;

pub struct Browser {
    pub client: Client,
    _driver: Driver,
    _profile: TempDir,
}

/// It leads a process group, in which the browser is too.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = Command::new("kill").args(["-KILL", "--", &format!("-{}", self.0.id())]).status();
        let _ = self.0.wait();
    }
}

impl Browser {
    pub async fn start() -> Option<Self> {
        let program = find_program("chromedriver").or_else(|| skip("chromedriver"))?;
        let (port, profile) = (any_port(), tempfile::tempdir().unwrap());
        let mut command = Command::new(program);
        command.arg(format!("--port={port}")).stdout(Stdio::null()).stderr(Stdio::null());
        let driver = Driver(command.process_group(0).spawn().unwrap());
        eventually("chromedriver listens", async || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        })
        .await;

        let data = format!("--user-data-dir={}", profile.path().display());
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,900",
            &data,
        ];
        // As root, Chromium does not start with its sandbox.
        if profile.path().metadata().unwrap().uid() == 0 {
            arguments.push("--no-sandbox");
        }
        let options = [("goog:chromeOptions".to_owned(), json!({ "args": arguments }))];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(options.into_iter().collect());
        let client = builder.connect(&format!("http://127.0.0.1:{port}")).await.unwrap();
        Some(Self { client, _driver: driver, _profile: profile })
    }

    pub async fn open(&self, url: &str) {
        self.client.goto(url).await.unwrap();
    }

    pub async fn find(&self, selector: &str) -> Element {
        let found = self.client.wait().for_element(Locator::Css(selector)).await;
        found.unwrap_or_else(|error| panic!("{selector}: {error}"))
    }

    /// Waits, as a person would, until nothing is over the element.
    pub async fn click(&self, selector: &str) {
        eventually(&format!("a click on {selector}"), async || {
            self.find(selector).await.click().await.is_ok()
        })
        .await;
    }

    /// Two presses of the mouse on one spot, whatever has come to be there by the second.
    pub async fn double_click(&self, selector: &str, gap: Duration) {
        let element = self.find(selector).await;
        let is_on_top = "const box = arguments[0].getBoundingClientRect();
            return !isActing && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === arguments[0]";
        eventually("the element is free", async || {
            self.client.execute(is_on_top, vec![json!(element)]).await.unwrap() == true
        })
        .await;
        let click = |mouse: MouseActions| {
            let button = MOUSE_BUTTON_LEFT;
            mouse.then(PointerAction::Down { button }).then(PointerAction::Up { button })
        };
        let aim = PointerAction::MoveToElement { element, duration: None, x: 0.0, y: 0.0 };
        let mouse = click(click(MouseActions::new("mouse".into()).then(aim)).pause(gap));
        self.client.perform_actions(mouse).await.unwrap();
    }

    pub async fn text(&self, selector: &str) -> String {
        self.find(selector).await.text().await.unwrap()
    }

    pub async fn until_true(&self, expression: &str) {
        let script = format!("return {expression}");
        eventually(expression, async || {
            self.client.execute(&script, vec![]).await.is_ok_and(|it| it == true)
        })
        .await;
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), vec![]).await.unwrap()
    }

    pub async fn until(&self, selector: &str, text: &str) {
        let check = "return document.querySelector(arguments[0])?.innerText.includes(arguments[1])";
        eventually(&format!("{selector} has {text:?}"), async || {
            let found = self.client.execute(check, vec![selector.into(), text.into()]).await;
            found.is_ok_and(|found| found == true)
        })
        .await;
    }
}
