//! Keeps the values of `#[secret]` arguments out of what people and logs are shown.

use std::collections::BTreeMap;

use retry_core::__private::Redaction;
use serde_json::Value;

use crate::Json;

/// Is shown in place of a secret.
pub(crate) const MASK: &str = "***";
/// Shorter secrets are not masked in text, because they would match almost anywhere.
const SHORTEST: usize = 3;

/// The ways in which the secrets of one job may be written in a text, longest first.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Collects the secrets from the arguments with these names.
    pub(crate) fn of(args: &str, names: &[impl AsRef<str>]) -> Self {
        let mut secrets = Self::default();
        if names.is_empty() {
            return secrets;
        }
        let args: BTreeMap<String, Json> = serde_json::from_str(args).unwrap_or_default();
        names.iter().filter_map(|name| args.get(name.as_ref())).for_each(|it| secrets.add(it));
        secrets.0.retain(|text| text.len() >= SHORTEST);
        secrets.0.sort_unstable_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
        secrets.0.dedup();
        secrets
    }

    /// Works on the JSON text, because a `Value` would round a long number.
    fn add(&mut self, json: &Json) {
        if let Ok(text) = json.decode::<String>() {
            let quoted = [format!("{text:?}"), json.to_string()];
            self.0.extend(quoted.map(|it| it[1..it.len() - 1].to_owned()));
            self.0.extend([text.trim().to_owned(), text]);
        } else if let Ok(bytes) = json.decode::<Vec<u8>>() {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            self.0.extend([json.to_string(), format!("{bytes:?}"), format!("{bytes:#?}"), text]);
        } else if let Ok(items) = json.decode::<Vec<Json>>() {
            for item in &items {
                self.add(item);
            }
        } else if let Ok(fields) = json.decode::<BTreeMap<String, Json>>() {
            for (name, field) in fields {
                // The key of a map may be a secret, and the name of a struct's field is not.
                let is_field_name = name.chars().all(|it| it.is_ascii_lowercase() || it == '_');
                self.0.extend((!is_field_name).then_some(name));
                self.add(&field);
            }
        } else if json.decode::<f64>().is_ok() {
            self.0.push(json.to_string());
        }
    }

    pub(crate) fn mask(&self, text: String) -> String {
        mask_all(self.0.iter(), text)
    }

    /// Returns the part of an error's text that may be shown. A secret that is a plain word, such
    /// as `Bearer` in a token's struct, is masked last, because `redaction` may need that word to
    /// find another secret.
    pub(crate) fn redact(&self, redaction: Redaction, text: String) -> Option<String> {
        let is_word =
            |secret: &&String| secret.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
        let text = mask_all(self.0.iter().filter(|it| !is_word(it)), text);
        Some(mask_all(self.0.iter().filter(is_word), redaction.apply(&text)?.into_owned()))
    }

    /// Masks a result or a checkpoint. If it holds no secret, its text is unchanged.
    pub(crate) fn mask_json(&self, json: Json) -> Json {
        let Ok(stored) = json.decode::<Value>() else { return json };
        let masked = self.mask_value(stored.clone());
        if masked == stored { json } else { Json(masked.to_string()) }
    }

    fn mask_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).into(),
            Value::Number(_) | Value::Array(_) if self.0.contains(&value.to_string()) => {
                MASK.into()
            }
            Value::Array(items) => items.into_iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, field)| (self.mask(name), self.mask_value(field)))
                .collect(),
            _ => value,
        }
    }
}

fn mask_all<'a>(secrets: impl Iterator<Item = &'a String>, text: String) -> String {
    secrets.fold(text, |text, secret| text.replace(secret, MASK))
}

/// Returns `args` with the named arguments masked. If `args` is corrupt, all of it is masked.
pub(crate) fn mask_arguments(args: &Json, names: &[String]) -> Json {
    let mask = Json(Value::from(MASK).to_string());
    let Ok(mut args) = args.decode::<BTreeMap<String, Json>>() else { return mask };
    args.iter_mut()
        .filter(|(name, _)| names.contains(name))
        .for_each(|(_, it)| it.clone_from(&mask));
    serde_json::to_string(&args).map_or(mask, Json)
}
