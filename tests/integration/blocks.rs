//! `#[retry]` on an `impl` block.

use futures::executor::block_on;
use retry_core::{Backoff, Policy, retry, test};

use crate::support::{Fault, secs};

#[derive(Default)]
struct Client {
    calls: u32,
    logins: u32,
}

impl Client {
    fn fail(&mut self, error: Fault) -> Result<(), Fault> {
        self.calls += 1;
        Err(error)
    }
}

macro_rules! method {
    ($method:item) => {
        #[retry(tries = 6, backoff = "none")]
        impl Client {
            $method
        }
    };
}

method!(
    #[retry]
    fn written_by_a_macro(&mut self) -> Result<(), Fault> {
        self.fail(Fault::Fatal)
    }
);

#[retry(tries = 4, backoff = "fixed(1s)", except = [Throttled], before_retry = |_| { self.login(); Ok(()) }, aborted = Fault::from)]
impl Client {
    #[retry]
    fn plain(&mut self, error: Fault) -> Result<(), Fault> {
        self.fail(error)
    }

    #[retry_core::retry(tries = 2, except = [Fault::Fatal])]
    fn own(&mut self, error: Fault) -> Result<(), Fault> {
        self.fail(error)
    }

    #[cfg_attr(test, inline, cfg_attr(all(test, not(miri)), retry(policy = Policy::new().backoff(Backoff::fixed(secs(9))))))]
    fn with_policy(&mut self) -> Result<(), Fault> {
        self.fail(Fault::Fatal)
    }

    #[retry(no_defaults, backoff = "none")]
    fn opted_out(&mut self) -> bool {
        self.fail(Fault::Fatal).is_ok()
    }

    #[doc = "retry"]
    fn unmarked(&mut self) -> bool {
        #[retry(backoff = "none")]
        fn inner(client: &mut Client) -> bool {
            client.fail(Fault::Fatal).is_ok()
        }
        inner(self)
    }

    fn login(&mut self) {
        self.logins += 1;
    }
}

