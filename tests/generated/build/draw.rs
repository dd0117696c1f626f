//! Draws many cases for a driver, and keeps a few that cover all that the many do.

use fastrand::Rng;

use crate::table::{Driver, PLAIN, Row, TABLE};

const CANDIDATES: usize = 800;

const EXACT: &[&str] =
    &["none", "fixed(1m)", "linear(20s)", "exp(10s, max = 1h)", "fib(1m, max = 1h)"];
const RANDOM: &[&str] = &["exp(1s, max = 1h, jitter = full)", "decorrelated(1s, max = 1h)"];

/// The sorts of error type. `tests/drivers/errors.rs` has a type of each name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Derived,
    Boxed,
    Anyhow,
    Plain,
}

/// Where an option is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// There is no profile.
    Alone,
    BesideProfile,
    /// The profile has another value for it.
    OverProfile,
    InProfile,
}

pub struct Given {
    /// An index into [`TABLE`].
    index: usize,
    pub place: Place,
}

impl Given {
    pub fn row(&self) -> &'static Row {
        &TABLE[self.index]
    }
}

pub struct Case {
    pub driver: Driver,
    pub sort: Sort,
    pub policy: String,
    /// `Alone` if the case has no profile. `BesideProfile` is not used.
    pub policy_place: Place,
    /// An attribute says `policy = …`, and not `tries` and the rest.
    pub is_policy_a_value: bool,
    /// In the order in which they are written.
    pub options: Vec<Given>,
}

pub fn covering(driver: Driver, rng: &mut Rng) -> Vec<Case> {
    let with_goals = |case: Case| (case.goals(), case);
    let mut candidates: Vec<_> = (0..CANDIDATES).map(|_| with_goals(draw(driver, rng))).collect();
    let (mut is_met, mut kept) = (vec![false; goal(KINDS_OF_GOAL, 0, 0)], Vec::new());
    loop {
        let gain = |goals: &[usize]| goals.iter().filter(|goal| !is_met[**goal]).count();
        let gains = candidates.iter().map(|(goals, _)| gain(goals));
        let Some((1.., best)) = gains.zip(0..).max() else { return kept };
        let (goals, case) = candidates.swap_remove(best);
        for goal in goals {
            is_met[goal] = true;
        }
        kept.push(case);
    }
}

const KINDS_OF_GOAL: usize = 5;

fn goal(kind: usize, first: usize, second: usize) -> usize {
    (kind * TABLE.len() + first) * TABLE.len() + second
}

impl Case {
    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| names.contains(&option.row().name))
    }

    /// What this case covers: each option in its place, with the sort of error, and beside each other.
    fn goals(&self) -> Vec<usize> {
        let sort = self.sort as usize;
        let policy = 2 * self.policy_place as usize + usize::from(self.is_policy_a_value);
        let mut goals = vec![goal(0, 0, policy), goal(0, 1 + sort, self.options.len().min(1))];
        goals.extend(self.policy.contains("last_try").then(|| goal(0, 5, policy)));
        let is_plain = self.driver == Driver::Function
            && policy == 0
            && !self.policy.contains("deadline")
            && self.options.iter().all(|option| PLAIN.contains(&option.row().name));
        for (position, option) in self.options.iter().enumerate() {
            goals.push(goal(1, option.index, option.place as usize));
            goals.push(goal(2, option.index, sort));
            goals.extend(is_plain.then(|| goal(3, option.index, 0)));
            for later in &self.options[position + 1..] {
                let (first, second) = (option.index, later.index);
                // The macro reads all of its options before it uses one, so their order is not a goal.
                let is_swapped = self.driver.is_attribute() && first > second;
                goals.push(if is_swapped {
                    goal(4, second, first)
                } else {
                    goal(4, first, second)
                });
            }
        }
        goals
    }
}

