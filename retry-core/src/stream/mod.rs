//! A stream that is opened again when it fails: the builder here, and its connections in `reading`.

#![expect(clippy::type_complexity, reason = "each hook adds one type to those that there are")]

mod boxed;
mod reading;

use core::borrow::Borrow;
use core::fmt;

pub use boxed::BoxRetryStream;
use futures_core::Stream;
use pin_project_lite::pin_project;
use reading::Phase;

use crate::Profile;
use crate::driver::Driver;
use crate::driver::errors::{Aborter, ByDisplay};
use crate::driver::hooks::Label;
use crate::driver::options::{BY_TYPE, ByType, HookSet, Overrides, option_methods};
use crate::driver::setup::Setup;
use crate::engine::Permit;
use crate::sleep::alarm::Alarm;
use crate::text::Site;

pin_project! {
    /// A stream that is opened again when it fails, from a cursor that its items advance: a download by
    /// offset, a subscription by event id.
    ///
    /// After each item the tries, the back-off and the deadline start afresh. If the profile has a
    /// `reset_after`, they do so only after a connection that lasted that long. For the guards and
    /// for `on_success`, a connection that gives an item counts as one success, and its later
    /// failure as one failure. Like any attempt, a connection is not interrupted by
    /// [`cancel`](Self::cancel); drop the stream for that. The profile's timeout limits the
    /// opening, and each wait for an item. The stream ends when the inner one does, unless it is to
    /// [reopen](Self::reopen_at_end), or after an error that is not retried.
    ///
    /// [`classify_ok`](Self::classify_ok) and [`until`](Self::until) see each item. An item that
    /// they reject is requested again on a new connection. If that failure is not retried, the item
    /// is yielded and reading continues.
    ///
    /// It is a `Stream` if the error has `Display`, classes or [`classify`](Self::classify), and
    /// `From<Aborted>` or [`aborted`](Self::aborted).
    ///
    /// ```
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// use futures_util::{TryStreamExt, stream};
    /// use retry_core::{Profile, RetryStream};
    /// use std::io;
    ///
    /// // Each connection gives two of the five numbers, and is then cut.
    /// async fn connect(from: u32) -> io::Result<impl stream::Stream<Item = io::Result<u32>>> {
    ///     let cut = || Err(io::ErrorKind::ConnectionReset.into());
    ///     Ok(stream::iter((from..5).map(move |n| if n < from + 2 { Ok(n) } else { cut() })))
    /// }
    ///
    /// let numbers = RetryStream::new(Profile::new(), 0, connect, |next, number| *next = number + 1);
    /// assert_eq!(numbers.try_collect::<Vec<_>>().await.unwrap(), [0, 1, 2, 3, 4]);
    /// # });
    /// ```
    #[must_use = "a stream does nothing until it is polled"]
    pub struct RetryStream<P, Cursor, Open, Advance, Opening, S, T, E, Hooks = ByType>
    where
        Hooks: Aborter<E>,
    {
        driver: Driver<Setup<P, (Hooks, ByDisplay)>, T, E, (), Hooks::Previous>,
        overrides: Overrides,
        reopens_at_end: bool,
        permit: Permit,
        cursor: Cursor,
        open: Open,
        advance: Advance,
        #[pin]
        phase: Phase<Opening, S>,
        #[pin]
        alarm: Alarm,
    }
}

impl<P, Cursor, Open, Advance, Opening, S, T, E>
    RetryStream<P, Cursor, Open, Advance, Opening, S, T, E>
{
    /// `open` makes the stream from a cursor, and `advance` moves the cursor past an item. The profile
    /// is a `Profile`, an `Arc` of one or a reference.
    #[track_caller]
    pub fn new(profile: P, cursor: Cursor, open: Open, advance: Advance) -> Self
    where
        P: Borrow<Profile>,
        Cursor: Clone,
        Open: FnMut(Cursor) -> Opening,
        Opening: Future<Output = Result<S, E>>,
        S: Stream<Item = Result<T, E>>,
        Advance: FnMut(&mut Cursor, &T),
    {
        let rules = profile.borrow().rules.at(Site::caller());
        Self {
            driver: Driver::new(Setup::new(rules, profile, (BY_TYPE, ByDisplay))),
            overrides: Overrides::default(),
            reopens_at_end: false,
            permit: Permit::new(),
            cursor,
            open,
            advance,
            phase: Phase::New,
            alarm: Alarm::new(None),
        }
    }
}

impl<P, Cursor, Open, Advance, Opening, S, T, E, H: Aborter<E>>
    RetryStream<P, Cursor, Open, Advance, Opening, S, T, E, H>
{
    fn map_hooks<H2: Aborter<E>>(
        self,
        change: impl FnOnce(H) -> H2,
    ) -> RetryStream<P, Cursor, Open, Advance, Opening, S, T, E, H2> {
        let Self { driver, overrides, reopens_at_end, permit, cursor, open, advance, phase, alarm } =
            self;
        let Setup { rules, guards, token, hooks: (hooks, text) } = driver.setup;
        let setup = Setup { rules, guards, token, hooks: (change(hooks), text) };
        let mut changed = Driver::new(setup);
        changed.call = driver.call;
        RetryStream {
            driver: changed,
            overrides,
            reopens_at_end,
            permit,
            cursor,
            open,
            advance,
            phase,
            alarm,
        }
    }

    fn hook_set(&mut self) -> &mut H {
        &mut self.driver.setup.hooks.0
    }

    /// Treats the normal end of the inner stream as a failure of class `Disconnected`, as suits a
    /// watch or server-sent events. `when` and `decide` are not asked about it, and no guard counts
    /// it as a failure. If it is not retried, the last item is the error for
    /// [`Aborted::StreamEnded`](crate::Aborted::StreamEnded).
    pub fn reopen_at_end(mut self) -> Self {
        self.reopens_at_end = true;
        self
    }

    /// Where the stream would be opened again: past the last item that it gave.
    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }
}

impl<P, Cursor, Open, Advance, Opening, S, T, E, H, C, A: Aborter<E>>
    RetryStream<P, Cursor, Open, Advance, Opening, S, T, E, HookSet<H, C, A>>
{
    option_methods! {
        builder: [RetryStream<P, Cursor, Open, Advance, Opening, S, T, E,] [>],
        closure: FnMut,
        value: T [],
        error: E [],
        checked_error: (),
        panics: crate::panics::Uncaught,
    }

    /// Adds a label, such as a URL or a topic, to this stream's events. It is formatted only after
    /// a failure, and its secrets are masked.
    pub fn label<D: fmt::Display>(
        self,
        label: D,
    ) -> RetryStream<P, Cursor, Open, Advance, Opening, S, T, E, HookSet<(H, Label<D>), C, A>> {
        self.with_hook(Label(label))
    }
}

impl<P, Cursor: fmt::Debug, Open, Advance, Opening, S, T, E, H: Aborter<E>> fmt::Debug
    for RetryStream<P, Cursor, Open, Advance, Opening, S, T, E, H>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryStream")
            .field("cursor", &self.cursor)
            .field("failures", &self.driver.call.progress().failures)
            .finish_non_exhaustive()
    }
}
