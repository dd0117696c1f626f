//! The combinations: receiver × kind of argument × use in the body × sort of function × options.

/// A receiver or an argument.
#[derive(Clone, Copy)]
pub struct Subject {
    /// `MUT` stands for a `mut` that only a body that changes it needs.
    declared: &'static str,
    /// The type of the caller's variable `VAR`, and of the `impl` for a receiver.
    held: &'static str,
    passed: &'static str,
    limit: Limit,
}

/// What a retry cannot give it, so that the attribute may refuse.
#[derive(Clone, Copy, PartialEq)]
enum Limit {
    None,
    /// It cannot be restored once it is changed or consumed.
    NotClone,
    /// `self` cannot be bound again.
    NoReborrow,
}

const fn subject(
    declared: &'static str,
    held: &'static str,
    passed: &'static str,
    limit: Limit,
) -> Subject {
    Subject { declared, held, passed, limit }
}

const RECEIVERS: &[Subject] = &[
    subject("", "Owned", "", Limit::None),
    subject("&self", "Owned", "&VAR", Limit::None),
    subject("&mut self", "NotSync", "&mut VAR", Limit::NoReborrow),
    subject("MUT self", "Owned", "VAR.clone()", Limit::None),
    subject("MUT self", "NotSync", "VAR.clone()", Limit::None),
    subject("MUT self", "NotClone", "NotClone::default()", Limit::NotClone),
    subject("MUT self: Box<Self>", "Owned", "Box::new(VAR.clone())", Limit::None),
    subject("MUT self: Arc<Self>", "NotClone", "Arc::default()", Limit::None),
    subject("MUT self: Pin<&mut Self>", "NotSync", "Pin::new(&mut VAR)", Limit::NoReborrow),
];

const ARGUMENTS: &[Subject] = &[
    subject("MUT x: Number", "Number", "VAR", Limit::None),
    subject("MUT x: &Owned", "Owned", "&VAR", Limit::None),
    subject("x: &mut NotSync", "NotSync", "&mut VAR", Limit::None),
    subject("x: &mut (dyn Subject + Send + Unpin)", "Owned", "&mut VAR", Limit::None),
    subject("MUT x: Pin<&mut NotSync>", "NotSync", "Pin::new(&mut VAR)", Limit::None),
    subject(
        "MUT x: Option<&mut (dyn Subject + Send + Unpin)>",
        "Owned",
        "Some(&mut VAR)",
        Limit::None,
    ),
    subject("MUT x: Owned", "Owned", "VAR.clone()", Limit::None),
    subject("MUT x: NotSync", "NotSync", "VAR.clone()", Limit::None),
    subject("MUT x: NotClone", "Owned", "NotClone::default()", Limit::NotClone),
    subject("MUT x: NotCloneOrSync", "Owned", "NotCloneOrSync::default()", Limit::NotClone),
    subject("MUT x: Box<Dynamic>", "Owned", "Box::new(VAR.clone())", Limit::NotClone),
    subject("MUT x: impl Subject + Send + Clone", "NotSync", "VAR.clone()", Limit::None),
    subject("MUT x: impl Subject + Send", "NotSync", "VAR.clone()", Limit::NotClone),
    subject("(MUT x, _): (NotSync, u8)", "NotSync", "(VAR.clone(), 0)", Limit::None),
    subject("(x, _): (&mut Owned, u8)", "Owned", "(&mut VAR, 0)", Limit::None),
    subject("Json(MUT x): Json<Owned>", "Owned", "Json(VAR.clone())", Limit::None),
    subject("bind!(x): Owned", "Owned", "VAR.clone()", Limit::None),
    subject("bind_mut!(x): Number", "Number", "VAR", Limit::None),
    subject("bind_mut!(x): Owned", "Owned", "VAR.clone()", Limit::None),
];

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Change,
    PassOn,
    MoveIntoClosure,
    Format,
    /// Named only by code that is configured away, under `allow` or `expect`.
    Unused(&'static str),
}

const RECEIVER_USES: &[Use] = &[Use::Read, Use::Change, Use::PassOn, Use::MoveIntoClosure];
const ARGUMENT_USES: &[Use] = &[
    Use::Read,
    Use::Change,
    Use::PassOn,
    Use::MoveIntoClosure,
    Use::Format,
    Use::Unused("allow"),
    Use::Unused("expect"),
];

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Sync,
    Async,
    ReturnsFuture,
    AsyncTrait,
    InstrumentedAsync,
}

