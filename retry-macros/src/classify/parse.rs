//! Parses the `#[classify(…)]` attributes and the fields of each variant.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput, Error, Fields, Member, Path, Result, Type};

use super::names;
use crate::options::filter::{CLASSES, nearest_class};
use crate::options::hook::Hook;
use crate::options::{OptionValue, key_of};
use crate::tokens::contains_ident;

pub struct Classified<'a> {
    pub krate: Option<Path>,
    pub cases: Vec<Case<'a>>,
}

/// A variant, or the struct itself.
pub struct Case<'a> {
    pub path: TokenStream,
    pub classes: Vec<Ident>,
    pub inherits: bool,
    pub source: Option<Source<'a>>,
    pub hint: Option<(Member, &'a Type)>,
    /// The fields that have a classifying function.
    pub classified: Vec<(Member, Hook)>,
    /// Emitted together with the implementation, so that code which uses the type gets no further
    /// errors.
    pub missing_class: Option<Error>,
}

pub struct Source<'a> {
    pub member: Member,
    pub ty: &'a Type,
    /// Marked or named as the source, and not merely the only field.
    pub is_declared: bool,
}

/// The contents of `#[classify(…)]`.
#[derive(Clone, Default)]
struct Marks {
    classes: Vec<Ident>,
    none: bool,
    retry_after: bool,
    with: Option<Hook>,
    krate: Option<Path>,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Type,
    Variant,
    Field,
}

impl<'a> Classified<'a> {
    pub fn parse(item: &'a DeriveInput) -> Result<Self> {
        let shared = Marks::default().read(&item.attrs, Position::Type)?;
        let cases = match &item.data {
            Data::Struct(data) => vec![Case::parse(
                quote!(Self),
                &item.ident,
                &item.attrs,
                &data.fields,
                shared.clone(),
            )?],
            Data::Enum(data) => data
                .variants
                .iter()
                .map(|syn::Variant { ident, attrs, fields, .. }| {
                    let mut marks = Marks::default().read(attrs, Position::Variant)?;
                    if !marks.none {
                        marks.classes.extend(shared.classes.iter().cloned());
                        marks.none = shared.none;
                    }
                    Case::parse(quote!(Self::#ident), ident, attrs, fields, marks)
                })
                .collect::<Result<_>>()?,
            Data::Union(data) => {
                return Err(Error::new(
                    data.union_token.span,
                    "`Classify` is derived for enums and structs; implement it by hand for a union",
                ));
            }
        };
        Ok(Self { krate: shared.krate, cases })
    }
}

impl<'a> Case<'a> {
    fn parse(
        path: TokenStream,
        name: &Ident,
        attributes: &[Attribute],
        fields: &'a Fields,
        marks: Marks,
    ) -> Result<Self> {
        let Marks { mut classes, none, .. } = marks;
        if !none && CLASSES.iter().any(|class| name == class) {
            classes.push(name.clone());
        }

        let (mut hint, mut classified) = (None, Vec::new());
        for (member, field) in fields.members().zip(fields) {
            let Marks { retry_after, with, .. } =
                Marks::default().read(&field.attrs, Position::Field)?;
            if retry_after && with.is_some() {
                let message = "`with` can give the hint too; return it from the function, and remove `retry_after`";
                return Err(Error::new_spanned(field, message));
            }
            classified.extend(with.map(|function| (member.clone(), function)));
            if retry_after && hint.replace((member, &field.ty)).is_some() {
                return Err(Error::new_spanned(
                    field,
                    "only one field can be `retry_after`; remove the mark from the others",
                ));
            }
        }

        let find = |test: fn(&syn::Field) -> bool| {
            fields.members().zip(fields).find(|(_, field)| test(field))
        };
        let declared = find(|field| {
            field.attrs.iter().any(|a| a.path().is_ident("source") || a.path().is_ident("from"))
        })
        .or_else(|| find(|field| field.ident.as_ref().is_some_and(|name| name == "source")));
        let is_transparent = attributes.iter().any(|attribute| {
            attribute.path().is_ident("error")
                && contains_ident(attribute.to_token_stream(), "transparent")
        });
        let is_declared = declared.is_some() || is_transparent;
        let source = declared
            .or_else(|| find(|_| true).filter(|_| fields.len() == 1))
            .map(|(member, field)| Source { member, ty: &field.ty, is_declared });
        let mut case =
            Self { path, classes, inherits: !none, source, hint, classified, missing_class: None };
        if let Some(class) = names::suggested_class(name).filter(|_| case.never_has_a_class()) {
            let message = format!(
                "`{name}` has no class, so it is not treated as `{class}`; add `#[classify({class})]`, or `#[classify(none)]` if that is meant"
            );
            case.missing_class = Some(Error::new(name.span(), message));
            // Add the class anyway, so that a filter on this type does not report a second error.
            case.classes.push(Ident::new(class, name.span()));
        }
        Ok(case)
    }

    /// Whether the variant can never have a class, although it is not marked `none`.
    fn never_has_a_class(&self) -> bool {
        let may_be_error = |source: &Source<'_>| {
            let is_hint = self.hint.as_ref().is_some_and(|(member, _)| *member == source.member);
            source.is_declared || !(is_hint || names::is_plain(source.ty))
        };
        self.inherits
            && self.classes.is_empty()
            && self.classified.is_empty()
            && !self.source.as_ref().is_some_and(may_be_error)
    }
}

impl Marks {
    fn read(mut self, attributes: &[Attribute], position: Position) -> Result<Self> {
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("classify"))
        {
            attribute.parse_nested_meta(|mark| {
                let Some(name) = mark.path.get_ident() else {
                    return Err(
                        mark.error("a class is written bare, as in `#[classify(Throttled)]`")
                    );
                };
                match (name.to_string().as_str(), position) {
                    ("retry_after", Position::Field) => self.retry_after = true,
                    ("retry_after", _) => {
                        return Err(
                            mark.error("`retry_after` goes on the field that holds the `Duration`")
                        );
                    }
                    ("with", Position::Field) => {
                        self.with = Some(Hook::parse_after(&key_of(name.clone()), mark.input)?);
                    }
                    ("with", _) => return Err(mark.error("`with` goes on the field that the function takes")),
                    (_, Position::Field) => {
                        return Err(mark
                            .error("a field takes only `retry_after` and `with`; classes go on the variant"));
                    }
                    ("crate", Position::Type) => self.krate = Some(mark.value()?.parse()?),
                    ("crate", _) => return Err(mark.error("`crate` goes on the enum")),
                    ("none", _) => self.none = true,
                    (class, _) if CLASSES.contains(&class) => self.classes.push(name.clone()),
                    _ => {
                        let all =
                            || format!("expected `none` or one of `{}`", CLASSES.join("`, `"));
                        let advice = nearest_class(name)
                            .map_or_else(all, |class| format!("did you mean `{class}`?"));
                        return Err(mark.error(format!("unknown class `{name}`; {advice}")));
                    }
                }
                Ok(())
            })?;
        }
        Ok(self)
    }
}