fn draw(driver: Driver, rng: &mut Rng) -> Case {
    use Place::{Alone, InProfile, OverProfile};

    let sorts: &[Sort] = match driver {
        Driver::Middleware => &[Sort::Anyhow],
        Driver::PolicyRetries => &[Sort::Derived],
        Driver::ProfileRetries => &[Sort::Derived, Sort::Boxed, Sort::Anyhow],
        _ => &[Sort::Derived, Sort::Boxed, Sort::Anyhow, Sort::Plain],
    };
    let policy_places: &[Place] = match driver {
        Driver::Function | Driver::AsyncFunction => &[Alone, Alone, InProfile, OverProfile],
        Driver::Closure | Driver::AsyncClosure => &[Alone, InProfile],
        Driver::PolicyRetries | Driver::Job => &[Alone],
        _ => &[InProfile],
    };
    let policy_place = *rng.choice(policy_places).unwrap();
    let is_function = matches!(driver, Driver::Function | Driver::AsyncFunction);
    let mut case = Case {
        driver,
        sort: *rng.choice(sorts).unwrap(),
        policy: String::new(),
        policy_place,
        is_policy_a_value: is_function && policy_place == Alone && rng.u8(..4) == 0,
        options: Vec::new(),
    };

    // From hardly any option to nearly all.
    let (density, is_plain) = (rng.f64(), rng.u8(..5) == 0);
    let mut indexes: Vec<usize> = (0..TABLE.len()).collect();
    rng.shuffle(&mut indexes);
    for index in indexes {
        let name = TABLE[index].name;
        // HTTP retries only what has a class.
        let is_needed = driver == Driver::Middleware && name == "on";
        let is_drawn = rng.f64() < density && (!is_plain || PLAIN.contains(&name));
        if (is_needed || is_drawn) && !case.has(&[name]) {
            let place = rng.choice(places(&case, &TABLE[index]));
            case.options.extend(place.map(|place| Given { index, place }));
        }
    }
    case.policy = policy(&case, rng);
    make_valid(&mut case);
    case
}

fn places(case: &Case, row: &Row) -> Vec<Place> {
    let (is_written, has_profile) =
        (row.drivers.contains(&case.driver), case.policy_place != Place::Alone);
    let places = [
        (Place::Alone, is_written && !has_profile),
        (Place::BesideProfile, is_written && has_profile),
        (Place::OverProfile, is_written && has_profile && row.decoy.is_some()),
        (Place::InProfile, has_profile && row.can_be_held_in(case.driver)),
    ];
    places.into_iter().filter_map(|(place, is_possible)| is_possible.then_some(place)).collect()
}

/// Mends what would not compile.
fn make_valid(case: &mut Case) {
    let can_abort = case.has(&["timeout", "breaker", "throttle", "cancel"]);
    let has_profile = case.policy_place != Place::Alone;
    let catches_panics = case.has(&["catch_panics"]) && !has_profile;
    let has_one_try = case.policy.starts_with("tries = 1,");
    case.options.retain(|option| match option.row().name {
        "aborted" => can_abort,
        "hedge" => !has_one_try,
        "catch_panics" => catches_panics,
        "on" | "when" => !catches_panics,
        _ => true,
    });

    if case.sort == Sort::Plain && (has_profile || case.has(&["on", "except", "throttle"])) {
        // A closure's `on` checks for classes as it is called, so `classify` comes first.
        let index = TABLE.iter().position(|row| row.name == "classify").unwrap();
        let place = if has_profile { Place::BesideProfile } else { Place::Alone };
        case.options.retain(|option| option.index != index);
        case.options.insert(0, Given { index, place });
    }
}

fn policy(case: &Case, rng: &mut Rng) -> String {
    let is_job = case.driver == Driver::Job;
    let has_deadline = !is_job && rng.u8(..3) == 0;
    // A queue's jitter is drawn on another task, and real time would show in a deadline's.
    let is_exact = has_deadline || is_job || rng.bool();
    let backoff = rng.choice(if is_exact { EXACT } else { RANDOM }).unwrap();
    let is_unlimited = !backoff.starts_with("linear") && rng.u8(..5) == 0;
    let tries = if is_unlimited { "forever".to_owned() } else { rng.u32(1..9).to_string() };
    // Between two whole seconds, so that real time cannot tip a verdict.
    let deadline = match has_deadline {
        false => "",
        // Shorter than a throttle may hold its callers.
        true if case.has(&["throttle"]) => ", deadline = \"50500ms\"",
        true => ", deadline = \"200500ms\"",
    };
    let last_try = if has_deadline && rng.bool() { ", last_try = \"20250ms\"" } else { "" };
    format!("tries = {tries}, backoff = \"{backoff}\"{deadline}{last_try}")
}
