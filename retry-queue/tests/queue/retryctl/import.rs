//! `retryctl export` and `retryctl import`.

use std::fs::{self, File};

use serde_json::Value;

use crate::retryctl::commands::{filled, program, retryctl, run};
use crate::support::{Place, assert_has};

const FIXTURE: &str = include_str!("../../fixtures/format-1.jsonl");

/// The first four jobs: a running one would change on its way in.
fn sample() -> String {
    FIXTURE.split_inclusive('\n').take(4).collect()
}

fn import(place: &Place, contents: impl AsRef<[u8]>) -> crate::retryctl::commands::Run {
    fs::write(place.file("jobs.jsonl"), contents).unwrap();
    retryctl(place, "import --create jobs.jsonl")
}

#[test]
fn a_file_is_read_however_an_editor_saved_it() {
    let clean = sample();
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let indent = |line| format!("{:#}\n", serde_json::from_str::<Value>(line).unwrap());
    let variants: [Vec<u8>; 6] = [
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        format!("\n \n{}", clean.replace('\n', " \t\n\n")).into(),
        clean.trim_end().into(),
        utf16,
        clean.lines().map(indent).collect::<String>().into(),
    ];
    for variant in variants {
        let place = Place::sqlite();
        assert_eq!(import(&place, variant).text(), "4 jobs imported.\n");
        assert_eq!(retryctl(&place, "export").text(), clean);
    }
}

#[test]
fn a_bad_record_is_named_by_its_line_and_nothing_is_stored() {
    let place = Place::sqlite();
    assert_eq!(import(&place, "").text(), "0 jobs imported.\n");
    let clean = sample();
    let lines: Vec<_> = clean.lines().collect();
    let edited = |from, to: &str| lines[1].replace(from, to).into_bytes();
    for (bad, problem) in [
        (lines[1][..lines[1].len() - 1].into(), "expected"),
        (edited(r#""state":"dead""#, r#""state":"ded""#), "unknown variant `ded`"),
        (edited(r#""kind":"index","#, ""), "missing field `kind`"),
        (edited(r#""tags""#, r#""tag""#), "unknown field `tag`"),
        (edited(r#"{"doc":"dead"}"#, "7"), "`args` must be an object"),
        (edited("2023-11-14T22:13:20Z", "yesterday"), "failed to parse"),
        (edited(r#""id":2"#, r#""id":9223372036854775807"#), "its id is not between"),
        (edited(r#""id":2"#, r#""id":1"#), "id 1 is already in use; add --new-ids"),
        (edited("disk", r"\u0000"), "its key holds a NUL"),
        (b"{\"kind\":\"caf\xe9\"}".into(), "invalid unicode"),
        (format!("[{}]", lines[1]).into(), "not an array"),
    ] {
        let refused = import(
            &place,
            [lines[0].as_bytes(), b"\r\n\r\n", &bad, b"\r\n", lines[2].as_bytes()].concat(),
        );
        refused.fails(1, "line 3: ");
        refused.fails(1, problem);
        assert_eq!(retryctl(&place, "export").text(), "");
    }
}

#[test]
fn an_empty_pipe_is_an_error() {
    retryctl(&Place::sqlite(), "import --create").fails(1, "it is empty");
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let place = Place::sqlite();
    File::create(place.file("huge")).unwrap().set_len((1 << 30) + 1).unwrap();
    retryctl(&place, "import --create huge").fails(1, "over the limit of 1 GiB");
    assert!(!fs::exists(&place.location).unwrap());
}

on_each_store! {
    async fn a_queue_moves_from_sqlite_with_its_schedules_and_history(place) {
        let source = filled(Place::sqlite()).await;
        let exported = retryctl(&source, "export").text();
        fs::write(place.file("all"), &exported).unwrap();
        retryctl(&place, "import all").fails(1, "add --create");
        let mut piped = program();
        piped.args(["import", "--create", "--db", &place.location]).stdin(File::open(place.file("all")).unwrap());
        assert_eq!(run(&mut piped).text(), "5 jobs imported.\n");
        assert_eq!(retryctl(&place, "export").text(), exported);

        retryctl(&place, "import all").fails(1, "line 1: id 1 is already in use");
        assert_eq!(retryctl(&place, "import all --new-ids --json").json()["imported"], 5);
        assert_eq!(retryctl(&place, "export --state dead").text().lines().count(), 4);
    }

    async fn a_running_job_arrives_due_with_its_try_not_counted(place) {
        import(&place, FIXTURE).text();
        let job = retryctl(&place, "show 5 --json").json();
        assert_eq!((&job["state"], &job["tries"]), (&"queued".into(), &0.into()));
        assert_has(retryctl(&place, "show 5").text(), "Due");
        std::future::ready(()).await;
    }
}
