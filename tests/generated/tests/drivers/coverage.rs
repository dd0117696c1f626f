//! The cases that were drawn, held against the table of option by driver in docs/attribute/options.md.

use std::collections::BTreeSet;

use crate::cases::{CASES, Case};

/// The drivers of each column of that table.
const COLUMNS: [&[&str]; 7] = [
    &["Function", "AsyncFunction"],
    &["Closure", "AsyncClosure"],
    &["Layer"],
    &["Middleware"],
    &["Stream"],
    &["PolicyRetries", "ProfileRetries"],
    &["Job"],
];

/// The first four are drawn as parts of a case's policy. The next three change how the body is called or how
/// it waits, and no verdict. The rest have only one driver.
const NOT_DRAWN: &[&str] = &[
    "tries",
    "backoff",
    "deadline",
    "last_try",
    "attempt",
    "keep",
    "sleep",
    "take_back",
    "amend_request",
    "reopen_at_end",
];

fn is_refused(one: &str, other: &str) -> bool {
    [(one, other), (other, one)].iter().any(|pair| matches!(pair, ("catch_panics", "on" | "when")))
}

fn cases(column: usize) -> impl Iterator<Item = &'static Case> {
    CASES.iter().filter(move |case| COLUMNS[column].contains(&case.driver))
}

#[test]
fn an_option_is_drawn_in_just_the_drivers_that_the_docs_give_it() {
    let docs = include_str!("../../../../docs/attribute/options.md");
    let table = docs.lines().skip_while(|line| !line.starts_with("| Option | Attribute |"));
    let mut documented = BTreeSet::new();
    for row in table.skip(2).take_while(|line| line.starts_with('|')) {
        let cells: Vec<&str> = row.split('|').skip(1).map(str::trim).collect();
        let names = cells[0].split(", ").map(|name| name.trim_matches('`'));
        for name in names.filter(|name| !NOT_DRAWN.contains(name)) {
            let given = (0..COLUMNS.len()).map(|column| (name, column, cells[1 + column]));
            documented.extend(given.filter(|(.., cell)| ["yes", "profile"].contains(cell)));
        }
    }

    let mut drawn = BTreeSet::new();
    for column in 0..COLUMNS.len() {
        let options = || cases(column).flat_map(|case| case.options);
        for option in options() {
            let is_written = options().any(|other| other.name == option.name && !other.is_held);
            drawn.insert((option.name, column, if is_written { "yes" } else { "profile" }));
        }
    }
    assert_eq!(drawn.symmetric_difference(&documented).collect::<Vec<_>>(), [] as [&(_, _, _); 0]);
}

#[test]
fn each_driver_has_every_pair_of_its_options_and_each_option_with_every_sort_of_error() {
    for driver in COLUMNS.concat() {
        let cases = || CASES.iter().filter(|case| case.driver == driver);
        let names: BTreeSet<_> = cases().flat_map(|case| case.options).map(|it| it.name).collect();
        let sorts: BTreeSet<_> = cases().map(|case| case.sort).collect();
        let sorts_taken = match driver {
            "Middleware" | "PolicyRetries" => 1,
            "ProfileRetries" => 3,
            _ => 4,
        };
        assert_eq!(sorts.len(), sorts_taken, "{driver}");
        assert!(
            driver == "Job" || cases().any(|case| case.policy.contains("last_try")),
            "{driver}"
        );
        for name in &names {
            let with_it = || cases().filter(|case| case.has(name));
            for other in names.iter().filter(|other| !is_refused(name, other)) {
                assert!(with_it().any(|case| case.has(other)), "{driver}: {name} with {other}");
            }
            for sort in &sorts {
                assert!(with_it().any(|case| case.sort == *sort), "{driver}: {name} with {sort}");
            }
        }
    }
}
