use core::fmt;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use std::boxed::Box;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use super::meter::{Meter, Timeline};
use super::pace::Pace;
use crate::Aborted;
use crate::decision::Admitted;
use crate::lock::lock;
use crate::time::Clock;

/// The window over which the accepted rate is measured. Nine of its ten slices cover a second,
/// which is the usual window of a rate limit.
const MEASURED_OVER: Duration = Duration::from_millis(1111);
/// A waiter that is new or near the front checks again after this many seconds, as those ahead of
/// it may leave and the rate may rise.
const SHORT_SLEEP: f64 = 0.1;
/// Turns are kept this long for a waiter that is asleep. Then they go to whoever asks.
const TURNS_KEPT_FOR: f64 = 2.0 * SHORT_SLEEP;
/// The resolution of timers, in seconds.
const SHORTEST_SLEEP: f64 = 0.001;

/// Slows all its callers down when a service answers "slow down", and finds the rate that it accepts.
///
/// It lets everything through until an attempt fails with class
/// [`Throttled`](crate::Class::Throttled). From then on it paces the attempts of all calls that
/// share it, blocking or async, first attempts included. A server's hint pauses all those calls,
/// for `max_retry_after` at most. The rate falls with each round of refusals and recovers between
/// them, until the throttle stops limiting calls.
///
/// Callers get their turns in order, and waiting uses up no try. A turn that is further off than the
/// deadline or `max_retry_after` ends the call with [`Aborted::Throttled`].
///
/// A caller far back in the line sleeps longer, so a long line costs little CPU. If many ahead of it leave
/// at once, it oversleeps by at most the time that it has already waited, and others may pass it.
///
/// ```
/// # #[cfg(all(feature = "macros", feature = "tokio"))] {
/// use retry_core::{Throttle, retry};
/// # async fn send(_: &str) -> anyhow::Result<()> { Ok(()) }
///
/// static SEARCH: Throttle = Throttle::new();
///
/// #[retry(tries = 5, on = [Transient], throttle = SEARCH)]
/// async fn search(query: &str) -> anyhow::Result<()> {
///     send(query).await
/// }
/// # }
/// ```
#[must_use]
pub struct Throttle {
    timeline: Timeline,
    accepted: Meter,
    /// Incremented at each round of refusals. It is odd while attempts are paced.
    round: AtomicU32,
    /// Made at the first refusal.
    line: OnceLock<Arc<Mutex<WaitQueue>>>,
    #[cfg(feature = "test-util")]
    id: crate::recording::fresh_guards::GuardId,
}

struct WaitQueue {
    pace: Pace,
    /// The turns that are available, as in a token bucket. The first belongs to the first waiter,
    /// and so on.
    free_turns: f64,
    /// New turns accrue from this time on. A pause sets it to a future time.
    counted_until: f64,
    /// The waiters' numbers, in ascending order.
    waiters: VecDeque<u64>,
    next_waiter: u64,
}

/// One attempt's state at a throttle.
#[derive(Debug, Default)]
pub(crate) struct Turn {
    /// The round in which the attempt was admitted.
    round: u32,
    /// Boxed, as every future has a `Turn` and few ever wait.
    place: Option<Box<WaiterEntry>>,
}

const _: () = assert!(size_of::<Turn>() <= 16);

/// A waiter's entry in the queue. Dropping it removes the waiter.
struct WaiterEntry {
    line: Arc<Mutex<WaitQueue>>,
    number: u64,
    since: f64,
}

impl Throttle {
    /// A throttle that holds nobody back yet.
    pub const fn new() -> Self {
        Self {
            timeline: Timeline::new(),
            accepted: Meter::new(),
            round: AtomicU32::new(0),
            line: OnceLock::new(),
            #[cfg(feature = "test-util")]
            id: crate::recording::fresh_guards::GuardId::new(),
        }
    }

