//! Makes each attempt see its arguments as if the caller had called again.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, Result, Signature, Token};

use super::bindings::{Binding, Passing, Wrapper, bindings};
use super::body::Body;
use crate::options::{Options, value_of};
use crate::tokens::{code, generated_at, is_ident, is_punct, leaves, mentions};

/// Statements for each point of the loop.
#[derive(Default)]
pub struct Arguments {
    pub before_loop: TokenStream,
    pub before_attempt: TokenStream,
    /// At the top of the attempt. An async block that held `&T` where the function held `T` or
    /// `&mut T` would need `T: Sync` to be `Send`, so these also make it borrow exclusively.
    pub reborrows: TokenStream,
    /// Restores the arguments that the options use.
    pub after_attempt: TokenStream,
    /// Restores the others, once a retry is certain.
    pub before_retry: TokenStream,
    /// The variable that holds the argument of `take_back` between attempts.
    pub taken_back: Option<Ident>,
    /// Lends the arguments that `cancel` or `sleep` use to the wait, and takes them back.
    pub before_wait: TokenStream,
    pub after_wait: TokenStream,
    /// Under `hedge`, this replaces all the above: it clones the arguments for each attempt.
    pub copies: TokenStream,
    /// The arguments that these statements use.
    pub rebound: Vec<Ident>,
    /// One of those arguments is bound by a macro, whose `mut` cannot be moved into the loop.
    pub has_hidden_mut: bool,
    /// An attempt can be an `FnMut` closure that owns its arguments: none needs restoring, and no option
    /// uses one between attempts.
    pub fit_in_a_closure: bool,
    /// These statements use the rules, to check whether another attempt can follow.
    pub reads_rules: bool,
}

#[derive(Clone, Copy)]
struct Use {
    /// Makes the names of its hidden variables unique.
    index: usize,
    is_async: bool,
    is_kept: bool,
    is_returned_future: bool,
}

impl Arguments {
    /// Plans the statements for every argument. It may move a `mut` from the signature into the
    /// loop, or add one to `self`.
    pub fn plan(signature: &mut Signature, body: &mut Body, options: &Options) -> Result<Self> {
        let attempt = body.attempt.stream();
        let (is_async, is_returned_future) = (body.is_async, body.is_returned_future);
        let bindings = bindings(signature, body);
        check_names(&bindings, options)?;
        check_taken_back(&bindings, &attempt, options)?;

        let between_attempts = options.code_between_attempts();
        let fit_in_a_closure = !is_async
            && bindings.iter().all(|binding| {
                !mentions(between_attempts.clone(), &binding.name)
                    && (!mentions(attempt.clone(), &binding.name)
                        || needs_no_restoring(binding, &attempt))
            });

        let (mut arguments, mut captures) =
            (Self { fit_in_a_closure, ..Self::default() }, TokenStream::new());
        // An argument that the body ignores is left alone, so that rustc can say so.
        let used = bindings.into_iter().filter(|binding| mentions(attempt.clone(), &binding.name));
        for (index, binding) in used.enumerate() {
            let name = binding.name.clone();
            if options.hedge.is_some() {
                arguments.copies.extend(copy_for_hedge(&binding)?);
                arguments.rebound.push(name);
                continue;
            }
            let is_kept = value_of(&options.keep).is_some_and(|keep| keep.0.contains(&name));
            if binding.is_ref_mut && !is_kept {
                let message = format!(
                    "a retry would see what the last attempt did to `{name}`; bind it by value, or allow that with `keep = [{name}]`"
                );
                return Err(Error::new(name.span(), message));
            }
            if !matches!(binding.passing, Passing::Copied | Passing::Ref)
                && !is_used_during_attempt(&name, options)
            {
                captures.extend(binding.statement(&capture_exclusively(&name)));
            }
            arguments.has_hidden_mut |= binding.mutability.is_none();
            let is_mut = binding.is_mut();
            let usage = Use { index, is_async, is_kept, is_returned_future };
            match binding.passing {
                _ if value_of(&options.take_back).is_some_and(|it| it.argument == name) => {
                    arguments.move_into_attempt(binding, usage);
                }
                Passing::Ref => continue,
                Passing::Copied if is_kept || !is_mut => continue,
                Passing::Exclusive(_) if is_used_during_attempt(&name, options) => continue,
                Passing::Exclusive(_) if name == "self" || (is_kept && is_mut) => {
                    arguments.leave_in_place(binding, usage);
                }
                Passing::Exclusive(ref wrapper) => arguments.reborrow(&binding, wrapper),
                Passing::Owned if is_kept => arguments.leave_in_place(binding, usage),
                Passing::Copied | Passing::Owned => arguments.restore(binding, usage, options),
            }
            arguments.rebound.push(name);
        }
        body.begin_wrappers_with(&captures);
        Ok(arguments)
    }

