//! One mistake gives exactly one error, on its token.

use std::fs;

#[test]
fn each_mistake_gets_its_message() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/*.rs");
    // Run from here so that trybuild compiles one set of dependencies, not two.
    cases.compile_fail("retry-queue/tests/ui/*.rs");
}

/// Holds the snapshots to the marks in the sources, so that a follow-on error cannot slip in when
/// they are regenerated.
#[test]
fn each_line_marked_as_a_mistake_has_exactly_one_error_and_no_other_line_has_any() {
    let paths = fs::read_dir("tests/ui").unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = paths.filter(|path| path.extension().unwrap() == "rs").collect();
    assert!(!sources.is_empty());
    for path in sources {
        let source = fs::read_to_string(&path).unwrap();
        let marked: Vec<usize> = (1..)
            .zip(source.lines())
            .filter(|(_, line)| line.ends_with("//~"))
            .map(|(number, _)| number)
            .collect();

        let snapshot = fs::read_to_string(path.with_extension("stderr")).unwrap();
        let diagnostics = snapshot
            .split("\n\n")
            .filter(|text| text.starts_with("error") || text.starts_with("warning"));
        let line_of = |text: &str| {
            text.split_once(".rs:").unwrap().1.split(':').next().unwrap().parse().unwrap()
        };
        let mut reported: Vec<usize> = diagnostics.map(line_of).collect();
        reported.sort_unstable();
        assert_eq!(reported, marked, "{}", path.display());
    }
}
