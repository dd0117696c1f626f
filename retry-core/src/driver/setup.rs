//! What a builder has collected, in the form that a call uses.

use super::hooks::{Hook, Hooks};
use crate::Backoff;
#[cfg(feature = "std")]
use crate::CancelToken;
use crate::engine::{Guards, Scope};
use crate::rules::Rules;
use crate::waits::Waits;

/// The rules, the guards and the cancel token of a call.
pub trait Settings {
    fn rules(&self) -> &Rules;

    fn guards(&self) -> Guards<'_>;

    #[cfg(feature = "std")]
    fn token(&self) -> Option<&CancelToken>;

    #[inline]
    fn scope(&self) -> Scope<'_> {
        Scope {
            guards: self.guards(),
            #[cfg(feature = "std")]
            is_cancelled: self.token().is_some_and(CancelToken::is_cancelled),
            ..Scope::new(self.rules())
        }
    }
}

/// Borrowed guards, or the profile that owns them.
pub trait HasGuards {
    fn guards(&self) -> Guards<'_>;
}

impl HasGuards for Guards<'_> {
    #[inline]
    fn guards(&self) -> Guards<'_> {
        *self
    }
}

#[cfg(feature = "std")]
impl<P: core::borrow::Borrow<crate::Profile>> HasGuards for P {
    #[inline]
    fn guards(&self) -> Guards<'_> {
        self.borrow().guards()
    }
}

#[derive(Clone)]
pub struct Setup<G, H, B = Backoff> {
    pub(crate) rules: Rules<B>,
    pub(crate) guards: G,
    #[cfg(feature = "std")]
    pub(crate) token: Option<CancelToken>,
    pub(crate) hooks: H,
}

impl<G, H, B> Setup<G, H, B> {
    #[inline]
    pub(crate) fn new(rules: Rules<B>, guards: G, hooks: H) -> Self {
        Self {
            rules,
            guards,
            #[cfg(feature = "std")]
            token: None,
            hooks,
        }
    }
}

impl<G: HasGuards, H, B: Waits + 'static> Settings for Setup<G, H, B> {
    #[inline]
    fn rules(&self) -> &Rules {
        &self.rules
    }

    #[inline]
    fn guards(&self) -> Guards<'_> {
        self.guards.guards()
    }

    #[cfg(feature = "std")]
    #[inline]
    fn token(&self) -> Option<&CancelToken> {
        self.token.as_ref()
    }
}

#[expect(clippy::inline_always, reason = "only inlined do the other hooks fold away")]
impl<T, E, Q, G, H: Hooks<T, E, Q>, B> Hooks<T, E, Q> for Setup<G, H, B> {
    #[inline(always)]
    fn run(&mut self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.hooks.run(hook);
    }
}
