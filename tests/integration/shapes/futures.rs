use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use retry_core::retry;

use crate::support::Flaky;

#[tokio::test]
async fn a_future_with_a_reference_and_an_error_that_is_not_send_can_be_spawned() {
    #[retry(backoff = "fixed(1ms)", on = [Io], on_retry = |event| *errors += event.error().iter().count())]
    async fn send(flaky: &Flaky, text: &str, errors: &mut usize) -> Result<usize, Box<dyn Error>> {
        tokio::task::yield_now().await;
        Ok(flaky.call(text)?)
    }
    let task = tokio::spawn(async {
        let (flaky, text, mut errors) = (Flaky::new(), String::from("t"), 0);
        assert!(send(&flaky, &text, &mut errors).await.is_ok());
        assert_eq!(errors, 2);
        flaky
    });
    task.await.unwrap().assert_thrice("t");
}

#[tokio::test]
async fn a_returned_async_block_is_retried() {
    #[retry(backoff = "none", on = [Timeout])]
    fn opaque(flaky: &Flaky, text: String) -> impl Future<Output = io::Result<usize>> + Send {
        async move { flaky.call(text) }
    }
    #[retry(backoff = "none")]
    fn pinned(
        flaky: &Flaky,
        text: String,
    ) -> Pin<Box<dyn Future<Output = anyhow::Result<usize>> + Send + '_>> {
        Box::pin(async move { Ok(flaky.call(text)?) })
    }
    #[retry(backoff = "none")]
    fn boxed(flaky: &Flaky, mut text: String) -> BoxFuture<'_, io::Result<usize>> {
        text.push('!');
        async move {
            text.push('?');
            flaky.call(text)
        }
        .boxed()
    }
    let flaky = Flaky::new();
    opaque(&flaky, "o".into()).await.unwrap();
    flaky.assert_thrice("o");
    pinned(&flaky, "p".into()).await.unwrap();
    flaky.assert_thrice("p");
    boxed(&flaky, "b".into()).await.unwrap();
    flaky.assert_thrice("b!?");
}

#[tokio::test]
async fn a_service_that_returns_its_own_future_type_is_retried() {
    trait Service {
        type Future: Future;
        fn call(&mut self, request: String) -> Self::Future;
    }
    struct Proxy(Arc<Flaky>, usize);
    impl Service for Proxy {
        type Future = BoxFuture<'static, anyhow::Result<usize>>;

        #[retry(tries = self.1, backoff = "none", on = [Timeout])]
        fn call(&mut self, request: String) -> Self::Future {
            let flaky = Arc::clone(&self.0);
            let request = request + "/";
            Box::pin(async move { Ok(flaky.call(request)?) })
        }
    }
    let mut proxy = Proxy(Arc::default(), 3);
    tokio::spawn(proxy.call("r".into())).await.unwrap().unwrap();
    proxy.0.assert_thrice("r/");
}

#[test]
fn a_blocking_function_that_drives_a_future_is_retried_as_blocking() {
    #[retry(backoff = "none")]
    fn drive(flaky: &Flaky) -> io::Result<usize> {
        futures::executor::block_on(async { flaky.call(()) })
    }
    assert_eq!(drive(&Flaky::new()).unwrap(), 3);
}

#[derive(Debug)]
struct NotClone(u8);

#[async_trait]
trait Repository: Send + Sync {
    fn flaky(&self) -> &Flaky;

    async fn save(
        &mut self,
        key: String,
        token: NotClone,
        pair: (String, u8),
        log: &mut Vec<u8>,
    ) -> io::Result<usize>;

    async fn traced(&mut self, key: String) -> io::Result<usize>;

    async fn finish(self, guard: Arc<()>, watched: &Arc<()>) -> io::Result<usize>;

    #[retry(backoff = "none")]
    async fn load(&self, mut key: String) -> anyhow::Result<usize> {
        key.push('!');
        Ok(self.flaky().call(key)?)
    }
}

#[derive(Clone, Default)]
struct Database {
    flaky: Arc<Flaky>,
    retries: u32,
}

#[async_trait]
impl Repository for Database {
    fn flaky(&self) -> &Flaky {
        &self.flaky
    }

    #[retry(backoff = "none", on = [Timeout], on_retry = |_| self.retries += 1)]
    async fn save(
        &mut self,
        key: String,
        token: NotClone,
        (name, _): (String, u8),
        log: &mut Vec<u8>,
    ) -> io::Result<usize> {
        log.push(token.0);
        self.flaky.call((key, name))
    }

