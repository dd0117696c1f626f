//! A job's arguments and options. Once both are read, expansion cannot fail.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, FnArg, Pat, Result, ReturnType, Safety, Signature, Type};

use super::values::{Concurrency, Derives, Priority, Rate, Retired, Tags};
use crate::options::hook::Hook;
use crate::options::value::Flag;
use crate::options::{Given, Options, set_once, span_of, value_of};
use crate::tokens::{
    bare_type, contains_ident, has_short_lifetime, is_ident, is_punct, leaves, mentions, named_type,
};

const NAMES: &[&str] = &[
    "tries",
    "backoff",
    "deadline",
    "last_try",
    "on",
    "except",
    "when",
    "classify",
    "decide",
    "timeout",
    "aborted",
    "attempt",
    "name",
    "key",
    "tags",
    "unique",
    "rate",
    "handle",
    "on_dead",
    "priority",
    "concurrency",
    "ordered",
    "key_rate",
    "derive",
    "redact",
    "retired",
    "crate",
];

pub struct Argument {
    pub name: Ident,
    /// For a context, the type behind the reference.
    pub ty: Type,
    pub is_context: bool,
    pub is_secret: bool,
    pub serde_attributes: Vec<Attribute>,
}

impl Argument {
    /// Removes `#[context]`, `#[secret]` and `#[serde]` from the signature, even if the signature
    /// is not valid for a job.
    pub fn take_from(signature: &mut Signature) -> Result<Vec<Self>> {
        let arguments: Vec<_> = signature.inputs.iter_mut().map(Self::take).collect();
        check_signature(signature)?;
        arguments.into_iter().collect()
    }

    fn take(input: &mut FnArg) -> Result<Self> {
        let FnArg::Typed(input) = input else {
            let message = "a job is a free function, as `self` cannot be stored; pass shared state as `#[context] state: &State`";
            return Err(Error::new_spanned(input, message));
        };
        let mut take = |name| -> Vec<Attribute> {
            let (taken, others) = input.attrs.drain(..).partition(|a| a.path().is_ident(name));
            input.attrs = others;
            taken
        };
        let (is_context, serde_attributes) = (!take("context").is_empty(), take("serde"));
        let secret = take("secret").pop();
        if let Some(secret) = &secret {
            check_secret(secret, is_context, &serde_attributes)?;
        }
        if let Some(cfg) = input.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            let message = "a job's arguments are its stored format, which must be the same in every build; remove `#[cfg]`";
            return Err(Error::new_spanned(cfg, message));
        }
        let Pat::Ident(pattern) = &*input.pat else {
            let message = "a job's arguments are stored by name; give this one a name, and take it apart in the body";
            return Err(Error::new_spanned(&input.pat, message));
        };
        let refuse = |message| Err(Error::new_spanned(&input.ty, message));
        let ty = match (bare_type(&input.ty), is_context) {
            _ if contains_ident(input.ty.to_token_stream(), "impl") => {
                return refuse("a job's argument needs one concrete type, to be read back as");
            }
            (Type::Reference(shared), true) if is_unsized(&shared.elem) => {
                return refuse(
                    "a context is found by the type that `Worker::context` was given, which has a size; write `&Arc<dyn Trait>`, `&String` or `&Vec<T>`",
                );
            }
            (Type::Reference(shared), true) if shared.mutability.is_none() => &shared.elem,
            (_, true) => {
                return refuse(
                    "jobs share their context, so it must be a `&` reference; to change it, put a `Mutex` inside",
                );
            }
            (_, false) if borrows(&input.ty) => {
                return refuse(
                    "a stored argument must be owned, such as `String` or `Vec<T>`; for a value that the worker holds, add `#[context]`",
                );
            }
            (_, false) => &input.ty,
        };
        let (name, ty, is_secret) = (pattern.ident.clone(), (**ty).clone(), secret.is_some());
        Ok(Self { name, ty, is_context, is_secret, serde_attributes })
    }

    /// Every name under which it may be stored.
    pub fn stored_names(&self) -> Vec<String> {
        let tokens =
            leaves(self.serde_attributes.iter().flat_map(ToTokens::to_token_stream).collect());
        let renamed = tokens.windows(3).filter_map(|setting| {
            let is_name = ["rename", "alias", "serialize", "deserialize"]
                .iter()
                .any(|it| is_ident(&setting[0], it));
            syn::parse2::<syn::LitStr>(setting[2].to_token_stream()).ok().filter(|_| is_name)
        });
        [self.name.unraw().to_string()]
            .into_iter()
            .chain(renamed.map(|name| name.value()))
            .collect()
    }
}

