use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::Debug;
use std::io::{self, Read, Write};
use std::pin::{Pin, pin};
use std::rc::Rc;

use retry_core::{Decision, retry};

use crate::support::{Flaky, timed_out};

#[derive(Debug)]
struct NotClone(u8);

#[derive(Debug)]
struct CountsClones(Rc<Cell<u32>>);

impl Clone for CountsClones {
    fn clone(&self) -> Self {
        self.0.set(self.0.get() + 1);
        Self(Rc::clone(&self.0))
    }
}

#[test]
fn a_string_is_read_or_consumed() {
    #[retry(backoff = "none")]
    fn send(flaky: &Flaky, read: String, consumed: String) -> io::Result<usize> {
        flaky.call((read.len(), consumed.into_bytes()))
    }
    let flaky = Flaky::new();
    assert_eq!(send(&flaky, "abc".into(), "A".into()).unwrap(), 3);
    flaky.assert_thrice((3, [65]));
}

#[tokio::test]
async fn a_string_is_consumed_by_an_async_body() {
    #[retry(backoff = "none")]
    async fn send(flaky: &Flaky, text: String) -> io::Result<usize> {
        flaky.call(tokio::spawn(async move { text }).await?)
    }
    let flaky = Flaky::new();
    send(&flaky, "abc".into()).await.unwrap();
    flaky.assert_thrice("abc");
}

#[test]
fn a_string_used_only_by_a_format_capture_is_restored() {
    #[retry(backoff = "none")]
    fn send(flaky: &Flaky, text: String) -> io::Result<usize> {
        let show = move || format!("{text}!");
        flaky.call(show())
    }
    let flaky = Flaky::new();
    send(&flaky, "hi".into()).unwrap();
    flaky.assert_thrice("hi!");
}

#[test]
fn changes_to_mut_arguments_are_undone() {
    #[retry(backoff = "none")]
    fn send(
        flaky: &Flaky,
        mut list: Vec<u8>,
        mut count: u32,
        mut cursor: &[u8],
    ) -> io::Result<usize> {
        list.push(2);
        count += 1;
        let mut first = [0];
        cursor.read_exact(&mut first)?;
        flaky.call((list, count, first))
    }
    let flaky = Flaky::new();
    send(&flaky, vec![1], 0, &[7, 8, 9]).unwrap();
    flaky.assert_thrice(([1, 2], 1, [7]));
}

#[test]
fn changes_through_a_cell_that_is_owned_are_undone() {
    #[retry(backoff = "none")]
    fn send(flaky: &Flaky, cell: Cell<u8>) -> io::Result<usize> {
        flaky.call(cell.replace(9))
    }
    let flaky = Flaky::new();
    send(&flaky, Cell::new(1)).unwrap();
    flaky.assert_thrice(1);
}

#[tokio::test]
async fn a_mut_reference_is_reborrowed_and_its_changes_stay() {
    fn write_one(mut sink: impl Write) -> io::Result<()> {
        sink.write_all(&[1])
    }
    #[retry(backoff = "none")]
    fn blocking(flaky: &Flaky, list: &mut Vec<u8>) -> io::Result<usize> {
        let length = list.len();
        write_one(list)?;
        flaky.call(length)
    }
    #[retry(backoff = "none")]
    async fn awaited(flaky: &Flaky, sink: &mut (dyn Write + Send)) -> io::Result<usize> {
        write_one(sink)?;
        flaky.call(())
    }
    let (flaky, mut list) = (Flaky::new(), Vec::new());
    blocking(&flaky, &mut list).unwrap();
    assert_eq!(flaky.seen(), ["0", "1", "2"]);
    awaited(&flaky, &mut list).await.unwrap();
    assert_eq!(list.len(), 6);
}

