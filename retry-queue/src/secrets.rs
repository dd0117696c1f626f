//! Keeps the values of `#[secret]` arguments out of what people and logs are shown.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Json;

/// Stands for a secret.
pub(crate) const MASK: &str = "***";
/// A shorter value would be found in any text.
const SHORTEST: usize = 3;

/// The ways in which the secrets of one job may be written in a text, longest first.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Those of the arguments with these names.
    pub(crate) fn of(args: &str, names: &[impl AsRef<str>]) -> Self {
        let mut secrets = Self::default();
        if names.is_empty() {
            return secrets;
        }
        let args: Value = serde_json::from_str(args).unwrap_or_default();
        names.iter().filter_map(|name| args.get(name.as_ref())).for_each(|it| secrets.add(it));
        secrets.0.retain(|text| text.len() >= SHORTEST);
        secrets.0.sort_unstable_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
        secrets.0.dedup();
        secrets
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                let quoted = [format!("{text:?}"), value.to_string()];
                self.0.extend(quoted.map(|it| it[1..it.len() - 1].to_owned()));
                self.0.extend([text.clone(), text.trim().to_owned()]);
            }
            Value::Number(number) => self.0.push(number.to_string()),
            // Bytes, which mean nothing one by one.
            Value::Array(items) if items.iter().all(|it| it.as_u64().is_some_and(|n| n < 256)) => {
                let bytes: Vec<u8> = serde_json::from_value(value.clone()).unwrap_or_default();
                self.0.extend([format!("{bytes:?}"), String::from_utf8_lossy(&bytes).into_owned()]);
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub(crate) fn mask(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, MASK))
    }

    /// For a result or a checkpoint. One that holds no secret keeps its text.
    pub(crate) fn mask_json(&self, json: Json) -> Json {
        let Ok(stored) = json.decode::<Value>() else { return json };
        let masked = self.mask_value(stored.clone());
        if masked == stored { json } else { Json(masked.to_string()) }
    }

    fn mask_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).into(),
            Value::Number(number) if self.0.contains(&number.to_string()) => MASK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, field)| (self.mask(name), self.mask_value(field)))
                .collect(),
            _ => value,
        }
    }
}

/// `args`, with the mask in place of those with these names. If they are damaged, nothing of them is shown.
pub(crate) fn mask_arguments(args: &Json, names: &[String]) -> Json {
    let mask = Json(Value::from(MASK).to_string());
    let Ok(mut args) = args.decode::<BTreeMap<String, Json>>() else { return mask };
    args.iter_mut()
        .filter(|(name, _)| names.contains(name))
        .for_each(|(_, it)| it.clone_from(&mask));
    serde_json::to_string(&args).map_or(mask, Json)
}