fn check_secret(secret: &Attribute, is_context: bool, serde: &[Attribute]) -> Result<()> {
    let message = if secret.meta.require_path_only().is_err() {
        "`#[secret]` takes nothing; write it alone"
    } else if is_context {
        "a context is never stored or shown; remove `#[secret]`"
    } else if serde.iter().any(|it| contains_ident(it.to_token_stream(), "flatten")) {
        "a secret is masked by its name, and a flattened argument has none; remove `flatten`"
    } else {
        return Ok(());
    };
    Err(Error::new_spanned(secret, message))
}

fn is_unsized(ty: &Type) -> bool {
    matches!(bare_type(ty), Type::TraitObject(_) | Type::Slice(_))
        || named_type(ty).is_some_and(|(name, _)| name == "str")
}

fn borrows(ty: &Type) -> bool {
    let tokens = ty.to_token_stream();
    has_short_lifetime(tokens.clone()) || leaves(tokens).iter().any(|token| is_punct(token, '&'))
}

fn check_signature(signature: &Signature) -> Result<()> {
    let generics = &signature.generics;
    if generics.params.len() > generics.lifetimes().count() {
        let message = "a job cannot be generic, as a worker must know what to decode; write one job for each type";
        return Err(Error::new_spanned(&generics.params, message));
    }
    match &signature.safety {
        Safety::Unsafe(keyword) => {
            Err(Error::new(keyword.span, "a worker cannot uphold an `unsafe fn`'s conditions"))
        }
        _ => Ok(()),
    }
}

#[derive(Default)]
pub struct JobOptions {
    pub shared: Options,
    pub key: Option<Given<Expr>>,
    pub tags: Option<Given<Tags>>,
    pub unique: Option<Given<Expr>>,
    pub rate: Option<Given<Rate>>,
    pub key_rate: Option<Given<Rate>>,
    pub priority: Option<Given<Priority>>,
    pub concurrency: Option<Given<Concurrency>>,
    pub ordered: Option<Given<Flag>>,
    pub handle: Option<Given<Ident>>,
    pub on_dead: Option<Given<Hook>>,
    pub derive: Option<Given<Derives>>,
    pub retired: Option<Given<Retired>>,
}

impl JobOptions {
    pub fn parse(
        tokens: TokenStream,
        signature: &Signature,
        arguments: &[Argument],
    ) -> Result<Self> {
        let mut own = Self::default();
        let shared =
            Options::parse(tokens, NAMES, |option, input| match option.to_string().as_str() {
                "key" => set_once(&mut own.key, option, input),
                "unique" => set_once(&mut own.unique, option, input),
                "rate" => set_once(&mut own.rate, option, input),
                "key_rate" => set_once(&mut own.key_rate, option, input),
                "priority" => set_once(&mut own.priority, option, input),
                "concurrency" => set_once(&mut own.concurrency, option, input),
                "ordered" => set_once(&mut own.ordered, option, input),
                "handle" => set_once(&mut own.handle, option, input),
                "on_dead" => set_once(&mut own.on_dead, option, input),
                "derive" => set_once(&mut own.derive, option, input),
                "retired" => set_once(&mut own.retired, option, input),
                _ => set_once(&mut own.tags, option, input),
            })?;
        let shared = Options { is_job: true, ..shared.with_defaults(Options::default())? };
        if let Some(hook) = value_of(&shared.aborted).filter(|hook| hook.takes_two()) {
            let message = "a job's earlier errors are only in its history; take one parameter: `aborted = |aborted| …`";
            return Err(Error::new_spanned(hook, message));
        }
        if let Some(span) = value_of(&own.on_dead).and_then(Hook::async_keyword) {
            return Err(Error::new(
                span,
                "`on_dead` only builds a job, which can do the awaiting; remove `async`",
            ));
        }
        if let Some(name) =
            value_of(&own.handle).filter(|name| arguments.iter().any(|it| it.name == **name))
        {
            return Err(Error::new(
                name.span(),
                format!("this would hide the argument `{name}`; choose another name"),
            ));
        }
        let is_stored = |path: &&syn::LitStr| {
            arguments.iter().any(|it| {
                !it.is_context && it.serde_attributes.is_empty() && it.name == path.value()
            })
        };
        if let Some(path) =
            value_of(&own.retired).and_then(|retired| retired.0.iter().find(is_stored))
        {
            return Err(Error::new(
                path.span(),
                "this argument is still in use; remove it from `retired`",
            ));
        }
        let options = Self { shared, ..own };
        options.check_labels(arguments)?;
        options.check_limits(arguments)?;
        if signature.asyncness.is_none() {
            options.shared.check_blocking("")?;
        }
        let returns_nothing = matches!(signature.output, ReturnType::Default);
        match options.shared.needing_result().filter(|_| options.has_filters()) {
            Some(span) if returns_nothing => {
                Err(Error::new(span, "this option needs an error; return a `Result`"))
            }
            _ => Ok(options),
        }
    }