macro_rules! endpoint {
    ($name:ident $(, $attribute:meta)?) => {
        $(#[$attribute])?
        fn $name(&mut self) -> Result<(), Fault> {
            self.fail(Fault::Fatal)
        }
    };
}

#[retry(tries = 5, backoff = "none")]
impl Client {
    endpoint!(not_retried);
    endpoint!(on_its_own, retry(no_defaults, tries = 2, backoff = "none"));

    #[retry]
    fn beside_macro_calls(&mut self) -> Result<(), Fault> {
        self.fail(Fault::Fatal)
    }
}

/// The calls, the logins and the seconds waited.
fn counts<T>(call: impl FnOnce(&mut Client) -> T) -> (u32, u32, u64) {
    let mut client = Client::default();
    let (_, log) = test::record(|| call(&mut client));
    (client.calls, client.logins, log.total_wait().as_secs())
}

#[test]
fn a_methods_option_replaces_the_blocks_but_except_adds() {
    assert_eq!(counts(|client| client.plain(Fault::Fatal)), (4, 3, 3));
    assert_eq!(counts(|client| client.own(Fault::Unavailable)), (2, 1, 1));
    assert_eq!(counts(|client| client.own(Fault::Fatal)), (1, 0, 0));
    assert_eq!(counts(|client| client.own(Fault::Throttled(secs(1)))), (1, 0, 0));
    assert_eq!(counts(Client::with_policy), (3, 2, 18));
    assert_eq!(counts(Client::written_by_a_macro), (6, 0, 0));
}

#[test]
fn the_defaults_reach_neither_a_method_that_opts_out_nor_a_function_inside_one() {
    assert_eq!(counts(Client::opted_out), (3, 0, 0));
    assert_eq!(counts(Client::unmarked), (3, 0, 0));
}

#[test]
fn a_block_may_have_macro_calls_whose_methods_do_not_need_its_options() {
    assert_eq!(counts(Client::not_retried), (1, 0, 0));
    assert_eq!(counts(Client::on_its_own), (2, 0, 0));
    assert_eq!(counts(Client::beside_macro_calls), (5, 0, 0));
}

#[test]
fn it_works_on_either_side_of_async_trait() {
    #[async_trait::async_trait]
    trait Api<const IS_ABOVE: bool> {
        async fn get(&mut self) -> Result<(), Fault>;
    }

    #[retry(tries = 5, backoff = "none", on_retry = |_| self.login())]
    #[async_trait::async_trait]
    impl Api<true> for Client {
        #[retry]
        async fn get(&mut self) -> Result<(), Fault> {
            self.fail(Fault::Fatal)
        }
    }

    #[async_trait::async_trait]
    #[retry(tries = 5, backoff = "none", on_retry = |_| self.login())]
    impl Api<false> for Client {
        #[retry]
        async fn get(&mut self) -> Result<(), Fault> {
            self.fail(Fault::Fatal)
        }
    }

    assert_eq!(counts(|client| block_on(Api::<true>::get(client))), (5, 4, 0));
    assert_eq!(counts(|client| block_on(Api::<false>::get(client))), (5, 4, 0));
}

#[test]
fn a_traits_options_reach_its_provided_methods() {
    #[retry(tries = 4, backoff = "none")]
    trait Api {
        fn send(&mut self) -> Result<(), Fault>;

        #[retry]
        fn get(&mut self) -> Result<(), Fault> {
            self.send()
        }
    }

    impl Api for Client {
        fn send(&mut self) -> Result<(), Fault> {
            self.fail(Fault::Fatal)
        }
    }

    assert_eq!(counts(Api::get), (4, 0, 0));
}

/// Above `#[automock]`, the real method is retried and the mock's is not.
mod mocked {
    use mockall::automock;

    use super::{Client, Fault, block_on, counts, retry};

    struct Shop;

    #[retry]
    #[automock]
    impl Shop {
        #[retry(tries = 2, backoff = "none")]
        fn get(client: &mut Client) -> Result<(), Fault> {
            client.fail(Fault::Fatal)
        }
    }

    #[test]
    fn with_no_options_on_the_block() {
        assert_eq!(counts(Shop::get), (2, 0, 0));
        let get = MockShop::get_context();
        get.expect().once().returning(|_| Err(Fault::Fatal));
        assert_eq!(counts(MockShop::get), (0, 0, 0));
    }

    #[retry(tries = 4, backoff = "none", on_retry = |_| self.login())]
    #[cfg_attr(test, mockall::automock)]
    impl Client {
        #[retry]
        fn get(&mut self, error: Fault) -> Result<(), Fault> {
            self.fail(error)
        }

        #[retry_core::retry(tries = 2)]
        async fn put(&mut self) -> Result<(), Fault> {
            self.fail(Fault::Fatal)
        }
    }

    #[test]
    fn with_options_on_the_block() {
        assert_eq!(counts(|client| client.get(Fault::Fatal)), (4, 3, 0));
        assert_eq!(counts(|client| block_on(client.put())), (2, 1, 0));
        let mut mock = MockClient::new();
        mock.expect_get().once().returning(Err);
        mock.expect_put().once().returning(|| Err(Fault::Fatal));
        assert_eq!(mock.get(Fault::Unavailable), Err(Fault::Unavailable));
        assert_eq!(block_on(mock.put()), Err(Fault::Fatal));
    }

    #[retry(tries = 5, backoff = "none")]
    #[automock]
    #[async_trait::async_trait]
    trait Store {
        #[retry]
        async fn load(&self, client: &mut Client) -> Result<(), Fault> {
            client.fail(Fault::Fatal)
        }
    }

    impl Store for Shop {}

    #[test]
    fn on_a_trait() {
        assert_eq!(counts(|client| block_on(Shop.load(client))), (5, 0, 0));
        let mut mock = MockStore::new();
        mock.expect_load().once().returning(|client| client.fail(Fault::Fatal));
        assert_eq!(counts(|client| block_on(mock.load(client))), (1, 0, 0));
    }

    trait Ping {
        fn ping(&self, client: &mut Client) -> Result<(), Fault>;
    }

    struct Server;

    #[retry(tries = 6, backoff = "none")]
    #[automock]
    impl Ping for Server {
        #[retry]
        fn ping(&self, client: &mut Client) -> Result<(), Fault> {
            client.fail(Fault::Fatal)
        }
    }

    #[test]
    fn on_the_implementation_of_a_trait() {
        assert_eq!(counts(|client| Server.ping(client)), (6, 0, 0));
        let mut mock = MockServer::new();
        mock.expect_ping().once().returning(|client| client.fail(Fault::Fatal));
        assert_eq!(counts(|client| mock.ping(client)), (1, 0, 0));
    }
}
