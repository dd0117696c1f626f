use quote::quote;
use syn::visit::Visit;

use crate::retry::Mode;

/// The variables that a file binds.
#[derive(Default)]
struct Variables(Vec<String>);

impl Visit<'_> for Variables {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.0.push(binding.ident.to_string());
    }
}

#[test]
fn no_generated_variable_can_collide_with_an_item() {
    let retried = |options| {
        let function = quote! {
            async fn f(self, user: A, mut user: B, user: Pin<&mut C>) -> R { self.g(user) }
        };
        crate::retry::rewrite(options, &function, Mode::Watched)
    };
    let filters = quote!(on = [Timeout, E::A], except = [E::B], when = f);
    let mut expansions = vec![
        retried(filters.clone()),
        retried(quote! {
            #filters, policy = P, timeout = T, reset_after = T, until = f, decide = f, attempt = name_of_user,
            on_retry = f, before_retry = f, on_give_up = f, fallback = f, budget = B, breaker = B,
            cancel = C, aborted = f, sleep = f,
        }),
        retried(quote!(catch_panics, before_retry = f, aborted = |user, _| user, timeout = T)),
        crate::retry::rewrite(
            quote!(take_back(user) = f),
            &quote! { fn f(user: A) -> R { g(user) } },
            Mode::Watched,
        ),
        crate::retry::rewrite(
            quote!(),
            &quote!(
                fn f(user: Option<&mut T>) -> R {
                    user
                }
            ),
            Mode::Watched,
        ),
        crate::classify::derive(quote! {
            enum E { A(Option<B>), C(#[classify(retry_after)] Duration) }
        })
        .unwrap(),
    ];
    #[cfg(feature = "job")]
    expansions.push(crate::job::rewrite(
        &quote!(#filters, decide = f, timeout = T, aborted = f),
        &quote!(
            async fn f(user: A, #[context] other_user: &B) -> R {}
        ),
    ));

    for expansion in expansions.drain(..) {
        let (mut variables, file) = (Variables::default(), syn::parse2(expansion).unwrap());
        variables.visit_file(&file);
        // A job's implementation travels in an attribute.
        for item in &file.items {
            if let syn::Item::Struct(job) = item {
                variables.visit_item(&job.attrs[0].parse_args().unwrap());
            }
        }
        variables.0.retain(|name| !name.ends_with("user"));
        assert!(!variables.0.is_empty(), "{}", quote!(#file));
        variables.0.retain(|name| !name.starts_with("__"));
        assert_eq!(variables.0, [""; 0]);
    }
}
