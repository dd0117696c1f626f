use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use retry_core::retry;

use crate::support::Flaky;

#[derive(Clone, Default)]
struct Client {
    flaky: Arc<Flaky>,
    name: String,
    count: u32,
}

fn bump(client: impl std::borrow::BorrowMut<Client>) -> u32 {
    let mut client = client;
    client.borrow_mut().count += 1;
    client.borrow_mut().count
}

impl Client {
    fn named() -> Self {
        Self { name: "c".into(), ..Self::default() }
    }

    #[retry(backoff = "none")]
    fn connect(flaky: &Arc<Flaky>) -> io::Result<Self> {
        flaky.call(()).map(|_| Self::named())
    }

    #[retry(backoff = "none")]
    fn shared(&self) -> io::Result<&str> {
        self.flaky.call(&self.name).map(|_| self.name.as_str())
    }

    #[retry(backoff = "none")]
    fn exclusive(&mut self) -> io::Result<usize> {
        let count = bump(&mut *self);
        self.flaky.call(count)
    }

    #[retry(backoff = "none")]
    async fn exclusive_async(&mut self) -> io::Result<usize> {
        self.count += 1;
        tokio::task::yield_now().await;
        self.flaky.call(self.count)
    }

    #[retry(backoff = "none")]
    fn consumed(self) -> io::Result<usize> {
        let Self { flaky, name, .. } = self;
        flaky.call(name)
    }

    #[retry(backoff = "none")]
    async fn changed(mut self) -> io::Result<Self> {
        self.name.push('!');
        self.flaky.call(&self.name)?;
        Ok(self)
    }

    #[retry(backoff = "none", keep = [self])]
    fn kept(mut self) -> io::Result<usize> {
        self.count += 1;
        self.flaky.call(self.count)
    }

    #[retry(backoff = "none")]
    fn boxed(self: Box<Self>) -> io::Result<usize> {
        self.flaky.call(self.name)
    }

    #[retry(backoff = "none")]
    fn counted(self: Rc<Self>) -> io::Result<usize> {
        self.flaky.call(&self.name)
    }

    #[retry(backoff = "none")]
    async fn spawning(self: Arc<Self>) -> io::Result<usize> {
        tokio::spawn(async move { self.flaky.call(&self.name) }).await?
    }

    #[retry(backoff = "none")]
    fn pinned(mut self: Pin<&mut Self>) -> io::Result<usize> {
        self.count += 1;
        self.flaky.call(self.count)
    }
}

#[test]
fn an_associated_function_and_a_shared_receiver_retry() {
    let flaky = Arc::default();
    let client = Client::connect(&flaky).unwrap();
    flaky.assert_thrice(());
    assert_eq!(client.shared().unwrap(), "c");
    client.flaky.assert_thrice("c");
}

#[tokio::test]
async fn changes_through_an_exclusive_receiver_stay() {
    let mut client = Client::named();
    client.exclusive().unwrap();
    client.exclusive_async().await.unwrap();
    Pin::new(&mut client).pinned().unwrap();
    assert_eq!(client.flaky.seen(), ["1", "2", "3", "4", "5", "6", "7", "8", "9"]);
}

#[tokio::test]
async fn an_owned_receiver_is_restored() {
    let client = Client::named();
    client.clone().consumed().unwrap();
    client.flaky.assert_thrice("c");
    assert_eq!(client.clone().changed().await.unwrap().name, "c!");
    client.flaky.assert_thrice("c!");
    Box::new(client.clone()).boxed().unwrap();
    client.flaky.assert_thrice("c");
    Rc::new(client.clone()).counted().unwrap();
    client.flaky.assert_thrice("c");
    Arc::new(client.clone()).spawning().await.unwrap();
    client.flaky.assert_thrice("c");
}

#[test]
fn a_kept_receiver_carries_its_changes_over() {
    let client = Client::named();
    client.clone().kept().unwrap();
    assert_eq!(client.flaky.seen(), ["1", "2", "3"]);
}

#[test]
fn an_owned_receiver_that_is_not_clone_stays_in_place() {
    struct Once<'a>(&'a Flaky, String);
    impl Once<'_> {
        #[retry(backoff = "none")]
        fn send(self) -> io::Result<usize> {
            self.0.call(&self.1)
        }
    }
    let flaky = Flaky::new();
    Once(&flaky, "o".into()).send().unwrap();
    flaky.assert_thrice("o");
}

trait Store {
    type Error: From<io::Error>;

    fn flaky(&self) -> &Flaky;

    fn required(&mut self, key: String) -> Result<usize, Self::Error>;

    #[retry(backoff = "none")]
    fn provided(&self, key: String) -> Result<usize, Self::Error> {
        Ok(self.flaky().call(key)?)
    }

    #[retry(backoff = "none")]
    async fn provided_async(&mut self, key: String) -> Result<usize, Self::Error> {
        Ok(self.flaky().call(key)?)
    }
}

impl Store for Client {
    type Error = io::Error;

    fn flaky(&self) -> &Flaky {
        &self.flaky
    }

    #[retry(backoff = "none", on = [Timeout])]
    fn required(&mut self, key: String) -> Result<usize, Self::Error> {
        self.flaky.call(key)
    }
}

#[tokio::test]
async fn trait_methods_retry() {
    let mut client = Client::named();
    client.required("r".into()).unwrap();
    client.flaky.assert_thrice("r");
    client.provided("p".into()).unwrap();
    client.flaky.assert_thrice("p");
    client.provided_async("a".into()).await.unwrap();
    client.flaky.assert_thrice("a");
}