    /// ```text
    /// let arg = &mut *arg;    // or the same through a `Pin` or an `Option`
    /// ```
    fn reborrow(&mut self, binding: &Binding<'_>, wrapper: &Wrapper) {
        let (name, mutability) = (&binding.name, binding.mutability.as_deref().copied().flatten());
        let reborrowed = match wrapper {
            Wrapper::None => code!(&mut *#name),
            Wrapper::Pin => code!(__retry::Pin::as_mut(&mut #name)),
            // The type is spelled out so that the lifetime of a `dyn Trait` can shrink too.
            Wrapper::Option(target) => code!(match &mut #name {
                __retry::Some(__inner) => __retry::Some::<&mut #target>(&mut **__inner),
                __retry::None => __retry::None,
            }),
        };
        match (wrapper, mutability) {
            // The outer `mut` must not look unused.
            (Wrapper::None, Some(_)) => {
                self.reborrows.extend(binding.statement(&code!(let _ = &mut #name;)));
            }
            (Wrapper::Pin | Wrapper::Option(_), None) => {
                self.before_loop.extend(binding.statement(&code!(let mut #name = #name;)));
            }
            _ => {}
        }
        // Use a generated `mut` and not the user's token, which would get an `unused_mut` warning
        // if only a hook needs it.
        let mutability = mutability.map(|_| code!(mut));
        self.reborrows.extend(binding.statement(&code!(let #mutability #name = #reborrowed;)));
    }

    /// For a kept argument, and for a `self` that is a mutable reference, which cannot be rebound.
    fn leave_in_place(&mut self, mut binding: Binding<'_>, usage: Use) {
        let name = binding.name.clone();
        // Which use rustc reports depends on whether the variable is a capture.
        let still_needed = binding.statement(&still_needed(&binding, usage));
        self.before_attempt.extend(still_needed.clone());
        self.before_retry.extend(still_needed);
        let borrow = match binding.passing {
            Passing::Exclusive(Wrapper::None) if !binding.is_mut() => code!(let _ = &mut *#name;),
            _ if !usage.is_async => return,
            Passing::Exclusive(_) if !binding.is_mut() => capture_exclusively(&name),
            _ => {
                self.make_mutable(&mut binding);
                code!(let _ = &mut #name;)
            }
        };
        self.reborrows.extend(binding.statement(&borrow));
    }

    /// For the argument of `take_back`, which each attempt owns.
    ///
    /// ```text
    /// let mut slot = arg;
    /// loop { let arg = slot; … slot = take_back(error); }
    /// ```
    fn move_into_attempt(&mut self, mut binding: Binding<'_>, usage: Use) {
        let name = binding.name.clone();
        if usage.is_async {
            self.reborrows.extend(binding.statement(&capture_exclusively(&name)));
        }
        if name == "self"
            || binding.mutability.is_none()
            || binding.is_mut() && usage.is_returned_future
        {
            self.make_mutable(&mut binding);
            self.taken_back = Some(name);
            return;
        }
        let slot = format_ident!("__slot_{}", usage.index, span = generated_at(name.span()));
        let mutability = binding.mutability.as_deref_mut().and_then(Option::take);
        self.before_loop.extend(binding.statement(&code!(let mut #slot = #name;)));
        self.before_attempt.extend(binding.statement(&code!(let #mutability #name = #slot;)));
        self.taken_back = Some(slot);
    }

    fn make_mutable(&mut self, binding: &mut Binding<'_>) {
        let name = &binding.name;
        match &mut binding.mutability {
            Some(Some(_)) => {}
            Some(mutability) if name == "self" => {
                **mutability = Some(Token![mut](Span::mixed_site()));
            }
            _ => self.before_loop.extend(binding.statement(&code!(let mut #name = #name;))),
        }
    }

    /// ```text
    /// let mut slot = arg;
    /// loop {
    ///     let arg = slot;     // as `mut` as the user made it, so that rustc checks the body
    ///     let mut spare = probe(&arg).__spare(&arg, needed);
    ///     …
    ///     slot = if spare.is_held() { spare.take() } else { keep(…); arg };
    /// }
    /// ```
    ///
    /// `self`, a variable that a macro binds, and a `mut` argument that other code changes too, are
    /// assigned to in place.
    fn restore(&mut self, mut binding: Binding<'_>, usage: Use, options: &Options) {
        let name = binding.name.clone();
        let (span, is_mut, is_hidden) =
            (name.span(), binding.is_mut(), binding.mutability.is_none());
        let slot = format_ident!("__slot_{}", usage.index, span = generated_at(span));
        let spare = format_ident!("__spare_{}", usage.index, span = generated_at(span));

        let is_used_by_options = mentions(options.code_between_attempts(), &name);
        let is_always_needed = is_used_by_options || options.decide.is_some();
        let rules = options.rules_reference();
        self.reads_rules |= !is_always_needed;
        let needed = if is_always_needed { code!(true) } else { code!(__call.may_retry(#rules)) };
        let method = match (is_mut, is_hidden) {
            (true, _) => code!(@span=> __mut_spare),
            (false, true) => code!(@span=> __maybe_mut_spare),
            (false, false) => code!(@span=> __spare),
        };
        let make_spare = binding.statement(
            &code!(@span=> let mut #spare = __retry::probe(&#name).#method(&#name, #needed);),
        );
        let still_needed = still_needed(&binding, usage);
        let restore = |if_held: TokenStream, otherwise: TokenStream| {
            if is_mut {
                return if_held;
            }
            code!(@span=> {
                let __kind = __retry::PhantomData;
                let __restored = if #spare.is_held() {
                    #if_held
                } else {
                    __retry::keep(__kind);
                    #still_needed
                    #otherwise
                };
                __retry::tie(__kind, &#spare);
                __restored
            })
        };

        let is_in_place = name == "self"
            || is_hidden
            || (is_mut && (is_used_by_options || usage.is_returned_future));
        // For compatibility, the body may change such an argument although it is not declared
        // `mut`.
        let is_implicitly_mut = usage.is_async && binding.lacks_sync;
        if usage.is_async && (is_mut || is_in_place || is_implicitly_mut) {
            self.reborrows.extend(binding.statement(&code!(let _ = &mut #name;)));
        } else if usage.is_async && !is_used_during_attempt(&name, options) {
            self.reborrows.extend(binding.statement(&capture_exclusively(&name)));
        }

        if is_in_place {
            self.make_mutable(&mut binding);
            self.before_attempt.extend([binding.statement(&still_needed), make_spare]);
            let point =
                if is_used_by_options { &mut self.after_attempt } else { &mut self.before_retry };
            let assign = restore(code!(#name = #spare.take()), TokenStream::new());
            point.extend(binding.statement(&code!({ #assign; })));
            return;
        }

        let restored = restore(code!(#spare.take()), quote!(#name));
        let mutability = binding.mutability.as_deref_mut().and_then(Option::take);
        let mutability = mutability.or(is_implicitly_mut.then(|| Token![mut](Span::mixed_site())));
        let lend = binding.statement(&code!(let #mutability #name = #slot;));
        let take_back = binding.statement(&code!({ #slot = #name; }));
        self.before_loop.extend(binding.statement(&code!(let mut #slot = #name;)));
        self.before_attempt.extend([lend.clone(), make_spare]);
        if is_used_by_options {
            self.after_attempt.extend(binding.statement(&code!(let #name = #restored;)));
            self.before_retry.extend(take_back.clone());
        } else {
            self.before_retry.extend(binding.statement(&code!({ #slot = #restored; })));
        }
        let (cancel, sleep) = (value_of(&options.cancel), value_of(&options.sleep));
        if mentions(quote!((#cancel) (#sleep)), &name) {
            self.before_wait.extend(lend);
            self.after_wait.extend(take_back);
        }
    }
}

/// A statement that clones an argument for one hedged attempt, unless the argument is `Copy` or a
/// `ref` binding.
fn copy_for_hedge(binding: &Binding<'_>) -> Result<TokenStream> {
    let name = &binding.name;
    let refuse = |why: &str| {
        Err(Error::new(name.span(), format!("`hedge` runs two attempts at once, so {why}")))
    };
    match binding.passing {
        Passing::Exclusive(_) => {
            refuse("they cannot both have this `&mut`; take a `&`, or remove `hedge`")
        }
        Passing::Ref if binding.is_ref_mut => {
            refuse("they cannot both change this; bind it by value")
        }
        Passing::Owned if name == "self" => refuse("they cannot both own `self`; take `&self`"),
        Passing::Copied | Passing::Ref => Ok(TokenStream::new()),
        Passing::Owned => {
            let mutability = binding.is_mut().then(|| code!(mut));
            // The outer `mut` must not look unused.
            let use_mut = binding.is_mut().then(|| binding.statement(&code!(let _ = &mut #name;)));
            let copy = binding.statement(
                &code!(@name.span()=> let #mutability #name = __retry::clone_for_hedge(&#name);),
            );
            Ok(code!(#use_mut #copy))
        }
    }
}

fn needs_no_restoring(binding: &Binding<'_>, attempt: &TokenStream) -> bool {
    match binding.passing {
        _ if binding.is_mut() || binding.is_ref_mut => false,
        // If the body may move `self`, use the loop, because only there does the move error include
        // advice.
        Passing::Exclusive(_) if binding.name == "self" => {
            let may_move = |pair: &[proc_macro2::TokenTree]| {
                is_ident(&pair[0], "move") || is_ident(&pair[0], "self") && !is_punct(&pair[1], '.')
            };
            !leaves(attempt.clone()).windows(2).any(may_move)
        }
        Passing::Copied | Passing::Exclusive(_) => true,
        Passing::Ref | Passing::Owned => false,
    }
}

/// The timer of `timeout` runs beside the attempt, and may share an argument with it.
fn is_used_during_attempt(name: &Ident, options: &Options) -> bool {
    let sleep =
        value_of(&options.sleep).filter(|_| options.timeout.is_some() || options.profile.is_some());
    mentions(quote!(#sleep), name)
}

/// Makes an async block borrow `name` exclusively, though it is not `mut`.
///
/// The borrow is in code that cannot run, which decides the capture but is not borrow-checked. So
/// rustc still reports a body that changes the argument without a `mut`.
fn capture_exclusively(name: &Ident) -> TokenStream {
    code!(if false {
        let __kind = __retry::PhantomData;
        __retry::keep(__kind);
        let _ = &mut #name;
        __retry::never_returns(__kind);
    })
}

/// A statement that uses the argument, so that rustc's error for a body that consumed it says how
/// to fix that. No message can be attached to a move error, but it does name the macro it comes
/// from.
fn still_needed(binding: &Binding<'_>, usage: Use) -> TokenStream {
    let name = &binding.name;
    let advice = match binding.passing {
        Passing::Exclusive(Wrapper::Pin) => "a_retry_needs_this_again__use_it_through_as_mut",
        Passing::Exclusive(_) => "a_retry_needs_this_again__reborrow_it_in_the_body",
        _ if usage.is_kept => "a_retry_needs_this_again__borrow_it_or_remove_it_from_keep",
        _ => "a_retry_needs_this_again__borrow_it_or_make_it_Clone",
    };
    let advice = Ident::new(advice, generated_at(name.span()));
    // Of several uses, rustc reports the first, unless a later one names a part of it.
    let deref = matches!(binding.passing, Passing::Exclusive(Wrapper::None))
        .then(|| code!(@name.span()=> *));
    code!(@name.span()=> { __retry::#advice!(#deref #name); })
}

fn check_taken_back(
    bindings: &[Binding<'_>],
    attempt: &TokenStream,
    options: &Options,
) -> Result<()> {
    let Some(name) = value_of(&options.take_back).map(|it| &it.argument) else { return Ok(()) };
    let is_owned =
        bindings.iter().any(|it| it.name == *name && matches!(it.passing, Passing::Owned));
    if is_owned && mentions(attempt.clone(), name) {
        return Ok(());
    }
    let message = format!(
        "no attempt consumes `{name}`, so there is nothing to take back; remove `take_back`"
    );
    Err(Error::new(name.span(), message))
}

fn check_names(bindings: &[Binding<'_>], options: &Options) -> Result<()> {
    let names: Vec<String> = bindings.iter().map(|binding| binding.name.to_string()).collect();
    let is_argument = |name: &Ident| names.contains(&name.to_string());
    if let Some(name) = value_of(&options.attempt).filter(|name| is_argument(name)) {
        return Err(Error::new(
            name.span(),
            format!("this would hide the argument `{name}`; choose another name"),
        ));
    }
    let kept = value_of(&options.keep).into_iter().flat_map(|keep| &keep.0);
    let taken_back =
        value_of(&options.take_back).map(|it| (&it.argument, "`take_back` names an argument"));
    let mut written = kept.map(|name| (name, "`keep` lists arguments by name")).chain(taken_back);
    let Some((unknown, rule)) = written.find(|(name, _)| !is_argument(name)) else { return Ok(()) };
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let nearest = retry_grammar::suggest(&unknown.to_string(), &names, &[]);
    let advice = nearest.map_or(rule.to_owned(), |name| format!("did you mean `{name}`?"));
    Err(Error::new(unknown.span(), format!("this function has no argument `{unknown}`; {advice}")))
}