    #[tracing::instrument(skip(self), err)]
    #[retry(backoff = "none")]
    async fn traced(&mut self, key: String) -> io::Result<usize> {
        self.retries += 1;
        self.flaky.call(key)
    }

    #[retry(backoff = "none")]
    async fn finish(mut self, _: Arc<()>, watched: &Arc<()>) -> io::Result<usize> {
        self.retries += 1;
        self.flaky.call((self.retries, Arc::strong_count(watched)))
    }
}

#[tokio::test]
async fn methods_under_async_trait_are_retried() {
    let (mut database, mut log) = (Database::default(), Vec::new());
    let repository: &mut dyn Repository = &mut database;
    repository.save("k".into(), NotClone(1), ("n".into(), 0), &mut log).await.unwrap();
    repository.flaky().assert_thrice(("k", "n"));
    repository.load("k".into()).await.unwrap();
    repository.flaky().assert_thrice("k!");
    repository.traced("t".into()).await.unwrap();
    repository.flaky().assert_thrice("t");
    assert_eq!((database.retries, log), (5, vec![1, 1, 1]));

    let guard = Arc::new(());
    database.clone().finish(guard.clone(), &guard).await.unwrap();
    database.flaky.assert_thrice((6, 2));
}

#[tokio::test]
async fn a_recursive_async_function_retries_at_each_level() {
    #[retry(backoff = "none")]
    async fn descend(flaky: &Flaky, depth: u8) -> io::Result<usize> {
        flaky.call(depth)?;
        if depth == 0 { Ok(0) } else { Box::pin(descend(flaky, depth - 1)).await }
    }
    let flaky = Flaky::new();
    descend(&flaky, 1).await.unwrap();
    assert_eq!(flaky.seen(), ["1", "1", "1", "0", "0", "0"]);
}

#[tokio::test]
async fn arguments_that_are_send_but_not_sync_leave_the_future_send() {
    use std::cell::Cell;
    #[derive(Clone, Default)]
    struct Unshared(Cell<u8>);
    async fn call(flaky: &Flaky, value: u8) -> io::Result<usize> {
        tokio::task::yield_now().await;
        flaky.call(value)
    }
    impl Unshared {
        #[retry(backoff = "none", keep = [kept], timeout = "1h")]
        async fn borrowed<T>(
            &mut self,
            flaky: &Flaky,
            other: &mut Self,
            kept: Self,
            boxed: Box<dyn Fn() -> u8 + Send>,
            generic: T,
        ) -> io::Result<usize>
        where
            T: ToString + Send,
        {
            let sum = self.0.get()
                + other.0.get()
                + kept.0.get()
                + boxed()
                + generic.to_string().parse::<u8>().unwrap();
            call(flaky, sum).await
        }

        #[retry(backoff = "none")]
        async fn owned(self, flaky: &Flaky, cell: Cell<u8>) -> io::Result<usize> {
            let sum = self.0.get() + cell.get();
            call(flaky, sum).await
        }
    }
    let task = tokio::spawn(async {
        let (flaky, [mut this, mut other, kept]) = (Flaky::new(), <[Unshared; 3]>::default());
        this.borrowed(&flaky, &mut other, kept, Box::new(|| 1), 2).await.unwrap();
        flaky.assert_thrice(3);
        this.owned(&flaky, Cell::new(4)).await.unwrap();
        flaky.assert_thrice(4);
    });
    task.await.unwrap();
}

#[tokio::test]
async fn a_return_that_stays_inside_a_closure_may_precede_the_async_block() {
    #[retry(backoff = "none")]
    fn send(flaky: &Flaky) -> BoxFuture<'_, io::Result<usize>> {
        let sum = [1, 2].iter().fold(0, |sum, n| {
            if *n == 1 {
                return sum;
            }
            sum + n
        });
        Box::pin(async move { flaky.call(sum) })
    }
    #[retry(backoff = "none")]
    fn prepare(flaky: &Flaky) -> Result<impl Future<Output = usize>, Box<dyn Error>> {
        let count = flaky.call(())?;
        Ok::<_, Box<dyn Error>>(async move { count })
    }
    let flaky = Flaky::new();
    send(&flaky).await.unwrap();
    flaky.assert_thrice(2);
    assert_eq!(prepare(&flaky).unwrap().await, 3);
}