#[test]
fn a_mut_slice_that_the_body_advances_starts_over() {
    #[retry(backoff = "none")]
    fn fill(flaky: &Flaky, mut buffer: &mut [u8]) -> io::Result<usize> {
        buffer.write_all(&[1])?;
        flaky.call(buffer.len())
    }
    let (flaky, mut buffer) = (Flaky::new(), [0; 3]);
    fill(&flaky, &mut buffer).unwrap();
    flaky.assert_thrice(2);
    assert_eq!(buffer, [1, 0, 0]);
}

#[test]
fn patterns_are_restored_part_by_part() {
    struct Request {
        path: String,
        tries: u8,
        token: NotClone,
    }
    struct Json<T>(T);
    struct Marker;
    #[retry(backoff = "none")]
    fn send(
        flaky: &Flaky,
        (name, mut list): (String, Vec<u8>),
        Request { path, tries: mut count, token }: Request,
        Json([first, rest @ ..]): Json<[String; 2]>,
        &(x, _): &(u8, u8),
        (Ok(either) | Err(either)): Result<String, String>,
        Marker: Marker,
    ) -> io::Result<usize> {
        list.push(count);
        count += 1;
        flaky.call((name, list, path, count, token.0, first, rest, x, either))
    }
    let flaky = Flaky::new();
    let request = Request { path: "/".into(), tries: 1, token: NotClone(5) };
    let json = Json(["a".into(), "b".into()]);
    send(&flaky, ("n".into(), vec![]), request, json, &(7, 8), Err("e".into()), Marker).unwrap();
    flaky.assert_thrice(("n", [1], "/", 2, 5, "a", ["b"], 7, "e"));
}

