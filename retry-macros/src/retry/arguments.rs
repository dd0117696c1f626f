//! Makes each attempt see its arguments as if the caller had called again.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, Result, Signature, Token};

use super::bindings::{Binding, Passing, bindings};
use super::body::Body;
use crate::options::{Options, value_of};
use crate::tokens::{code, generated_at, mentions};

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
    /// Lends the arguments that `cancel` or `sleep` use to the wait, and takes them back.
    pub before_wait: TokenStream,
    pub after_wait: TokenStream,
}

#[derive(Clone, Copy)]
struct Way {
    /// Makes the names of its hidden variables unique.
    index: usize,
    is_exclusive: bool,
    is_returned_future: bool,
}

impl Arguments {
    /// This moves `mut` between the signature and the loop.
    pub fn plan(signature: &mut Signature, body: &mut Body, options: &Options) -> Result<Self> {
        let attempt = body.attempt.stream();
        let (is_async, is_returned_future) = (body.is_async, body.is_returned_future);
        let bindings = bindings(signature, body);
        check_names(&bindings, options)?;

        let mut arguments = Self::default();
        // An argument that the body ignores is left alone, so that rustc can say so.
        let used = bindings.into_iter().filter(|binding| mentions(attempt.clone(), &binding.name));
        for (index, binding) in used.enumerate() {
            let name = &binding.name;
            let is_kept = value_of(&options.keep).is_some_and(|keep| keep.0.contains(name));
            if binding.is_ref_mut && !is_kept {
                let message = format!(
                    "a retry would see what the last attempt did to `{name}`; bind it by value, or allow that with `keep = [{name}]`"
                );
                return Err(Error::new(name.span(), message));
            }
            let is_mut = binding.mutability.is_some();
            // Any other binding stays immutable, so that rustc still reports a missing `mut`.
            let is_exclusive =
                is_async && (is_mut || is_kept || binding.lacks_sync || name == "self");
            match binding.passing {
                Passing::Pinned => {}
                Passing::Copied if is_kept || !is_mut => {}
                Passing::Exclusive if is_kept && is_mut => {}
                Passing::Exclusive => arguments.reborrow(&binding),
                Passing::Owned if is_kept && !is_async => {}
                Passing::Owned if is_kept => arguments.keep_exclusively(binding),
                Passing::Copied | Passing::Owned => {
                    let way = Way { index, is_exclusive, is_returned_future };
                    arguments.restore(binding, way, options);
                }
            }
        }
        Ok(arguments)
    }

    fn reborrow(&mut self, binding: &Binding<'_>) {
        let Binding { name, mutability, conditions, .. } = binding;
        if name == "self" {
            return self.reborrows.extend(code!(let _ = &mut *#name;));
        }
        // The outer `mut` must not look unused.
        let use_mut = mutability.map(|_| code!(#(#conditions)* let _ = &mut #name;));
        self.reborrows.extend(code!(#use_mut #(#conditions)* let #mutability #name = &mut *#name;));
    }

    fn keep_exclusively(&mut self, binding: Binding<'_>) {
        let Binding { name, mutability, conditions, .. } = binding;
        if name == "self" {
            mutability.get_or_insert(Token![mut](Span::mixed_site()));
        } else if mutability.is_none() {
            self.before_loop.extend(code!(#(#conditions)* let mut #name = #name;));
        }
        self.reborrows.extend(code!(#(#conditions)* let _ = &mut #name;));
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
    /// `self`, and a `mut` argument that other code changes too, are assigned to in place.
    fn restore(&mut self, binding: Binding<'_>, way: Way, options: &Options) {
        let Way { index, is_exclusive, is_returned_future } = way;
        let Binding { name, mutability, conditions, .. } = binding;
        let span = name.span();
        let slot = format_ident!("slot_{index}", span = generated_at(span));
        let spare = format_ident!("spare_{index}", span = generated_at(span));
        let statement = |tokens: TokenStream| quote!(#(#conditions)* #tokens);

        let is_mut = mutability.is_some();
        if is_exclusive {
            self.reborrows.extend(statement(code!(let _ = &mut #name;)));
        }
        let is_used_by_options = mentions(options.code_between_attempts(), &name);
        let is_always_needed =
            is_used_by_options || options.decide.is_some() || options.reset_after.is_some();
        let (rules, progress) =
            (super::expand::rules_reference(options), super::expand::progress(options));
        let needed = if is_always_needed { code!(true) } else { code!(!#progress.is_last(#rules)) };
        let method = if is_mut { code!(@span=> __mut_spare) } else { code!(@span=> __spare) };
        let make_spare = statement(
            code!(@span=> let mut #spare = __retry::probe(&#name).#method(&#name, #needed);),
        );
        let restore = |if_held: TokenStream, otherwise: TokenStream| {
            if is_mut {
                return if_held;
            }
            code!(@span=> {
                let kind = __retry::PhantomData;
                let restored = if #spare.is_held() { #if_held } else { __retry::keep(kind); #otherwise };
                __retry::tie(kind, &#spare);
                restored
            })
        };

        if name == "self" || (is_mut && (is_used_by_options || is_returned_future)) {
            mutability.get_or_insert(Token![mut](Span::mixed_site()));
            self.before_attempt.extend(make_spare);
            let point =
                if is_used_by_options { &mut self.after_attempt } else { &mut self.before_retry };
            let assign = restore(code!(#name = #spare.take()), TokenStream::new());
            point.extend(statement(code!({ #assign; })));
            return;
        }

        let restored = restore(code!(#spare.take()), quote!(#name));
        let mutability =
            mutability.take().or(is_exclusive.then(|| Token![mut](Span::mixed_site())));
        let lend = statement(code!(let #mutability #name = #slot;));
        let take_back = statement(code!({ #slot = #name; }));
        self.before_loop.extend(statement(code!(let mut #slot = #name;)));
        self.before_attempt.extend([lend.clone(), make_spare]);
        if is_used_by_options {
            self.after_attempt.extend(statement(code!(let #name = #restored;)));
            self.before_retry.extend(take_back.clone());
        } else {
            self.before_retry.extend(statement(code!({ #slot = #restored; })));
        }
        let (cancel, sleep) = (value_of(&options.cancel), value_of(&options.sleep));
        if mentions(quote!((#cancel) (#sleep)), &name) {
            self.before_wait.extend(lend);
            self.after_wait.extend(take_back);
        }
    }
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
    let mut kept = value_of(&options.keep).into_iter().flat_map(|keep| &keep.0);
    let Some(unknown) = kept.find(|name| !is_argument(name)) else { return Ok(()) };
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let nearest = retry_grammar::suggest(&unknown.to_string(), &names, &[]);
    let advice = nearest.map_or("`keep` lists arguments by name".to_owned(), |name| {
        format!("did you mean `{name}`?")
    });
    Err(Error::new(unknown.span(), format!("this function has no argument `{unknown}`; {advice}")))
}