    /// The attempts a second that it allows, or `None` while it lets everything through.
    #[must_use]
    pub fn rate(&self) -> Option<f64> {
        forward_to_test_copy!(self.rate());
        let line = self.line.get().filter(|_| self.round.load(Relaxed) % 2 == 1)?;
        let (pace, now) = (lock(line).pace, seconds(self.timeline.now(Clock::Async)));
        (!pace.has_expired(now)).then(|| pace.rate(now))
    }

    #[inline]
    pub(crate) fn lets_through(&self, turn: &mut Turn) -> bool {
        forward_to_test_copy!(self.lets_through(turn));
        turn.round = self.round.load(Relaxed);
        let is_free = turn.round % 2 == 0;
        if is_free {
            turn.place = None;
        }
        is_free
    }

    /// Takes a turn if one is available. Otherwise joins the queue and returns how long to sleep,
    /// provided that the turn can come within `left` from now and within `longest` of joining.
    #[cold]
    pub(crate) fn take_turn(
        &self,
        turn: &mut Turn,
        left: Duration,
        longest: Duration,
        clock: Clock,
    ) -> Admitted {
        forward_to_test_copy!(self.take_turn(turn, left, longest, clock));
        let Some(shared) = self.line.get() else { return Ok(None) };
        let mut line = lock(shared);
        let now = seconds(self.timeline.now(clock));
        let position =
            turn.place.as_ref().and_then(|place| line.waiters.binary_search(&place.number).ok());
        let answer = match self.turns_missing(&mut line, position, now) {
            None => Ok(None),
            Some(missing) => {
                let held_for = (line.counted_until - now).max(0.0);
                let waited = turn.place.as_ref().map_or(0.0, |place| now - place.since);
                let longest_wait = left.as_secs_f64().min(longest.as_secs_f64() - waited);
                let sleep_time = held_for + line.sleep_time(missing, waited, now);
                let sleep_time = Duration::try_from_secs_f64(sleep_time.max(SHORTEST_SLEEP)).ok();
                let can_wait = line.pace.can_give(
                    missing,
                    longest_wait - held_for + SHORTEST_SLEEP,
                    now + held_for,
                );
                sleep_time.filter(|_| can_wait).map(Some).ok_or(Aborted::Throttled)
            }
        };
        turn.round = self.round.load(Relaxed);
        if let Ok(Some(_)) = answer {
            turn.place.get_or_insert_with(|| {
                Box::new(WaiterEntry { line: shared.clone(), number: line.join(), since: now })
            });
        } else {
            position.map(|position| line.waiters.remove(position));
            drop(line);
            turn.place = None;
        }
        answer
    }

    /// Takes a turn only if one is available that no waiter needs.
    pub(crate) fn take_free_turn(&self, turn: &mut Turn, clock: Clock) -> bool {
        forward_to_test_copy!(self.take_free_turn(turn, clock));
        self.lets_through(turn)
            || self.line.get().is_none_or(|line| {
                self.turns_missing(&mut lock(line), None, seconds(self.timeline.now(clock)))
                    .is_none()
            })
    }

    /// Takes a turn for the waiter at `position`, or says how many must come first.
    #[expect(clippy::cast_precision_loss, reason = "a line is far shorter than 2^52")]
    fn turns_missing(
        &self,
        line: &mut WaitQueue,
        position: Option<usize>,
        now: f64,
    ) -> Option<f64> {
        if line.pace.has_expired(now) {
            let round = self.round.load(Relaxed);
            self.round.store(round.wrapping_add(round % 2), Relaxed);
            return None;
        }
        let rate = line.pace.rate(now);
        // Without this limit, sleepers whose turns came early would all go at once.
        let most_kept = 2.0 + TURNS_KEPT_FOR * rate;
        if now > line.counted_until {
            let new_turns = (now - line.counted_until) * rate;
            // Beyond one turn for each waiter, keep only one turn and those that accrue in two
            // timer ticks.
            let most =
                (line.waiters.len() as f64 + 1.0 + 2.0 * SHORTEST_SLEEP * rate).min(most_kept);
            (line.free_turns, line.counted_until) = ((line.free_turns + new_turns).min(most), now);
        }
        let missing = position.unwrap_or(line.waiters.len()) as f64 + 1.0 - line.free_turns;
        let front_is_asleep = line.free_turns >= most_kept;
        if missing > 0.0 && !front_is_asleep || now < line.counted_until {
            return Some(missing.max(0.0));
        }
        line.free_turns -= 1.0;
        None
    }

