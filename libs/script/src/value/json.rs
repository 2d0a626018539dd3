//! Values from and to JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map as Members, Value as Json, json};
use shoal_model::Result;
use shoal_model::java::float_text;

use super::{Kind, ListKind, Value};
use crate::fault::{Fault, Flow};
use crate::meter::{self, Charge};

impl Value {
    pub fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(whole), _) => i32::try_from(whole).map_or(Self::Long(whole), Self::Int),
                (_, Some(whole)) => Self::Unsigned(whole),
                _ => Self::Double(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(Self::from_json).collect()),
            Json::Object(members) => Self::from_members(members),
        }
    }

    pub(crate) fn from_members(members: &Members<String, Json>) -> Self {
        let map = Self::new_map();
        members.iter().for_each(|(key, value)| map.put(key, Self::from_json(value)));
        map
    }

    pub fn to_json(&self) -> Result<Json> {
        meter::restart();
        self.json(0, &Charge::default()).map_err(Fault::into_cause)
    }

    /// One list can be in another many times over, so the copy has a charge of its own.
    pub(super) fn json(&self, depth: usize, charge: &Charge) -> Flow<Json> {
        let depth = meter::descend(depth)?;
        charge.grow(size_of::<Json>() + self.as_str().map_or(0, str::len))?;
        let number = |x: f64| if x.is_finite() { x.into() } else { float_text(x).into() };
        let array = || self.elements()?.iter().map(|item| item.json(depth, charge)).collect::<Flow<Json>>();
        let member = |(key, value): (&Value, &Value)| {
            let key = key.text()?;
            charge.grow(key.len())?;
            Ok((key, value.json(depth, charge)?))
        };
        let refusal = || Fault::argument(format!("cannot write xcontent for unknown value of type {}", self.class()));
        Ok(match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Byte(_) | Self::Short(_) | Self::Int(_) | Self::Long(_) => self.as_i64().into(),
            Self::Unsigned(x) => (*x).into(),
            // By way of its shortest digits, so that 0.1f is 0.1.
            Self::Float(x) => number(x.to_string().parse().unwrap_or(f64::NAN)),
            Self::Double(x) => number(*x),
            Self::Char(_) | Self::Str(_) => self.text()?.into(),
            Self::Date(moment) => moment.json_text().into(),
            Self::List(list) if matches!(list.kind, ListKind::Stream(_)) => return Err(refusal()),
            Self::Map(map) if !map.is_set => {
                let (keys, values) = map.entries()?;
                Json::Object(keys.iter().zip(values.iter()).map(member).collect::<Flow<_>>()?)
            }
            Self::List(_) | Self::Map(_) => array()?,
            Self::Object(object) => match &object.kind {
                Kind::View(_) => array()?,
                Kind::Point { lat, lon } => json!({"lat": lat, "lon": lon}),
                Kind::Bytes(bytes) => charge.grow(2 * bytes.len()).map(|()| BASE64_STANDARD.encode(bytes))?.into(),
                Kind::Constant { .. } | Kind::Duration(_) | Kind::Zone(_) => self.text()?.into(),
                _ => return Err(refusal()),
            },
        })
    }
}
