//! A job runs with the arguments that were pushed, or else it waits for a worker that can read them.

use std::collections::HashMap;

use retry_queue::{ErrorKind, Filter, Job, JobRecord, Json, Queue, Relaunch, State, Worker, job};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{
    DAY, Gate, HOUR, HeldJob, Log, MINUTE, Place, assert_has, count, eventually, record,
    state_and_tries,
};

mod old {
    use super::{Log, job};

    #[job(unique = order, deadline = "1d", on_dead = |_| super::AlarmJob::new())]
    pub async fn refund(order: u8, #[context] log: &Log) {
        log.add(format!("all of {order}"));
    }
}

mod new {
    use super::{Log, job};

    #[job(unique = order, deadline = "1d")]
    pub async fn refund(order: u8, cents: Option<u32>, #[context] log: &Log) {
        log.add(format!("{cents:?} of {order}"));
    }
}

#[job]
pub async fn alarm() {}

async fn work<J: Job>(queue: &Queue) -> Vec<String> {
    let log = Log::default();
    Worker::new(queue).register::<J>().context(log.clone()).drain().await.unwrap();
    log.take()
}

on_each_store! {
    async fn an_old_worker_leaves_a_job_that_has_a_new_argument_unless_that_is_null(place) {
        let queue = place.open_frozen().await;
        let id = queue.push(new::RefundJob::new(1, Some(500))).await.unwrap();
        queue.push(new::RefundJob::new(2, None)).await.unwrap();
        assert_eq!(work::<old::RefundJob>(&queue).await, ["all of 2"]);
        assert_eq!(state_and_tries(&queue, id).await, (State::Queued, 0));
        let errors = queue.errors(Filter::all()).await.unwrap();
        assert_has(format!("{errors:?}"), "this worker would ignore");

        place.clock.advance(MINUTE);
        assert_eq!(work::<new::RefundJob>(&queue).await, ["Some(500) of 1"]);
    }

    async fn a_job_that_does_not_decode_waits_until_its_deadline(place) {
        let queue = place.open_frozen().await;
        let id = queue.push(new::RefundJob::new(1, Some(500))).await.unwrap();
        for (wait, state) in [(HOUR, State::Queued), (DAY, State::Queued), (DAY, State::Dead)] {
            assert!(work::<old::RefundJob>(&queue).await.is_empty());
            assert_eq!(record(&queue, id).await.state, state);
            place.clock.advance(wait);
        }
        assert_eq!(queue.list(Filter::all().kind("alarm")).await.unwrap().len(), 1);
    }

    async fn a_job_that_does_not_decode_absorbs_no_push(place) {
        let queue = place.open_frozen().await;
        let stuck = queue.push(new::RefundJob::new(1, Some(500))).await.unwrap();
        queue.push(new::RefundJob::new(2, Some(500))).await.unwrap();
        work::<old::RefundJob>(&queue).await;
        assert_ne!(queue.push(old::RefundJob::new(1)).await.unwrap(), stuck);
        let push = queue.push_statement(old::RefundJob::new(2)).unwrap();
        #[cfg(feature = "postgres")]
        if place.is_postgres() {
            let client = crate::support::connect(&place.location).await;
            client.query_one(push.sql(), &[&push.parameter()]).await.unwrap();
        }
        if !place.is_postgres() {
            place.sqlite_connection().query_row(push.sql(), [push.parameter()], |_| Ok(())).unwrap();
        }
        assert_eq!(work::<old::RefundJob>(&queue).await.len(), 2);
    }

    async fn a_job_that_does_not_decode_holds_back_no_tick(place) {
        let queue = place.open_frozen().await;
        for _ in 0..3 {
            let worker = Worker::new(&queue).every(HOUR, new::RefundJob::new(1, Some(500)));
            worker.drain().await.unwrap();
            work::<old::RefundJob>(&queue).await;
            place.clock.advance(HOUR);
        }
        assert_eq!(count(&queue, State::Queued).await, 2);
    }

    async fn a_job_that_one_worker_left_holds_back_its_ticks_while_another_runs_it(place) {
        #[job(name = "held")]
        async fn unreadable() {}

        let (queue, log, gate) = (place.open_frozen().await, Log::default(), Gate::default());
        let tick = async || {
            Worker::new(&queue).every(HOUR, HeldJob::new("a".into())).drain().await.unwrap();
            place.clock.advance(HOUR);
        };
        tick().await;
        tick().await;
        work::<UnreadableJob>(&queue).await;
        place.clock.advance(MINUTE);
        let scenario = async {
            eventually("it runs", async || count(&queue, State::Running).await == 1).await;
            tick().await;
            assert_eq!(queue.list(Filter::all()).await.unwrap().len(), 1);
            gate.open();
        };
        let worker = Worker::new(&queue).register::<HeldJob>().context(log).context(gate.clone());
        worker.lease(DAY).run_until(scenario).await.unwrap();
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Order {
    #[serde(alias = "amount")]
    cents: u128,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<Item>,
    #[serde(flatten)]
    address: Address,
    #[serde(alias = "extra")]
    notes: Value,
    by_shop: HashMap<String, Address>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Address {
    city: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Item {
    Book { pages: u8 },
}

#[job(retired = ["cents", "order.coupon", "order.items.colour", "order.by_shop.*.fax"])]
async fn ship(order: Order) {
    drop(order);
}

/// A `ship` job that was stored with these arguments, once a worker has seen it.
async fn shipped(arguments: &str) -> JobRecord {
    let place = Place::sqlite();
    let queue = place.open_frozen().await;
    let id = queue.push(ShipJob::new(Order::default())).await.unwrap();
    place.sql(&format!("UPDATE retry_jobs SET args = '{arguments}'")).await;
    work::<ShipJob>(&queue).await;
    record(&queue, id).await
}

#[tokio::test]
async fn a_field_that_would_be_ignored_is_found_at_any_depth() {
    for (order, path) in [
        (r#"{"gift": true}"#, "order.gift"),
        (r#"{"cents": 340282366920938463463374607431768211455, "gift": 0}"#, "order.gift"),
        (r#"{"items": [{"type": "Book", "pages": 1, "signed": {}}]}"#, "order.items.signed"),
        (r#"{"by_shop": {"a": {"city": "", "street": "x"}}}"#, "order.by_shop.a.street"),
    ] {
        let job = shipped(&format!(r#"{{"order": {order}}}"#)).await;
        assert_eq!((job.state, job.tries), (State::Queued, 0), "{order}");
        assert_has(job.postponement.unwrap().reason, &format!("would ignore `{path}`"));
    }
}

#[tokio::test]
async fn a_field_that_is_read_retired_or_null_is_not_in_the_way() {
    for arguments in [
        r#"{"order": {"amount": 0, "items": [], "extra": {"any": {"thing": 1}}}}"#,
        r#"{"order": {"gift": null, "coupon": {"code": "x"}}, "cents": 5}"#,
        r#"{"order": {"items": [{"type": "Book", "pages": 1, "colour": "red"}]}}"#,
        r#"{"order": {"by_shop": {"a": {"fax": 1}, "b": {"fax": 2}}}}"#,
    ] {
        assert_eq!(shipped(arguments).await.state, State::Succeeded, "{arguments}");
    }
}

#[tokio::test]
async fn the_reason_names_the_argument_and_holds_no_value() {
    for (arguments, reason) in [
        (r#"{"order": {"by_shop": "hunter2"}}"#, "`order.by_shop`: expected a map"),
        (r#"{"order": {"items": [{"type": "hunter2"}]}}"#, "expected `Book`"),
        ("{}", "missing field `order`"),
        (r#"{"order": hunter2"#, "not valid JSON"),
    ] {
        let job = shipped(arguments).await;
        let found = job.postponement.unwrap().reason;
        assert!(found.contains(reason) && !found.contains("hunter2"), "{found}");
    }
}

type Patch = Option<Option<u8>>;

#[job(handle = job)]
async fn patch(change: Patch, data: Value) -> Vec<String> {
    let _ = (change, data);
    let saves = [job.save(&Some(None::<u8>)).await, job.save(&nested(130)).await];
    saves.into_iter().map(|saved| saved.unwrap_err().to_string()).collect()
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

#[tokio::test]
async fn what_would_not_come_back_as_it_was_is_refused_at_the_push_or_the_save() {
    let queue = Queue::temporary().await.unwrap();
    for (job, problem) in [
        (PatchJob::new(Some(None), json!(1)), "would come back as `None`"),
        (PatchJob::new(None, nested(130)), "nested too deep"),
    ] {
        let error = queue.push(job).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidJob);
        assert_has(error, problem);
    }
    let id = queue.push(PatchJob::new(Some(Some(1)), json!([null, nested(100)]))).await.unwrap();
    work::<PatchJob>(&queue).await;
    let refusals: Vec<String> = record(&queue, id).await.result.decode().unwrap();
    assert_has(&refusals[0], "would come back as `None`");
    assert_has(&refusals[1], "nested too deep");
}

#[tokio::test]
async fn a_type_that_tells_null_from_absent_can_be_pushed() {
    fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Patch, D::Error> {
        Option::deserialize(from).map(Some)
    }
    #[job]
    async fn update(
        #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
        change: Patch,
    ) -> String {
        format!("{change:?}")
    }
    let queue = Queue::temporary().await.unwrap();
    let id = queue.push(UpdateJob::new(Some(None))).await.unwrap();
    work::<UpdateJob>(&queue).await;
    assert_eq!(record(&queue, id).await.result.as_str(), r#""Some(None)""#);
}

#[tokio::test]
async fn arguments_that_are_too_deep_cannot_be_set_or_imported() {
    let queue = Queue::temporary().await.unwrap();
    let id = queue.push(PatchJob::new(None, json!(1))).await.unwrap();
    queue.cancel(id).await.unwrap();
    let deep: Json = nested(130).to_string().parse().unwrap();
    let set = Relaunch::new().set("data", deep.clone());
    assert_has(queue.apply(set, id).await.unwrap_err(), "nested too deep");

    let mut job = record(&queue, id).await;
    job.args = deep;
    let refused = queue.import([job], retry_queue::ImportIds::New).await.unwrap_err();
    assert_has(refused, "nested too deep");
}
