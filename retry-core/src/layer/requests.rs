//! The hooks that take a request.

use std::string::ToString;

use crate::driver::hooks::{Hook, answers};

#[derive(Clone)]
pub struct CopyWith<F>(pub(crate) F);

#[derive(Clone)]
pub struct LabelWith<F>(pub(crate) F);

#[derive(Clone)]
pub struct AmendWith<F>(pub(crate) F);

answers!([] AmendWith<F>, F: (&mut Q, &Result<T, E>),
    |amend, Hook::Amend(request, outcome)| amend(request, outcome));
answers!([] CopyWith<F>, F: (&Q) -> Option<Q>,
    |copy, Hook::Copy(request, copied)| **copied = copy(request));
answers!([D] LabelWith<F> where [D: core::fmt::Display], F: (&Q) -> D,
    |label, Hook::Label(request, labels)| labels.label = Some(label(request).to_string()));
