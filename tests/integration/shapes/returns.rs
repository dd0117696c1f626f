use std::convert::Infallible;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::io;

use retry_core::retry;

use crate::support::Flaky;

#[tokio::test]
async fn impl_trait_may_stand_anywhere_in_the_return_type() {
    #[retry(backoff = "none", on = [Timeout])]
    fn value(flaky: &Flaky) -> io::Result<impl Iterator<Item = impl Display>> {
        Ok(0..flaky.call(())?)
    }
    #[retry(backoff = "none")]
    async fn both(flaky: &Flaky) -> Result<(impl Fn() -> usize + use<>, u8), impl Debug> {
        flaky.call(()).map(|count| (move || count, 1))
    }
    let flaky = Flaky::new();
    assert_eq!(value(&flaky).unwrap().count(), 3);
    flaky.assert_thrice(());
    assert_eq!(both(&flaky).await.unwrap().0(), 3);
    flaky.assert_thrice(());
}

#[tokio::test]
async fn values_and_errors_are_coerced_to_trait_objects() {
    type Boxed = Result<Box<dyn Display>, Box<dyn Error>>;
    #[retry(backoff = "none")]
    fn blocking(flaky: &Flaky) -> Boxed {
        match flaky.call(()) {
            Ok(count) => Ok(Box::new(count)),
            Err(error) => Err(Box::new(error)),
        }
    }
    #[retry(backoff = "none")]
    async fn awaited(flaky: &Flaky) -> Boxed {
        if flaky.call(())? == 0 {
            return Ok(Box::new("never"));
        }
        Ok(Box::new(3))
    }
    let flaky = Flaky::new();
    assert_eq!(blocking(&flaky).unwrap().to_string(), "3");
    assert_eq!(awaited(&flaky).await.unwrap().to_string(), "3");
    assert_eq!(flaky.seen().len(), 6);
}

#[tokio::test]
async fn values_and_errors_may_borrow_an_argument() {
    #[derive(Debug, PartialEq, thiserror::Error)]
    #[error("bad {0}")]
    struct Bad<'a>(&'a str);
    #[retry(backoff = "none", on = [Bad("key")])]
    async fn first_word<'a>(flaky: &Flaky, text: &'a str) -> Result<&'a str, Bad<'a>> {
        flaky.call(()).map(|_| &text[..1]).map_err(|_| Bad(text))
    }
    #[retry(backoff = "none")]
    fn boxed<'a>(flaky: &Flaky, text: &'a str) -> Result<usize, Box<dyn Error + 'a>> {
        Ok(flaky.call(()).map_err(|_| Bad(text))?)
    }
    let (flaky, text) = (Flaky::new(), String::from("key"));
    assert_eq!(first_word(&flaky, &text).await, Ok("k"));
    assert_eq!(boxed(&flaky, &text).unwrap(), 6);
}

#[test]
fn none_and_false_are_failures() {
    type Maybe<T> = Option<T>;
    #[retry(backoff = "none")]
    fn optional(flaky: &Flaky) -> Maybe<usize> {
        Some(flaky.call(()).ok()? + 1)
    }
    #[retry(backoff = "none")]
    fn boolean(flaky: &Flaky) -> bool {
        flaky.call(()).is_ok()
    }
    let flaky = Flaky::new();
    assert_eq!(optional(&flaky), Some(4));
    assert!(boolean(&flaky));
    assert_eq!(flaky.seen().len(), 6);
}

#[test]
fn the_error_needs_no_trait_and_the_value_may_be_uninhabited() {
    struct Opaque;
    #[retry(backoff = "none")]
    fn serve(flaky: &Flaky) -> Result<Infallible, Opaque> {
        flaky.call(()).ok();
        Err(Opaque)
    }
    #[retry(backoff = "none")]
    fn generic<T, E>(operation: impl Fn() -> Result<T, E>) -> Result<T, E> {
        operation()
    }
    let flaky = Flaky::new();
    assert!(serve(&flaky).is_err());
    flaky.assert_thrice(());
    assert_eq!(generic(|| flaky.call(())).unwrap(), 3);
}

#[test]
fn the_return_type_may_come_from_a_macro() {
    macro_rules! fallible {
        ($value:ty) => { io::Result<$value> };
    }
    #[retry(backoff = "none")]
    fn count(flaky: &Flaky) -> fallible!(usize) {
        flaky.call(())
    }
    assert_eq!(count(&Flaky::new()).unwrap(), 3);
}

#[test]
fn unsafe_and_extern_functions_retry() {
    static FLAKY: Flaky = Flaky::new();
    #[retry(backoff = "none")]
    unsafe fn read(pointer: *const u8) -> io::Result<usize> {
        FLAKY.call(unsafe { *pointer })
    }
    #[retry(backoff = "none")]
    extern "C" fn exported(value: u8) -> bool {
        FLAKY.call(value).is_ok()
    }
    unsafe { read(&7) }.unwrap();
    FLAKY.assert_thrice(7);
    assert!(exported(8));
    FLAKY.assert_thrice(8);
}
