//! The name of a case: `scenario/primitive/key=value/...`.
//!
//! It is kept as checked text, because a file or a variant from another
//! release may name cases that this one cannot run.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const LONGEST: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CaseId(String);

impl CaseId {
    /// The parts must be those of the scenario tables, or of another id.
    pub fn new<'a>(
        scenario: &str,
        primitive: &str,
        params: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let params: String =
            params.into_iter().map(|(key, value)| format!("/{key}={value}")).collect();
        Self(format!("{scenario}/{primitive}{params}"))
    }

    pub fn scenario(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    pub fn primitive(&self) -> &str {
        self.0.split('/').nth(1).unwrap_or_default()
    }

    pub fn params(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split('/').skip(2).filter_map(|param| param.split_once('='))
    }

    /// The primitive and the parameters: all that varies within a scenario.
    pub fn axes(&self) -> impl Iterator<Item = (&str, &str)> {
        std::iter::once(("primitive", self.primitive())).chain(self.params())
    }

    pub fn get(&self, axis: &str) -> Option<&str> {
        self.axes().find(|(key, _)| *key == axis).map(|(_, value)| value)
    }

    pub fn number(&self, axis: &str) -> Option<u32> {
        self.get(axis)?.parse().ok()
    }

    /// The same case with one more parameter.
    pub fn and(&self, key: &str, value: &str) -> Self {
        Self(format!("{self}/{key}={value}"))
    }
}

/// Whether it may be a part of an id.
pub fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl TryFrom<String> for CaseId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_param =
            |part: &str| part.split_once('=').is_some_and(|(k, v)| is_word(k) && is_word(v));
        let mut parts = text.split('/');
        let named = parts.next().is_some_and(is_word) && parts.next().is_some_and(is_word);
        if text.len() <= LONGEST && named && parts.all(is_param) {
            return Ok(Self(text));
        }
        Err(format!("\"{text:.80}\" is not a case id like scenario/primitive/key=value"))
    }
}

impl FromStr for CaseId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_axis_can_be_read_and_added() {
        let case: CaseId = "idle/poll/idle=16/ready=first".parse().unwrap();
        assert_eq!((case.number("idle"), case.get("stride")), (Some(16), None));
        assert_eq!(case.and("load", "1").to_string(), "idle/poll/idle=16/ready=first/load=1");
    }

    #[test]
    fn markup_and_half_ids_are_refused() {
        for text in ["", "idle", "idle/poll/", "idle/poll/x", "a/<b>", "-a/b", "a/b/c=d=e"] {
            assert!(text.parse::<CaseId>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_accepted_id_is_the_sum_of_its_parts(text in "[ab]{0,2}/[ab-]{0,2}(/[ab]{0,2}=?[1é]{0,2}){0,3}") {
            if let Ok(case) = text.parse::<CaseId>() {
                let rebuilt = CaseId::new(case.scenario(), case.primitive(), case.params());
                prop_assert_eq!(rebuilt.to_string(), text);
            }
        }
    }
}
