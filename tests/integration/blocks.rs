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