    #[inline]
    pub(crate) fn accepted(&self, clock: Clock) {
        forward_to_test_copy!(self.accepted(clock));
        self.accepted.count(self.timeline.now(clock), MEASURED_OVER);
        if let (1, Some(line)) = (self.round.load(Relaxed) % 2, self.line.get()) {
            lock(line).pace.rise();
        }
    }

    #[cold]
    #[expect(clippy::cast_precision_loss, reason = "the count is far below 2^52")]
    pub(crate) fn refused(&self, turn: &Turn, hint: Option<Duration>, clock: Clock) {
        forward_to_test_copy!(self.refused(turn, hint, clock));
        let nanos = self.timeline.now(clock);
        // Measure over at least a second, so that an initial burst is not taken for a sustained
        // rate.
        let span = seconds(Meter::span(nanos, MEASURED_OVER)).max(1.0);
        let (now, accepted) =
            (seconds(nanos), self.accepted.total(nanos, MEASURED_OVER) as f64 / span);
        let mut line = lock(self.line.get_or_init(|| WaitQueue::new(Pace::start(accepted, now))));
        let round = self.round.load(Relaxed);
        let mut pause = hint.map_or(0.0, |hint| hint.as_secs_f64());
        // Lower the rate once per round: the refusals of other attempts that were already in flight
        // add no information.
        if round % 2 == 0 || turn.round == round {
            if round % 2 == 0 {
                line.pace = Pace::start(accepted, now);
            } else {
                line.pace.fall(accepted, now);
            }
            self.round.store((round | 1).wrapping_add(2 * (round % 2)), Relaxed);
            pause = hint.map_or(line.pace.pause(), |_| pause);
            line.free_turns = 1.0;
        }
        line.counted_until = line.counted_until.max(now + pause);
        line.pace.hold(now, pause);
    }
}

impl WaitQueue {
    fn new(pace: Pace) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self {
            pace,
            free_turns: 0.0,
            counted_until: 0.0,
            waiters: VecDeque::new(),
            next_waiter: 0,
        }))
    }

    /// How long a waiter sleeps, once any pause is over, while `missing` turns must come before its own.
    ///
    /// The sleeps double with the time already waited, and then halve with the time remaining, so
    /// their number is logarithmic in the wait. The time remaining is a lower bound, because
    /// nothing wakes a waiter early.
    fn sleep_time(&self, missing: f64, waited: f64, now: f64) -> f64 {
        let at_this_rate = missing / self.pace.rate(now);
        if at_this_rate <= SHORT_SLEEP {
            return at_this_rate;
        }
        let to_go = self.pace.least_time_for(missing, now.max(self.counted_until));
        (to_go / 2.0).min(waited).max(SHORT_SLEEP)
    }

    fn join(&mut self) -> u64 {
        self.next_waiter += 1;
        self.waiters.push_back(self.next_waiter);
        self.next_waiter
    }
}

impl Drop for WaiterEntry {
    fn drop(&mut self) {
        let mut line = lock(&self.line);
        if let Ok(position) = line.waiters.binary_search(&self.number) {
            line.waiters.remove(position);
        }
    }
}

impl Default for Throttle {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "test-util")]
impl crate::recording::fresh_guards::Guard for Throttle {
    fn id(&self) -> &crate::recording::fresh_guards::GuardId {
        &self.id
    }

    fn unused(&self) -> Self {
        Self::new()
    }
}

impl fmt::Debug for Throttle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Throttle").field("rate", &self.rate()).finish()
    }
}

impl fmt::Debug for WaiterEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WaiterEntry").field(&self.number).finish()
    }
}

fn seconds(nanos: u64) -> f64 {
    Duration::from_nanos(nanos).as_secs_f64()
}
