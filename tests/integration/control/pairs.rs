//! Every two options together, on a blocking and on a spawned async `&mut self` method.

use std::time::Duration;

use retry_core::{Backoff, Breaker, Budget, CancelToken, Decision, Policy, retry, test};
use tokio::time::sleep;

use crate::support::{Fault, secs};

struct Client {
    calls: Vec<String>,
    hooks: u32,
    limit: Duration,
    policy: Policy,
    budget: Budget,
    breaker: Breaker,
    token: CancelToken,
}

impl Client {
    fn new() -> Self {
        Self {
            calls: Vec::new(),
            hooks: 0,
            limit: secs(3600),
            policy: Policy::new().backoff(Backoff::none()),
            budget: Budget::new(10, 0.1),
            breaker: Breaker::new(),
            token: CancelToken::new(),
        }
    }

    fn send(&mut self, request: String) -> Result<usize, Fault> {
        self.calls.push(request);
        if self.calls.len() < 3 { Err(Fault::Unavailable) } else { Ok(3) }
    }

    fn hook<T>(&mut self, request: &str, value: T) -> T {
        assert_eq!(request, "request");
        self.hooks += 1;
        value
    }
}

/// Each entry is `name: how often its hook runs, [the option]`.
macro_rules! pairs {
    ($self:ident, $request:ident;) => {};
    ($self:ident, $request:ident; $first:ident: $hooks:literal $option:tt $($other:ident: $other_hooks:literal $other_option:tt)*) => {
        #[tokio::test]
        async fn $first() {
            $(pair!($self, $request, $other, $first, $hooks + $other_hooks, $option $other_option);)*
            pair!($self, $request, alone, $first, $hooks, $option [keep = [$self]]);
        }
        pairs!($self, $request; $($other: $other_hooks $other_option)*);
    };
}

macro_rules! pair {
    ($self:ident, $request:ident, $name:ident, $with:ident, $hooks:expr, [$($first:tt)*] [$($second:tt)*]) => {{
        trait Blocking {
            fn blocking(&mut self, request: String) -> Result<usize, Fault>;
        }
        trait Awaited {
            fn awaited(&mut self, request: String) -> impl Future<Output = Result<usize, Fault>> + Send;
        }
        const _: () = {
            #[allow(unused_imports, reason = "only the pairs with `sleep` need it")]
            use std::thread::sleep;

            impl Blocking for Client {
                blocking_method!($self, $request, $name, $with, $($first)*, $($second)*);
            }
        };
        impl Awaited for Client {
            #[retry($($first)*, $($second)*)]
            async fn awaited(&mut $self, $request: String) -> Result<usize, Fault> {
                $self.send($request)
            }
        }
        let check = |result, client: Client, log: test::Log| {
            let pair = stringify!($with $name);
            assert_eq!((result, client.hooks, log.waits().len()), (Ok(3), $hooks, 2), "{pair}");
            assert_eq!(client.calls, ["request"; 3], "{pair}");
        };
        let mut client = Client::new();
        let (result, log) = test::record(|| client.blocking("request".into()));
        check(result, client, log);
        let spawned = tokio::spawn(async move {
            let mut client = Client::new();
            let (result, log) = test::record_async(client.awaited("request".into())).await;
            check(result, client, log);
        });
        spawned.await.unwrap();
    }};
}

/// `timeout` is for async functions only, so the blocking method goes without it.
macro_rules! blocking_method {
    ($self:ident, $request:ident, $name:ident, timeout, timeout = $limit:expr, $($options:tt)*) => {
        blocking_method!($self, $request, $name, none, $($options)*);
    };
    ($self:ident, $request:ident, $name:ident, $with:ident, $($options:tt)*) => {
        #[retry($($options)*)]
        fn blocking(&mut $self, $request: String) -> Result<usize, Fault> {
            $self.send($request)
        }
    };
}

pairs! { self, request;
    timeout: 0 [timeout = self.limit]
    deadline: 0 [deadline = self.limit]
    policy: 0 [policy = self.policy]
    reset_after: 0 [reset_after = self.limit, max_retry_after = self.limit]
    filters: 2 [on = [Unavailable], except = [Fault::Fatal], when = |_| self.hook(&request, true)]
    until: 1 [until = |_| self.hook(&request, true)]
    decide: 2 [decide = |_, _| self.hook(&request, Decision::Retry)]
    on_retry: 2 [on_retry = |_| self.hook(&request, ()), redact]
    before_retry: 2 [before_retry = |_| self.hook(&request, Ok(()))]
    on_give_up: 0 [on_give_up = |_| self.hook(&request, ())]
    fallback: 0 [fallback = |error| self.hook(&request, Err(error))]
    own_timer: 0 [sleep = sleep, attempt = _attempt]
    budget: 0 [budget = self.budget]
    breaker: 0 [breaker = self.breaker]
    cancel: 0 [cancel = self.token, aborted = |_| self.hook(&request, Fault::Fatal)]
}
