use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{TrySendError, sync_channel};

use retry_core::{Breaker, CancelToken, retry, test};
use tempfile::{NamedTempFile, PersistError};

#[test]
fn a_temporary_file_is_persisted_once_its_directory_exists() {
    #[retry(
        when = |error| error.error.kind() == io::ErrorKind::NotFound,
        on_retry = |_| std::fs::create_dir(to.parent().unwrap()).unwrap(),
        take_back(file) = |error| error.file,
    )]
    fn persist(file: NamedTempFile, to: &Path) -> Result<std::fs::File, PersistError> {
        file.persist(to)
    }
    let directory = tempfile::tempdir().unwrap();
    let mut file = NamedTempFile::new_in(&directory).unwrap();
    file.write_all(b"kept").unwrap();
    let to = directory.path().join("new/file");
    let (result, log) = test::record(|| persist(file, &to));
    result.unwrap();
    assert_eq!(
        (std::fs::read_to_string(to).unwrap().as_str(), log.attempts("persist")),
        ("kept", 2)
    );
}

#[derive(Debug, PartialEq)]
struct NeverCloned(u8);

impl Clone for NeverCloned {
    fn clone(&self) -> Self {
        panic!("cloned")
    }
}

#[test]
fn nothing_is_cloned_and_the_last_error_still_holds_the_value() {
    #[retry(take_back(message) = |(TrySendError::Full(message) | TrySendError::Disconnected(message))| message)]
    fn send(message: NeverCloned) -> Result<(), TrySendError<NeverCloned>> {
        sync_channel(0).0.try_send(message)
    }
    let (result, log) = test::record(|| send(NeverCloned(7)));
    assert_eq!((result, log.attempts("send")), (Err(TrySendError::Full(NeverCloned(7))), 3));
}

#[tokio::test]
async fn it_runs_after_the_other_hooks_may_await_and_can_take_back_self() {
    struct Counter(Vec<&'static str>);
    impl Counter {
        #[retry(
            backoff = "none",
            on_retry = |_| hooks.push("on_retry"),
            take_back(self) = async |error| {
                tokio::task::yield_now().await;
                hooks.push("take_back");
                error
            },
        )]
        async fn count(mut self, hooks: &mut Vec<&str>) -> Result<usize, Self> {
            self.0.push("attempt");
            if self.0.len() < 2 { Err(self) } else { Ok(self.0.len()) }
        }
    }
    let (count, hooks) = tokio::spawn(async {
        let mut hooks = Vec::new();
        (Counter(Vec::new()).count(&mut hooks).await.ok(), hooks)
    })
    .await
    .unwrap();
    assert_eq!((count, hooks), (Some(2), vec!["on_retry", "take_back"]));
}

#[test]
fn a_guards_refusal_or_a_cancel_ends_the_call_without_it() {
    #[retry(breaker = breaker, cancel = token, aborted = |_| None, take_back(value) = |error| error.unwrap())]
    fn send(
        value: NeverCloned,
        breaker: &Breaker,
        token: &CancelToken,
    ) -> Result<(), Option<NeverCloned>> {
        token.cancel();
        Err(Some(value))
    }
    assert_eq!(send(NeverCloned(1), &Breaker::new(), &CancelToken::new()), Err(None));
    let breaker = Breaker::new().min_calls(1);
    assert_eq!(send(NeverCloned(1), &breaker, &CancelToken::new()), Err(Some(NeverCloned(1))));
    assert_eq!(send(NeverCloned(1), &breaker, &CancelToken::new()), Err(None));
}