#[test]
#[expect(clippy::toplevel_ref_arg)]
fn ref_and_raw_bindings_work() {
    #[retry(backoff = "none")]
    fn send(flaky: &Flaky, ref borrowed: String, r#type: String) -> io::Result<usize> {
        flaky.call((borrowed, r#type))
    }
    let flaky = Flaky::new();
    send(&flaky, "a".into(), "b".into()).unwrap();
    flaky.assert_thrice(("a", "b"));
}

#[tokio::test]
async fn an_unnamed_guard_lives_through_all_tries() {
    #[retry(backoff = "none")]
    fn blocking(flaky: &Flaky, watched: &Rc<()>, _: Rc<()>, _named: Rc<()>) -> io::Result<usize> {
        flaky.call(Rc::strong_count(watched))
    }
    #[retry(backoff = "none")]
    async fn awaited(
        flaky: &Flaky,
        watched: &Rc<()>,
        _: Rc<()>,
        _named: Rc<()>,
    ) -> io::Result<usize> {
        flaky.call(Rc::strong_count(watched))
    }
    let (flaky, guard) = (Flaky::new(), Rc::new(()));
    blocking(&flaky, &guard, guard.clone(), guard.clone()).unwrap();
    flaky.assert_thrice(3);
    awaited(&flaky, &guard, guard.clone(), guard.clone()).await.unwrap();
    flaky.assert_thrice(3);
    assert_eq!(Rc::strong_count(&guard), 1);
}

#[test]
fn generics_lifetimes_and_impl_trait_work() {
    #[retry(backoff = "none")]
    fn send<'a, T, U: Debug + ?Sized, const N: usize>(
        flaky: &Flaky,
        consumed: T,
        borrowed: &'a U,
        cow: Cow<'a, str>,
        path: impl AsRef<str>,
        into: impl Into<String> + Clone,
        array: [u8; N],
    ) -> io::Result<&'a U>
    where
        T: Clone + Debug,
    {
        flaky.call((consumed, borrowed, cow.into_owned(), path.as_ref(), into.into(), array))?;
        Ok(borrowed)
    }
    let flaky = Flaky::new();
    assert_eq!(send(&flaky, vec![1], "b", "c".into(), "p", "i", [2]).unwrap(), "b");
    flaky.assert_thrice(([1], "b", "c", "p", "i", [2]));
}

#[tokio::test]
async fn an_argument_that_is_not_clone_stays_in_place() {
    #[retry(backoff = "none")]
    async fn send(
        flaky: &Flaky,
        token: NotClone,
        callback: Box<dyn Fn() -> u8>,
    ) -> io::Result<usize> {
        flaky.call((&token, callback()))
    }
    let flaky = Flaky::new();
    send(&flaky, NotClone(1), Box::new(|| 2)).await.unwrap();
    flaky.assert_thrice((NotClone(1), 2));
}

#[test]
fn kept_arguments_carry_their_changes_over() {
    #[retry(backoff = "none", keep = [offset, next, big])]
    fn resume(
        flaky: &Flaky,
        mut offset: u32,
        mut next: impl FnMut() -> u8,
        big: CountsClones,
    ) -> io::Result<usize> {
        offset += 10;
        flaky.call((offset, next(), big.0.get()))
    }
    let (flaky, mut letters) = (Flaky::new(), 1..);
    resume(&flaky, 0, || letters.next().unwrap(), CountsClones(Rc::default())).unwrap();
    assert_eq!(flaky.seen(), ["(10, 1, 0)", "(20, 2, 0)", "(30, 3, 0)"]);
}

#[test]
fn pinned_and_optional_mut_references_work() {
    #[retry(backoff = "none", keep = [log])]
    fn bump(
        flaky: &Flaky,
        mut count: Pin<&mut u8>,
        mut log: Option<&mut Vec<u8>>,
    ) -> io::Result<usize> {
        *count += 1;
        if let Some(log) = &mut log {
            log.push(*count);
        }
        flaky.call(())
    }
    let mut log = Vec::new();
    bump(&Flaky::new(), pin!(0), Some(&mut log)).unwrap();
    assert_eq!(log, [1, 2, 3]);
}

#[test]
fn the_last_try_clones_only_if_something_can_need_it() {
    #[retry(backoff = "none")]
    fn plain(value: CountsClones) -> io::Result<()> {
        drop(value);
        Err(timed_out())
    }
    #[retry(backoff = "none", decide = |_, _| Decision::Retry)]
    fn decided(value: CountsClones) -> io::Result<()> {
        drop(value);
        Err(timed_out())
    }
    #[retry(backoff = "none", on_give_up = |_| value.0.set(value.0.get() * 10))]
    fn named(value: CountsClones) -> io::Result<()> {
        drop(value);
        Err(timed_out())
    }
    let clones = |function: fn(CountsClones) -> io::Result<()>| {
        let count = Rc::new(Cell::new(0));
        function(CountsClones(count.clone())).unwrap_err();
        count.get()
    };
    assert_eq!([clones(plain), clones(decided), clones(named)], [2, 3, 30]);
}

#[test]
fn a_hook_sees_the_restored_argument_and_its_change_lasts() {
    #[retry(backoff = "none", on_retry = |_| url.push('!'))]
    fn send(flaky: &Flaky, mut url: String) -> io::Result<usize> {
        url.push('?');
        flaky.call(url)
    }
    let flaky = Flaky::new();
    send(&flaky, "a".into()).unwrap();
    assert_eq!(flaky.seen(), [r#""a?""#, r#""a!?""#, r#""a!!?""#]);
}

#[test]
fn conditional_arguments_work() {
    #[retry(backoff = "none")]
    fn send(
        flaky: &Flaky,
        #[cfg(test)] value: String,
        #[cfg(not(test))] value: &mut u8,
        #[cfg(not(test))] gone: String,
    ) -> io::Result<usize> {
        #[cfg(not(test))]
        drop(gone);
        flaky.call(value)
    }
    let flaky = Flaky::new();
    send(&flaky, "a".into()).unwrap();
    flaky.assert_thrice("a");
}

#[test]
#[expect(non_snake_case)]
fn a_mut_argument_with_a_capital_is_restored() {
    #[retry(backoff = "none")]
    fn send(flaky: &Flaky, mut X: Vec<u8>) -> io::Result<usize> {
        X.push(1);
        flaky.call(&X)
    }
    let flaky = Flaky::new();
    send(&flaky, Vec::new()).unwrap();
    flaky.assert_thrice([1]);
}
