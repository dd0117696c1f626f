//! Back-off text: a strategy, its waits, then modifiers.

use crate::cursor::{Cursor, parse_all};
use crate::duration::duration;
use crate::error::{ParseError, Problem};
use crate::{Curve, MAX_STEPS, Schedule, Spread, Steps};

const STRATEGIES: &[&str] = &["none", "fixed", "linear", "exp", "fib", "decorrelated", "steps"];
const STRATEGY_SYNONYMS: &[(&str, &str)] = &[
    ("exponential", "exp"),
    ("expo", "exp"),
    ("fibonacci", "fib"),
    ("constant", "fixed"),
    ("const", "fixed"),
    ("interval", "fixed"),
    ("delay", "fixed"),
    ("incremental", "linear"),
    ("immediate", "none"),
    ("no_delay", "none"),
    ("schedule", "steps"),
    ("list", "steps"),
];
const MODIFIER_SYNONYMS: &[(&str, &str)] = &[
    ("floor", "min"),
    ("minimum", "min"),
    ("min_delay", "min"),
    ("cap", "max"),
    ("limit", "max"),
    ("maximum", "max"),
    ("max_delay", "max"),
    ("max_wait", "max"),
    ("max_interval", "max"),
    ("multiplier", "factor"),
    ("base", "factor"),
    ("increment", "step"),
    ("random", "jitter"),
    ("randomization_factor", "jitter"),
];

/// Parses back-off text such as `exp(1s, max = 1m)`.
///
/// # Errors
/// When the text does not follow the grammar.
pub fn parse_backoff(text: &str) -> Result<Schedule, ParseError> {
    parse_all(text, backoff)
}

pub(crate) fn backoff(cursor: &mut Cursor<'_>) -> Result<Schedule, ParseError> {
    let start = *cursor;
    if !cursor.peek_number().is_empty() {
        return Err(
            cursor.error(Problem::Rule("a wait needs a strategy, as in `fixed(1s)` or `exp(1s)`"))
        );
    }
    let strategy = cursor.keyword("strategy", STRATEGIES, STRATEGY_SYNONYMS)?;
    let mut schedule = Schedule { curve: Curve::None, min: 0, max: None, spread: Spread::None };
    if strategy == "none" {
        if cursor.eat("(") {
            cursor.require(")", "`)`, as `none` takes no arguments,")?;
        }
        return Ok(schedule);
    }

    cursor.require("(", "`(` and the first wait, as in `exp(1s)`,")?;
    schedule.curve = match strategy {
        "steps" => Curve::Steps(steps(cursor)?),
        "fixed" => Curve::Fixed(duration(cursor)?),
        "linear" => duration(cursor).map(|first| Curve::Linear(first, first))?,
        "exp" => Curve::Exp(duration(cursor)?, 2.0),
        "fib" => Curve::Fib(duration(cursor)?),
        _ => Curve::Decorrelated(duration(cursor)?),
    };
    modifiers(cursor, &mut schedule)?;
    if matches!(schedule.curve, Curve::Decorrelated(_)) && schedule.max.is_none() {
        let rule = "`decorrelated` needs a cap, as in `decorrelated(1s, max = 1m)`";
        return Err(start.error(Problem::Rule(rule)));
    }
    Ok(schedule)
}

fn steps(cursor: &mut Cursor<'_>) -> Result<Steps, ParseError> {
    let mut steps = Steps::EMPTY;
    for index in 0..MAX_STEPS {
        steps.waits[index] = duration(cursor)?;
        steps.repeats[index] = if cursor.eat_word("x") || cursor.eat("×") {
            cursor.number("a repeat count of 1 or more", |&count: &u32| count > 0)?
        } else {
            1
        };
        let mut ahead = *cursor;
        if !ahead.eat(",") || ahead.peek_number().is_empty() {
            return Ok(steps);
        }
        *cursor = ahead;
    }
    Err(cursor.error(Problem::Rule("`steps` takes 16 entries at most; repeat one as in `24h x3`")))
}

fn modifiers(cursor: &mut Cursor<'_>, schedule: &mut Schedule) -> Result<(), ParseError> {
    let names: &[&str] = match schedule.curve {
        Curve::Linear(..) => &["min", "max", "jitter", "step"],
        Curve::Exp(..) => &["min", "max", "jitter", "factor"],
        Curve::Decorrelated(_) => &["max"],
        _ => &["min", "max", "jitter"],
    };
    let mut given = [false; 4];
    while !cursor.eat(")") {
        cursor.require(",", "`,` or `)`")?;
        if cursor.eat(")") {
            break;
        }
        let start = *cursor;
        let name = cursor.keyword("modifier", names, MODIFIER_SYNONYMS)?;
        let index = names.iter().take_while(|known| **known != name).count();
        if core::mem::replace(&mut given[index], true) {
            return Err(start.error(Problem::Repeated));
        }
        cursor.require("=", "`=` and a value")?;
        match (name, &mut schedule.curve) {
            ("min", _) => schedule.min = duration(cursor)?,
            ("max", _) => schedule.max = Some(duration(cursor)?),
            ("step", Curve::Linear(_, step)) => *step = duration(cursor)?,
            ("factor", Curve::Exp(_, factor)) => {
                *factor =
                    cursor.number("a factor of 1 or more", |f: &f64| f.is_finite() && *f >= 1.0)?;
            }
            _ => schedule.spread = spread(cursor)?,
        }
        if schedule.max.is_some_and(|max| schedule.min > max) {
            return Err(
                start.error(Problem::Rule("`min` is above `max`; lower it, or raise `max`"))
            );
        }
    }
    Ok(())
}

fn spread(cursor: &mut Cursor<'_>) -> Result<Spread, ParseError> {
    for (word, spread) in [("full", Spread::Full), ("equal", Spread::Equal), ("none", Spread::None)]
    {
        if cursor.eat_word(word) {
            return Ok(spread);
        }
    }
    let percent =
        cursor.number("`full`, `equal` or a percentage up to `100%`", |p: &f64| *p <= 100.0)?;
    cursor.require("%", "`%`, as in `jitter = 25%`,")?;
    Ok(Spread::Percent(percent))
}
