//! Kubernetes's amounts, such as `500m` and `10Gi`.

use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const SUFFIXES: [(&str, f64); 11] = [
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "NumberOrText")]
pub struct Quantity(pub String);

/// `IntOrString` has only 32 bits, and memory is often given in bytes.
#[derive(Deserialize)]
#[serde(untagged)]
enum NumberOrText {
    Number(i64),
    Text(String),
}

impl From<NumberOrText> for Quantity {
    fn from(written: NumberOrText) -> Self {
        Self(match written {
            NumberOrText::Number(number) => number.to_string(),
            NumberOrText::Text(text) => text,
        })
    }
}

impl Quantity {
    /// In thousandths, which is as fine as the API server keeps them.
    pub fn parse(text: &str) -> Option<u128> {
        let scaled = SUFFIXES.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)));
        let (number, unit) = scaled.unwrap_or((text, 1.0));
        number.parse::<f64>().ok().map(|number| (number * unit * 1e3).round() as u128)
    }

    pub fn exceeds(&self, other: &str) -> bool {
        Self::parse(&self.0) > Self::parse(other)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "pattern": r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in [("0.5", "500m"), ("1.5Gi", "1536Mi"), ("1k", "1000"), ("1e3", "1k")] {
            assert_eq!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap());
        }
        assert!(Quantity("1Gi".into()).exceeds("1G"));
        assert_eq!(Quantity::parse("Gi"), None);
        assert_eq!(serde_json::from_str::<Quantity>("8589934592").unwrap().0, "8589934592");
    }
}
