//! `retryctl` when it is stopped halfway.

use std::io::Read;
use std::process::{Command, Stdio};

use retry_queue::{Filter, State};

use crate::retryctl::commands::{program, run};
use crate::support::{Place, assert_has, eventually};

on_each_store! {
    async fn what_a_killed_export_wrote_is_refused(place) {
        place.open().await;
        place.add_dead_jobs(5000).await;
        for read_first in [1, 5000, 70_000, 300_000] {
            let mut export = program();
            let mut export = export.args(["export", "--db", &place.location]).stdout(Stdio::piped()).spawn().unwrap();
            let (mut pipe, mut written) = (export.stdout.take().unwrap(), vec![0; read_first]);
            pipe.read_exact(&mut written).unwrap();
            export.kill().and_then(|()| export.wait()).unwrap();
            pipe.read_to_end(&mut written).unwrap();

            let copy = Place::sqlite();
            std::fs::write(copy.file("part"), written).unwrap();
            let import = run(program().args(["import", "--create", "--db", &copy.location, &copy.file("part")]));
            import.fails(1, "line ");
        }
    }

    async fn an_interrupted_relaunch_says_how_many_jobs_it_changed(place) {
        let queue = place.open().await;
        place.add_dead_jobs(200_000).await;
        let mut relaunch = program();
        relaunch.args(["relaunch", "--yes", "--json", "--db", &place.location]);
        let relaunch = relaunch.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let first = || queue.list(Filter::from(State::Queued).limit(1));
        eventually("it has begun", async || !first().await.unwrap().is_empty()).await;
        Command::new("sh").args(["-c", &format!("kill -INT {}", relaunch.id())]).status().unwrap();

        let output = relaunch.wait_with_output().unwrap();
        assert_has(String::from_utf8_lossy(&output.stderr), "interrupted");
        let (said, stats) = (String::from_utf8_lossy(&output.stdout), queue.stats().await.unwrap());
        assert_eq!(said.trim(), format!(r#"{{"relaunched":{}}}"#, stats[0].queued));
        assert_eq!((output.status.code(), stats[0].dead > 0), (Some(1), true));
    }
}
