//! Writes a job's type, and its implementation of `retry_queue::Job`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::Signature;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::parse::{Argument, JobOptions};
use super::values::{Concurrency, Rate};
use crate::function::Function;
use crate::options::rules::backoff_call;
use crate::options::value::DurationValue;
use crate::options::value_of;
use crate::retry_with_job;
use crate::tokens::{code, mentions};

const DEFAULT_TRIES: u32 = 100;
const DEFAULT_BACKOFF: &str = "exp(1s, max = 1h, jitter = equal)";

/// The original function, with `let attempt = …;` and `let handle = …;` added if those options are
/// given.
pub fn function(function: &Function, arguments: &[Argument], options: &JobOptions) -> TokenStream {
    let (krate, kind) = (krate(options), kind(function, options));
    let attempt = value_of(&options.shared.attempt)
        .map(|name| quote!(let #name = #krate::__private::current_attempt(#kind);));
    let statements = function.body.stream();
    let mut function = function.clone();
    let has_secrets = arguments.iter().any(|argument| argument.is_secret);
    function.attributes.extend(retry_with_job::marker(
        &krate,
        value_of(&options.handle),
        has_secrets,
    ));
    if let Some(name) = value_of(&options.handle) {
        // This attribute expands last, so the binding is outside the loop of a `#[retry]`, whose
        // attempts then share the handle.
        let handle = quote!(let #name = #krate::__private::current_handle(#kind););
        function.attributes.push(syn::parse_quote!(#[#krate::__private::begin_with(#handle)]));
    }
    let item = function.with_body(&quote!(#attempt #statements));
    // A job must own its arguments, so allow this lint. Clippy does not raise it for async
    // functions.
    let is_sync = function.signature.asyncness.is_none();
    let allow = is_sync.then(|| code!(#[allow(clippy::needless_pass_by_value)]));
    quote!(#allow #item)
}

/// ```text
/// fn send_mail(to: String, #[context] mailer: &Mailer)
///
/// struct SendMailJob { to: String }
/// impl SendMailJob { fn new(to: String) -> Self }
/// impl Job for SendMailJob { … }
/// ```
pub fn job(function: &Function, arguments: &[Argument], options: &JobOptions) -> TokenStream {
    let Function { visibility, signature, attributes, .. } = function;
    let (krate, kind, job) = (krate(options), kind(function, options), type_name(&signature.ident));
    let stored: Vec<_> = arguments.iter().filter(|argument| !argument.is_context).collect();
    let names: Vec<_> = stored.iter().map(|argument| &argument.name).collect();
    let types = stored.iter().map(|argument| &argument.ty);
    let fields = stored.iter().map(|Argument { name, ty, serde_attributes, .. }| {
        let doc = format!("The argument `{}`.", name.unraw());
        quote!(#[doc = #doc] #(#serde_attributes)* #visibility #name: #ty)
    });
    let contexts = arguments.iter().filter(|argument| argument.is_context).map(|context| {
        let ty = &context.ty;
        code!(@ty.span()=> .or(__contexts.missing::<#ty>()))
    });

    let label = |value: &syn::Expr| code!(@value.span()=> __queue::label(&(#value)));
    let [key, unique] = [&options.key, &options.unique].map(|option| {
        value_of(option).map(label).map_or(code!(__retry::None), |it| code!(__retry::Some(#it)))
    });
    let priority = value_of(&options.priority).map_or(code!(0), |it| it.0.to_token_stream());
    let limits = limits(options);
    let secrets = stored.iter().filter(|it| it.is_secret).flat_map(|it| it.stored_names());
    let retired = value_of(&options.retired).map(|retired| &retired.0).into_iter();
    let deadline = value_of(&options.shared.deadline).into_iter().filter_map(|it| match it {
        DurationValue::Nanos(nanos) => Some(nanos),
        DurationValue::Expression(_) => None,
    });
    let (debug, derives) = derives(&job, &stored, options);
    let on_dead = on_dead(arguments, options);
    let tags = value_of(&options.tags).into_iter().flat_map(|tags| &tags.0).map(label);

    let conditions: Vec<_> = attributes.iter().filter(|a| a.path().is_ident("cfg")).collect();
    let doc = format!("A call to `{}`, to push to a queue.", signature.ident.unraw());
    let serde = format!("{}::__private::serde", krate.to_string().replace(' ', ""));
    let is_blocking = signature.asyncness.is_none();
    let unpack = code!(let Self { #(#names),* });
    let run = run(signature, arguments, options, &unpack);
    let implementation = code! {
        const _: () = {
            use #krate::__private::{self as __queue, retry_core::__private as __retry};

            impl #job {
                /// Takes the function's arguments, less any `#[context]`.
                #[must_use]
                #visibility const fn new(#(#names: #types),*) -> Self {
                    Self { #(#names),* }
                }
            }

            #debug

            #[automatically_derived]
            impl #krate::Job for #job {
                const NAME: &'static ::core::primitive::str = #kind;
                const __BLOCKING: ::core::primitive::bool = #is_blocking;
                const __SECRETS: &'static [&'static ::core::primitive::str] = &[#(#secrets),*];
                #limits
                #(const __RETIRED: &'static [&'static ::core::primitive::str] = &[#(#retired),*];)*
                #(const __DEADLINE: __retry::Option<__retry::Duration> = __retry::Some(__retry::Duration::from_nanos(#deadline));)*
                #on_dead

                fn __labels(self) -> __queue::Labels {
                    #unpack = self;
                    let _ = (#(&#names,)*);
                    __queue::Labels::new(#key, [#(#tags),*], #unique, #priority)
                }

                fn __missing_context(
                    __contexts: &__queue::Contexts,
                ) -> __retry::Option<&'static ::core::primitive::str> {
                    let _ = __contexts;
                    __retry::None #(#contexts)*
                }

                async fn __run(
                    self,
                    __this: &mut __queue::Try<'_>,
                    __contexts: &__queue::Contexts,
                ) -> __queue::Ending {
                    let _ = __contexts;
                    #run
                }
            }
        };
    };
    // Emit a single item, so that a `#[job]` inside an `impl`, where no type can be declared,
    // causes only one error.
    code! {
        #(#conditions)*
        #[#krate::__private::followed_by(#implementation)]
        #[doc = #doc]
        #[derive(#krate::__private::serde::Serialize, #krate::__private::serde::Deserialize #(, #derives)*)]
        #[serde(crate = #serde)]
        #visibility struct #job { #(#fields),* }
    }
}

/// The constants for `rate`, `key_rate`, `concurrency` and `ordered`.
fn limits(options: &JobOptions) -> TokenStream {
    let mut constants = TokenStream::new();
    for (name, rate) in
        [(code!(__INTERVAL), &options.rate), (code!(__KEY_INTERVAL), &options.key_rate)]
    {
        constants.extend(value_of(rate).map(|Rate(nanos)| {
            code!(const #name: __retry::Option<__retry::Duration> = __retry::Some(__retry::Duration::from_nanos(#nanos));)
        }));
    }
    constants.extend(value_of(&options.concurrency).map(|Concurrency(limit)| {
        let limit = code!(@limit.span()=> __queue::concurrency(#limit));
        code!(const __CONCURRENCY: __retry::Option<::core::primitive::u32> = #limit;)
    }));
    constants.extend(options.ordered.as_ref().map(|_| {
        code!(
            const __ORDERED: ::core::primitive::bool = true;
        )
    }));
    constants
}

/// Returns a `Debug` impl that masks the secrets, if the job has secrets and derives `Debug`, and
/// the remaining derives.
fn derives<'a>(
    job: &Ident,
    stored: &[&Argument],
    options: &'a JobOptions,
) -> (Option<TokenStream>, Vec<&'a syn::Path>) {
    let has_secrets = stored.iter().any(|it| it.is_secret);
    let is_debug = |path: &&syn::Path| path.segments.last().is_some_and(|it| it.ident == "Debug");
    let all = value_of(&options.derive).into_iter().flat_map(|derives| &derives.0);
    let (masked, derived): (Vec<_>, Vec<_>) = all.partition(|path| has_secrets && is_debug(path));
    let fields = stored.iter().map(|Argument { name, is_secret, .. }| {
        let (label, value) = (
            name.unraw().to_string(),
            if *is_secret { code!(__queue::MASK) } else { code!(self.#name) },
        );
        code!(.field(#label, &#value))
    });
    let name = job.to_string();
    let debug = code! {
        #[automatically_derived]
        impl ::core::fmt::Debug for #job {
            fn fmt(&self, __to: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __to.debug_struct(#name) #(#fields)* .finish()
            }
        }
    };
    ((!masked.is_empty()).then_some(debug), derived)
}

/// ```text
/// let Self { to } = self;
/// let mailer = contexts.get::<Mailer>();
/// if let Some(lapse) = this.begin(rules) { return lapse; }
/// let outcome = send_mail(to, mailer).await;
/// match split(&outcome) { Ok(value) => …, Err(Some(error)) => …, Err(None) => … }
/// ```
fn run(
    signature: &Signature,
    arguments: &[Argument],
    options: &JobOptions,
    unpack: &TokenStream,
) -> TokenStream {
    let contexts = arguments.iter().filter(|argument| argument.is_context).map(get_context);
    let schedule = retry_grammar::parse_backoff(DEFAULT_BACKOFF).expect("the default is valid");
    let backoff = backoff_call(&schedule);
    let rules = if options.shared.deadline.is_some() && options.shared.tries.is_none() {
        let rules = options.shared.rules(&code!(""), true, code!(__retry::Policy::new() #backoff));
        code!(__queue::unless_there_is_a_deadline(#rules, #DEFAULT_TRIES))
    } else {
        options.shared.rules(
            &code!(""),
            true,
            code!(__retry::Policy::new().tries(#DEFAULT_TRIES) #backoff),
        )
    };
    let outcome = outcome(signature, arguments, options);
    let ending = ending(signature, arguments, options);
    // An argument may have the function's name, so the function is found first.
    let function = &signature.ident;
    code! {
        let __function = #function;
        #unpack = self;
        #(#contexts)*
        if let __retry::Some(__lapse) = __this.begin(#rules) {
            return __lapse;
        }
        #outcome
        #ending
    }
}

fn get_context(Argument { name, ty, .. }: &Argument) -> TokenStream {
    code!(let #name = __contexts.get::<#ty>();)
}

/// The method for `on_dead`. It decodes the arguments only if the hook uses one, so that the hook
/// can also run for a job that died because they could not be decoded.
fn on_dead(arguments: &[Argument], options: &JobOptions) -> Option<TokenStream> {
    let hook = value_of(&options.on_dead)?;
    let used = arguments.iter().filter(|argument| mentions(hook.to_token_stream(), &argument.name));
    let (contexts, stored): (Vec<_>, Vec<_>) = used.partition(|argument| argument.is_context);
    let names: Vec<_> = contexts.iter().chain(&stored).map(|argument| &argument.name).collect();
    let (contexts, fields) =
        (contexts.into_iter().map(get_context), stored.iter().map(|argument| &argument.name));
    let unpack = (!stored.is_empty()).then(|| {
        code!(let Self { #(#fields,)* .. } = match __this.arguments_for_follow_up() {
            __retry::Ok(__arguments) => __arguments,
            __retry::Err(__problem) => return __retry::Some(__problem),
        };)
    });
    let job = hook.call(&["__id"], &code!(_));
    let follow_up = code!(@hook.span()=> __this.follow_up(#job));
    Some(code! {
        fn __on_dead(__this: &__queue::Try<'_>, __contexts: &__queue::Contexts) -> __retry::Option<__queue::FollowUp> {
            #unpack
            #(#contexts)*
            let _ = (__contexts, #(&#names,)*);
            let __id = __this.id();
            __retry::Some(#follow_up)
        }
    })
}

/// Statements that call the function and bind `__outcome`, and also `__aborted` if a timeout is
/// converted to an error.
fn outcome(signature: &Signature, arguments: &[Argument], options: &JobOptions) -> TokenStream {
    let names = arguments.iter().map(|argument| &argument.name);
    let mut call = code!(@signature.ident.span()=> __function(#(#names),*));
    let is_async = signature.asyncness.is_some();
    let has_handle = options.handle.is_some();
    if options.shared.attempt.is_some() || has_handle {
        let future = if is_async { call } else { code!(async { #call }) };
        call = code!(__this.scope::<Self, _>(#has_handle, #future));
    } else if !is_async {
        return code!(let __outcome = #call;);
    }
    let Some(given) = &options.shared.timeout else { return code!(let __outcome = #call.await;) };

    let finished = code!(let __finished = __queue::within(__this.time_limit(), #call).await;);
    if !options.has_filters() {
        return code! {
            #finished
            let __retry::Some(__outcome) = __finished else { return __queue::Ending::timed_out() };
        };
    }
    let error = value_of(&options.shared.aborted)
        .map_or(code!(@given.key.span()=> __retry::from_aborted(__aborted)), |hook| {
            hook.call(&["__aborted"], &code!(_))
        });
    let restore = restore(arguments, &value_of(&options.shared.aborted).to_token_stream());
    code! {
        #finished
        let (__outcome, __aborted) = match __finished {
            __retry::Some(__outcome) => (__outcome, __retry::None),
            __retry::None => {
                let __aborted = __queue::retry_core::Aborted::TimedOut;
                #restore
                (__retry::Err(#error), __retry::Some(__aborted))
            }
        };
    }
}

/// Decodes again those stored arguments that `code` names: the call has consumed them.
fn restore(arguments: &[Argument], code: &TokenStream) -> Option<TokenStream> {
    let stored = arguments.iter().filter(|argument| !argument.is_context);
    let names = stored.map(|argument| &argument.name);
    let names: Vec<_> = names.filter(|name| mentions(code.clone(), name)).collect();
    (!names.is_empty())
        .then(|| code!(let Self { #(#names,)* .. } = __this.arguments(); let _ = (#(&#names,)*);))
}

/// The `Ending` for `__outcome`.
fn ending(signature: &Signature, arguments: &[Argument], options: &JobOptions) -> TokenStream {
    let output = signature.output.span();
    let split = match options.shared.needing_result().filter(|_| options.has_filters()) {
        Some(option) => code!(@option=> __retry::split_result(&__outcome)),
        None => code!(@output=> __retry::probe(&__outcome).__split_any(&__outcome)),
    };
    let made_from = (options.shared.timeout.is_some() && options.has_filters())
        .then(|| code!(.made_from(__aborted)));
    let (failure, bind_lens) =
        (options.shared.examine(), options.shared.bind_lens(code!(__probe.__lens())));
    let verdict = options.shared.verdict(&code!(__rules), &code!(__retry::Text::None));
    let restore = restore(arguments, &options.shared.code_between_attempts());
    let succeeded = code!(@output=> __queue::Ending::succeeded(__value));
    code! {
        match #split {
            __retry::Ok(__value) => #succeeded,
            __retry::Err(__retry::None) => __queue::Ending::rejected(),
            __retry::Err(__retry::Some(__error)) => {
                #restore
                let __probe = __retry::probe(__error);
                let __report = __queue::report(
                    __this,
                    __error,
                    __probe.__printer()(__error),
                    __probe.__debug(__error),
                    __probe.__source(__error),
                );
                let __error = __retry::Some(__error);
                #bind_lens
                let __failure = __retry::as_job_failure(#failure, __lens, __error) #made_from;
                let (__call, __rules) = __this.engine();
                let mut __failed = __call.fail(__rules, __failure);
                let __verdict = #verdict;
                __queue::Ending::failed(__verdict, &__failed, __report)
            }
        }
    }
}

fn krate(options: &JobOptions) -> TokenStream {
    value_of(&options.shared.krate).map_or(quote!(::retry_queue), ToTokens::to_token_stream)
}

fn kind(function: &Function, options: &JobOptions) -> String {
    let default = || function.signature.ident.unraw().to_string();
    value_of(&options.shared.name).map_or_else(default, |name| name.0.clone())
}

/// `send_mail` gives `SendMailJob`.
fn type_name(function: &Ident) -> Ident {
    let capitalise = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    let words: String = function.unraw().to_string().split('_').map(capitalise).collect();
    let underscore = if words.starts_with(char::is_numeric) { "_" } else { "" };
    Ident::new(&format!("{underscore}{words}Job"), function.span())
}
