//! The rate at which a throttle lets attempts through. No I/O; times are in seconds.
//!
//! It follows TCP's CUBIC. The rate falls to just under what the service was accepting, stays near
//! that for a while, and then climbs ever faster in search of a higher limit. While the service's
//! rate is unknown, it uses slow start: each success raises the rate. The numbers are tuned on
//! benchmarks/overload.

const FLOOR: f64 = 1.0;
/// The share of the ceiling that the rate falls to.
const FALL_TO: f64 = 0.97;
/// One round of refusals lowers the ceiling to no less than this share of its value.
const STEEPEST_FALL_TO: f64 = 0.7;
/// The seconds from a fall until the rate is back at the ceiling.
const PLATEAU: f64 = 6.0;
/// A hint pauses every caller, so after one the plateau is up to this much longer, which delays the
/// next refusal.
const LONGER_PLATEAU: f64 = 8.0;
/// The time scale of the growth after the plateau. The rate doubles within three times this.
const CLIMB: f64 = 3.0;
/// Pacing stops this many seconds after the last fall, when the rate is too high to limit anything.
const PACING_ENDS_AFTER: u8 = 35;

/// The pause after a round of refusals that has no hint. It doubles while nothing is accepted, so
/// that callers waste few tries on a rate limit whose window is used up.
const FIRST_PAUSE: f64 = 0.02;
const LONGEST_PAUSE: f64 = 1.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    /// The best guess at the service's limit.
    ceiling: f64,
    fell_at: f64,
    plateau: f64,
    is_slow_start: bool,
    /// Rounds of refusals in a row, with nothing accepted between them.
    rounds_without_success: i32,
}

impl Pace {
    /// `accepted` is the measured rate.
    pub(super) fn start(accepted: f64, now: f64) -> Self {
        Self {
            ceiling: accepted.max(FLOOR),
            fell_at: now,
            plateau: PLATEAU,
            is_slow_start: true,
            rounds_without_success: 1,
        }
    }

    /// The attempts per second that are allowed.
    pub(super) fn rate(&self, now: f64) -> f64 {
        let past = (now - self.fell_at).clamp(0.0, PACING_ENDS_AFTER.into()) - self.plateau;
        let steps = past / if past < 0.0 { self.plateau } else { CLIMB };
        (self.ceiling * FALL_TO.powf(-steps.powi(3))).max(FLOOR)
    }

    /// Whether this many turns can come within `time`, if nothing more is refused.
    pub(super) fn can_give(&self, turns: f64, time: f64, now: f64) -> bool {
        let by_second = self.turns_by_second(now);
        let in_time = by_second.map(|(second, turns)| turns * (time - second).clamp(0.0, 1.0));
        time >= 0.0 && (turns <= self.rate(now) * time || turns <= in_time.sum::<f64>())
    }

    /// The time that this many turns take to come, if nothing more is refused.
    pub(super) fn least_time_for(&self, mut turns: f64, now: f64) -> f64 {
        for (second, in_second) in self.turns_by_second(now) {
            if turns <= in_second {
                return second + turns / in_second;
            }
            turns -= in_second;
        }
        PACING_ENDS_AFTER.into()
    }

    /// Each second from `now` on, and the turns that come in it if every attempt is accepted.
    fn turns_by_second(&self, now: f64) -> impl Iterator<Item = (f64, f64)> {
        (0..=PACING_ENDS_AFTER).map(f64::from).map(move |second| {
            let growth = if self.is_slow_start { second.exp() } else { 1.0 };
            (second, self.rate(now + second) * growth)
        })
    }

    pub(super) fn has_expired(&self, now: f64) -> bool {
        now - self.fell_at >= f64::from(PACING_ENDS_AFTER)
    }

    /// Delays the rate's recovery by `time`, during which all callers are paused.
    pub(super) fn hold(&mut self, now: f64, time: f64) {
        self.fell_at = self.fell_at.max(now + time);
        self.plateau = self.plateau.max(PLATEAU + LONGER_PLATEAU * time.min(1.0));
    }

    pub(super) fn rise(&mut self) {
        self.rounds_without_success = 0;
        if self.is_slow_start {
            self.ceiling += 1.0;
        }
    }

    /// Lowers the rate after a round of refusals.
    pub(super) fn fall(&mut self, accepted: f64, now: f64) {
        let rate = self.rate(now);
        // Limit the fall: just after a pause the measured rate is low, whatever the service's limit
        // is.
        let least = rate.min(self.ceiling) * STEEPEST_FALL_TO;
        self.ceiling = accepted.clamp(least, rate).max(FLOOR);
        self.is_slow_start = self.rounds_without_success > 0 && accepted < least.max(2.0 * FLOOR);
        self.rounds_without_success = self.rounds_without_success.saturating_add(1);
        (self.fell_at, self.plateau) = (now, PLATEAU);
    }

    pub(super) fn pause(&self) -> f64 {
        (FIRST_PAUSE * 2_f64.powi(self.rounds_without_success.min(16) - 1)).min(LONGEST_PAUSE)
    }
}
