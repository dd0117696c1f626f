//! Writes each case twice: in its driver, and as the async function that it is compared with.

use crate::draw::{Case, Given, Place, Sort};
use crate::table::Driver;

const PARAMETER: &str = "script: &Arc<Script>";

pub fn file(cases: &[Case]) -> String {
    let (modules, entries): (String, String) =
        cases.iter().enumerate().map(|(n, case)| (modules(n, case), entry(n, case))).unzip();
    format!("{modules}\npub const CASES: &[Case] = &[{entries}];")
}

fn entry(n: usize, case: &Case) -> String {
    let Case { driver, sort, policy, .. } = case;
    let option = |option: &Given| {
        let (row, is_held) = (option.row(), option.place == Place::InProfile);
        format!("Given {{ name: {:?}, value: {:?}, is_held: {is_held} }}", row.name, row.value)
    };
    let options = case.options.iter().map(option).collect::<Vec<_>>().join(", ");
    format!(
        "Case {{ module: \"driven_{n}\", driver: \"{driver:?}\", sort: \"{sort:?}\", policy: {policy:?}, \
         options: &[{options}], profile: driven_{n}::profile, \
         expected: |script| Box::pin(expected_{n}::run(script)), \
         driven: |script| Box::pin(driven_{n}::run(script)) }},\n"
    )
}

fn modules(n: usize, case: &Case) -> String {
    let own_types = format!("type E = errors::{:?}; type T = u8;", case.sort);
    let driven_types = match case.driver {
        Driver::Middleware => "type E = reqwest_middleware::Error; type T = reqwest::Response;",
        _ => &own_types,
    };
    // A queue obeys hints of up to a day.
    let limit = if case.driver == Driver::Job { "max_retry_after = \"86400s\"," } else { "" };
    let options =
        format!("{}, {limit} {}", case.policy, attribute_options(case, case.options.iter()));
    format!(
        "mod expected_{n} {{ use super::*; {own_types}\n{}\n}}\n\
         mod driven_{n} {{ use super::*; {driven_types}\n{}\n{}\n}}\n",
        async_function(&options),
        profile(case),
        driven(case),
    )
}

fn profile(case: &Case) -> String {
    let policy = match case.policy_place {
        Place::OverProfile => "tries = 2, backoff = fixed(77s)",
        _ => &case.policy,
    };
    let call = |option: &Given| {
        let argument = match option.place {
            Place::InProfile => option.row().held,
            Place::OverProfile => option.row().decoy,
            Place::Alone | Place::BesideProfile => None,
        };
        Some(format!(".{}({})", option.row().name, argument?))
    };
    let calls: String = case.options.iter().filter_map(call).collect();
    format!(
        "pub fn profile(seed: u64) -> Profile {{ Profile::new().policy({policy:?}.parse().unwrap()){calls} }}"
    )
}

fn driven(case: &Case) -> String {
    let written = || case.options.iter().filter(|option| option.place != Place::InProfile);
    let policy = match case.policy_place {
        Place::Alone if case.is_policy_a_value => "policy = script.policy".to_owned(),
        Place::Alone => case.policy.clone(),
        Place::OverProfile => format!("profile = script.profile, {}", case.policy),
        Place::InProfile | Place::BesideProfile => "profile = script.profile".to_owned(),
    };
    let options = format!("{policy}, {}", attribute_options(case, written()));
    let chain: String = written().map(|option| method_call(case.driver, option)).collect();
    let source = if case.policy_place == Place::Alone { "script.policy" } else { "script.profile" };
    // The attribute sees that a type has `Display`, and a closure is told.
    let shown = if case.sort == Sort::Plain { ".log_errors()" } else { "" };
    let run = |body: String| format!("pub async fn run({PARAMETER}) -> Shown {{ {body} }}");
    match case.driver {
        Driver::AsyncFunction => async_function(&options),
        Driver::Function => format!(
            "#[retry({options})] fn call({PARAMETER}) -> Result<T, E> {{ script.attempt() }}\n{}",
            run("show(call(script))".to_owned())
        ),
        Driver::Job if case.has(&["timeout"]) => format!(
            "#[job({options})] async fn call(#[context] {PARAMETER}) -> Result<T, E> {{ script.attempt_async().await }}\n{}",
            run("queue::run(CallJob::new(), script.clone()).await".to_owned())
        ),
        Driver::Job => format!(
            "#[job({options})] fn call(#[context] {PARAMETER}) -> Result<T, E> {{ script.attempt() }}\n{}",
            run("queue::run(CallJob::new(), script.clone()).await".to_owned())
        ),
        Driver::Closure => {
            run(format!("show({source}.retry(|| script.attempt::<E>()){chain}{shown}.run())"))
        }
        Driver::AsyncClosure => run(format!(
            "show({source}.retry_async(|| script.attempt_async::<E>()){chain}{shown}.await)"
        )),
        Driver::Layer => run(format!(
            "let service = tower::service_fn(|()| script.attempt_async::<E>());
             show(RetryLayer::new(script.profile.clone()){chain}.layer(service).oneshot(()).await)"
        )),
        Driver::Middleware => run(format!(
            "adapters::send(RetryMiddleware::new(script.profile.clone()){chain}, script).await"
        )),
        Driver::Stream => run(format!(
            "let open = |()| adapters::open::<E>(script);
             adapters::only_item(RetryStream::new(&*script.profile, (), open, |(), _| {{}}){chain}).await"
        )),
        Driver::PolicyRetries => {
            run(format!("show(adapters::policy_loop(script.policy.start(){chain}, script))"))
        }
        Driver::ProfileRetries => run(format!(
            "show(adapters::profile_loop!(Retries::new(&*script.profile){chain}, script, E))"
        )),
    }
}

fn async_function(options: &str) -> String {
    format!(
        "#[retry({options})] async fn call({PARAMETER}) -> Result<T, E> {{ script.attempt_async().await }}
         pub async fn run({PARAMETER}) -> Shown {{ show(call(script).await) }}"
    )
}

fn attribute_options<'a>(case: &Case, options: impl Iterator<Item = &'a Given>) -> String {
    let pair = |option: &Given| match (option.row().name, case.driver) {
        // A job's earlier errors are only in its history.
        ("aborted", Driver::Job) => {
            "aborted = |aborted| script.aborted::<E>(aborted, None)".to_owned()
        }
        ("catch_panics", _) => "catch_panics".to_owned(),
        (name, _) => format!("{name} = {}", option.row().value),
    };
    options.map(pair).collect::<Vec<_>>().join(", ")
}

fn method_call(driver: Driver, option: &Given) -> String {
    let (name, argument) = (option.row().name, option.row().argument);
    match (name, driver) {
        ("label", Driver::Layer) => format!(".label(|(): &()| {argument})"),
        ("label", Driver::Middleware) => format!(".label(|_| {argument})"),
        // The middleware's hooks are `'static`.
        _ if argument.starts_with('|') => {
            format!(".{name}({{ let script = script.clone(); move {argument} }})")
        }
        _ => format!(".{name}({argument})"),
    }
}