const SORTS: &[Sort] =
    &[Sort::Sync, Sort::Async, Sort::ReturnsFuture, Sort::AsyncTrait, Sort::InstrumentedAsync];

#[derive(Clone, Copy, PartialEq)]
enum Options {
    Plain,
    /// With guards, and a hook that reads the receiver and the argument.
    Many,
    CatchPanics,
    /// A new value stands in for the one that an error would return.
    TakeBack,
}

#[derive(Clone, Copy)]
pub struct Case {
    receiver: (Subject, Use),
    argument: (Subject, Use),
    sort: Sort,
    options: Options,
}

fn pairs(subjects: &[Subject], uses: &[Use]) -> Vec<(Subject, Use)> {
    subjects.iter().flat_map(|&subject| uses.iter().map(move |&how| (subject, how))).collect()
}

fn may_refuse((subject, how): (Subject, Use)) -> bool {
    let consumes = matches!(how, Use::PassOn | Use::MoveIntoClosure);
    match subject.limit {
        Limit::None => false,
        Limit::NotClone => consumes || how == Use::Change,
        Limit::NoReborrow => consumes,
    }
}

/// Whether the body uses it, and it is owned and has a default.
fn can_be_taken_back((subject, how): (Subject, Use)) -> bool {
    !matches!(how, Use::Unused(_))
        && !["&", "impl", "Dynamic"].iter().any(|it| subject.declared.contains(it))
}

/// Every receiver and every argument, in each use and each sort of function. Partners and options
/// take turns, unless `is_exhaustive`. No case has two reasons to be refused.
pub fn cases(is_exhaustive: bool) -> Vec<Case> {
    let (receivers, arguments) = (pairs(RECEIVERS, RECEIVER_USES), pairs(ARGUMENTS, ARGUMENT_USES));
    let mut cases = Vec::new();
    if is_exhaustive {
        let all = [Options::Plain, Options::Many, Options::CatchPanics, Options::TakeBack];
        for (&sort, options) in SORTS.iter().flat_map(|sort| all.map(|options| (sort, options))) {
            for &receiver in &receivers {
                let partners =
                    arguments.iter().filter(|&&a| !(may_refuse(a) && may_refuse(receiver)));
                let partners =
                    partners.filter(|&&a| options != Options::TakeBack || can_be_taken_back(a));
                cases.extend(partners.map(|&argument| Case { receiver, argument, sort, options }));
            }
        }
        return cases;
    }
    let mut rng = fastrand::Rng::with_seed(0x5eed);
    for (turn, &sort) in SORTS.iter().enumerate() {
        let mut partner = |all: &[(Subject, Use)]| {
            let accepted = all.iter().filter(|&&pair| !may_refuse(pair) && pair.1 != Use::Change);
            *rng.choice(accepted.collect::<Vec<_>>()).unwrap()
        };
        let mut chosen: Vec<_> = arguments.iter().map(|&a| (partner(&receivers), a)).collect();
        chosen
            .extend(receivers.iter().map(|&r| (r, partner(&arguments[..ARGUMENT_USES.len() * 9]))));
        for (n, (receiver, argument)) in chosen.into_iter().enumerate() {
            let options = [
                Some(if (n + turn) % 2 == 0 { Options::Plain } else { Options::Many }),
                ((n + turn) % SORTS.len() == 0).then_some(Options::CatchPanics),
                ((n + turn) % 2 == 0 && can_be_taken_back(argument)).then_some(Options::TakeBack),
            ];
            cases.extend(options.into_iter().flatten().map(|options| Case {
                receiver,
                argument,
                sort,
                options,
            }));
        }
    }
    cases
}

impl Case {
    pub fn may_refuse(&self) -> bool {
        may_refuse(self.receiver) || may_refuse(self.argument) && self.options != Options::TakeBack
    }