    /// Whether any option looks at the error.
    pub fn has_filters(&self) -> bool {
        let Options { on, except, .. } = &self.shared;
        on.is_some() || except.is_some() || self.shared.hooks().next().is_some()
    }

    fn check_labels(&self, arguments: &[Argument]) -> Result<()> {
        let tags = value_of(&self.tags).into_iter().flat_map(|tags| &tags.0);
        for label in tags.chain(value_of(&self.key)).chain(value_of(&self.unique)) {
            let is_template =
                |argument: &Argument| mentions(label.to_token_stream(), &argument.name);
            if matches!(label, Expr::Lit(_)) && arguments.iter().any(is_template) {
                let message = "this text would be stored as it stands; to fill in the argument, wrap it in `format!(…)`";
                return Err(Error::new_spanned(label, message));
            }
            let mut contexts = arguments.iter().filter(|argument| argument.is_context);
            if contexts.any(|context| mentions(label.to_token_stream(), &context.name)) {
                let message = "`key`, `tags` and `unique` are worked out at the push, where there is no context; use the stored arguments";
                return Err(Error::new_spanned(label, message));
            }
            if let Some(secret) = named_in(label, arguments.iter().filter(|it| it.is_secret)) {
                let message = format!(
                    "`key`, `tags` and `unique` are shown to operators, and `{secret}` is a secret; use another argument"
                );
                return Err(Error::new_spanned(label, message));
            }
        }
        Ok(())
    }

    fn check_limits(&self, arguments: &[Argument]) -> Result<()> {
        let for_each_key = [
            (
                span_of(&self.ordered),
                "`ordered` keeps the order of each key; add one, as in `key = customer`, or `key = \"all\"` for a single order",
            ),
            (
                span_of(&self.key_rate),
                "`key_rate` paces each key; add one, as in `key = customer`, or write `rate` for the whole kind",
            ),
        ];
        let lacks_key =
            for_each_key.into_iter().find(|(span, _)| span.is_some() && self.key.is_none());
        if let Some((Some(span), message)) = lacks_key {
            return Err(Error::new(span, message));
        }
        if let Some(span) = span_of(&self.ordered).filter(|_| self.unique.is_some()) {
            let message = "`unique` merges a push into a waiting duplicate, so that push would lose its place in the order; remove `ordered` or `unique`";
            return Err(Error::new(span, message));
        }
        let contexts = arguments.iter().filter(|it| it.is_context);
        if let Some(Priority(priority)) =
            value_of(&self.priority).filter(|it| named_in(&it.0, contexts).is_some())
        {
            let message = "`priority` is worked out at the push, where there is no context; use the stored arguments, or `Push::priority`";
            return Err(Error::new_spanned(priority, message));
        }
        if let Some(Concurrency(limit)) =
            value_of(&self.concurrency).filter(|it| named_in(&it.0, arguments.iter()).is_some())
        {
            let message = "`concurrency` is one limit for the whole kind, so it cannot use an argument; write a number or a constant, or use `key` for one job at a time";
            return Err(Error::new_spanned(limit, message));
        }
        Ok(())
    }
}

/// The first of these arguments that `code` uses.
fn named_in<'a>(code: &Expr, arguments: impl Iterator<Item = &'a Argument>) -> Option<&'a Ident> {
    arguments.map(|argument| &argument.name).find(|name| mentions(code.to_token_stream(), name))
}