    /// One line: the function, and `run_N`, which prints what its three tries saw and left behind.
    /// Without the attribute, `run_N` makes the three calls itself.
    pub fn source(&self, n: usize, is_retried: bool) -> String {
        let (receiver, argument) = (self.receiver.0, self.argument.0);
        let has_self = !receiver.declared.is_empty();
        let passed = [receiver.passed.replace("VAR", "r"), argument.passed.replace("VAR", "a")];
        let passed = passed[usize::from(!has_self)..].join(", ");
        let mut call = format!("{}::case_{n}({passed}, &log)", receiver.held);
        if self.sort != Sort::Sync {
            call = format!("block_on({call})");
        }
        let implementation = if self.sort == Sort::AsyncTrait {
            let of_self = receiver.declared.replace("MUT ", "") + if has_self { "," } else { "" };
            let (_, ty) = argument.declared.split_once(": ").unwrap();
            format!(
                "#[async_trait::async_trait] trait Case{n} {{ \
                     async fn case_{n}({of_self} x: {ty}, log: &Log) -> io::Result<()>; }} \
                 #[async_trait::async_trait] impl Case{n} for"
            )
        } else {
            "impl".to_owned()
        };
        format!(
            "{implementation} {held} {{ {function} }} \
             #[allow(unused_mut)] fn run_{n}() {{ \
                 let (mut r, mut a, log) = ({held}::default(), {}::default(), Log::default()); \
                 let ok = (0..{calls}).any(|_| {call}.is_ok()); \
                 println!(\"{n} {{ok}} {{log:?}} {{}} {{}}\", r.read(), a.read()); }}",
            argument.held,
            held = receiver.held,
            function = self.function(n, has_self, is_retried),
            calls = if is_retried { 1 } else { 3 },
        )
    }

    fn function(&self, n: usize, has_self: bool, is_retried: bool) -> String {
        let declare = |(subject, how): (Subject, Use)| {
            let lint = if let Use::Unused(level) = how {
                format!("#[{level}(unused_variables)] ")
            } else {
                String::new()
            };
            lint + &subject.declared.replace("MUT ", if how == Use::Change { "mut " } else { "" })
        };
        let parameters = [declare(self.receiver), declare(self.argument), "log: &Log".to_owned()];
        let signature = format!("fn case_{n}({})", parameters[usize::from(!has_self)..].join(", "));
        let of_self = if has_self { use_of("self", self.receiver.1) } else { "0".to_owned() };
        let suspend = if self.sort == Sort::Sync { "" } else { "suspend().await;" };
        let body = format!("{suspend} log.call(({of_self}, {}))", use_of("x", self.argument.1));
        let retry = if is_retried { self.attribute(has_self) } else { String::new() };
        let output = "io::Result<()>";
        match self.sort {
            Sort::Sync => format!("{retry} {signature} -> {output} {{ {body} }}"),
            Sort::Async | Sort::AsyncTrait => {
                format!("{retry} async {signature} -> {output} {{ {body} }}")
            }
            Sort::ReturnsFuture => format!(
                "{retry} {signature} -> impl Future<Output = {output}> {{ async move {{ {body} }} }}"
            ),
            Sort::InstrumentedAsync => format!(
                "#[tracing::instrument(skip_all)] {retry} async {signature} -> {output} {{ {body} }}"
            ),
        }
    }

    fn attribute(&self, has_self: bool) -> String {
        let only = match self.options {
            Options::Plain => Some(""),
            Options::CatchPanics => Some("catch_panics"),
            Options::TakeBack => Some("take_back(x) = |_| Default::default()"),
            Options::Many => None,
        };
        if let Some(only) = only {
            return format!("#[retry(backoff = \"none\", {only})]");
        }
        let of_self = if has_self { "self.read()" } else { "0" };
        let of_x = if matches!(self.argument.1, Use::Unused(_)) { "0" } else { "x.read()" };
        let timeout = if self.sort == Sort::Sync { "" } else { "timeout = \"1h\"," };
        format!(
            "#[retry(tries = 3, backoff = \"none\", deadline = \"1h\", {timeout} on = [Timeout], budget = BUDGET, \
             breaker = BREAKER, decide = |_, _| Decision::Retry, on_retry = |_| _ = ({of_self}, {of_x}))]"
        )
    }
}

fn use_of(name: &str, how: Use) -> String {
    match how {
        Use::Read => format!("{name}.read()"),
        Use::Change => format!("{name}.change()"),
        Use::PassOn => format!("pass_on({name})"),
        Use::MoveIntoClosure => format!("(move || {name}.read())()"),
        Use::Format => format!("format!(\"{{{name}:?}}\").len() as u32"),
        Use::Unused(_) => format!("{{ #[cfg(any())] drop({name}); 0 }}"),
    }
}
