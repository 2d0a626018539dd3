//! The functions that a score script has besides: `saturation`, `sigmoid`, `randomScore` and the decays.

use std::cell::OnceCell;

use shoal_dates::{DateFormat, Zone};
use shoal_geo::{DistanceType, DistanceUnit, GeoPoint};
use shoal_model::units;

use crate::fault::{Fault, Flow};
use crate::value::{Kind, Text};
use crate::{Document, Value};

#[derive(Clone, Copy)]
pub(crate) enum Helper {
    Saturation,
    Sigmoid,
    Random,
    Decay(Domain, Curve),
}

#[derive(Clone, Copy)]
pub(crate) enum Domain {
    Numeric,
    Date,
    Geo,
}

#[derive(Clone, Copy)]
pub(crate) enum Curve {
    Linear,
    Exp,
    Gauss,
}

/// All of a decay's arguments but the last. As in OpenSearch, they are read at the first call only.
pub(crate) struct Prepared {
    /// A number, or a latitude and a longitude.
    origin: (f64, f64),
    scale: f64,
    offset: f64,
    decay: f64,
}

/// In metres, between two pairs of latitude and longitude.
pub(crate) fn arc_distance(a: (f64, f64), b: (f64, f64)) -> f64 {
    DistanceType::Arc.between(GeoPoint { lat: a.0, lon: a.1 }, GeoPoint { lat: b.0, lon: b.1 })
}

impl Helper {
    pub fn named(name: &str, arguments: usize) -> Option<Self> {
        let domains = [("decayNumeric", Domain::Numeric), ("decayDate", Domain::Date), ("decayGeo", Domain::Geo)];
        match (name, arguments) {
            ("saturation", 2) => Some(Self::Saturation),
            ("sigmoid", 3) => Some(Self::Sigmoid),
            ("randomScore", 1 | 2) => Some(Self::Random),
            (_, 5) => domains.into_iter().find_map(|(prefix, domain)| match name.strip_prefix(prefix)? {
                "Linear" => Some(Self::Decay(domain, Curve::Linear)),
                "Exp" => Some(Self::Decay(domain, Curve::Exp)),
                "Gauss" => Some(Self::Decay(domain, Curve::Gauss)),
                _ => None,
            }),
            _ => None,
        }
    }

    pub fn apply(self, arguments: &[Value], prepared: &OnceCell<Prepared>, document: &mut dyn Document) -> Flow<f64> {
        let number = |index: usize| arguments[index].double();
        Ok(match self {
            Self::Saturation => number(0)? / (number(1)? + number(0)?),
            Self::Sigmoid => number(0)?.powf(number(2)?) / (number(1)?.powf(number(2)?) + number(0)?.powf(number(2)?)),
            Self::Random => {
                let identity = match arguments.get(1) {
                    Some(field) => {
                        let field = document.field(field.string()?)?;
                        Text::hash_of(&document.value(field, 0).unwrap_or_default().text()?) as u64
                    }
                    None => document.identity()?,
                };
                let seed = fastrand::Rng::with_seed(arguments[0].long()? as u64).u64(..);
                fastrand::Rng::with_seed(seed ^ identity).f32().into()
            }
            Self::Decay(domain, curve) => {
                let Prepared { origin, scale, offset, decay } = *match prepared.get() {
                    Some(prepared) => prepared,
                    None => domain.prepare(arguments).map(|new| prepared.get_or_init(|| new))?,
                };
                let distance = (domain.distance(origin, &arguments[4])? - offset).max(0.0) / scale;
                match curve {
                    Curve::Linear => (1.0 - distance * (1.0 - decay)).max(0.0),
                    Curve::Exp => (decay.ln() * distance).exp(),
                    Curve::Gauss => (decay.ln() * distance * distance).exp(),
                }
            }
        })
    }
}

impl Domain {
    fn prepare(self, arguments: &[Value]) -> Flow<Prepared> {
        let origin = match self {
            Self::Numeric => (arguments[0].double()?, 0.0),
            Self::Geo => GeoPoint::parse(arguments[0].string()?, false).map(|point| (point.lat, point.lon))?,
            Self::Date if arguments[0].string()?.starts_with("now") => {
                return Err(Fault::argument("the origin of a decay cannot be [now]; pass the time as a parameter"));
            }
            Self::Date => (DateFormat::default().parse_math(arguments[0].string()?, 0, false, &Zone::UTC)? as f64, 0.0),
        };
        let length = |value: &Value, name| match self {
            Self::Numeric => value.double(),
            Self::Geo => Ok(DistanceUnit::METERS.read_str(value.string()?)?),
            Self::Date => Ok(units::parse_time(value.string()?, name)?.unwrap_or_default().as_millis() as f64),
        };
        let (scale, offset) = (length(&arguments[1], "scale")?, length(&arguments[2], "offset")?);
        Ok(Prepared { origin, scale, offset, decay: arguments[3].double()? })
    }

    fn distance(self, origin: (f64, f64), value: &Value) -> Flow<f64> {
        match (self, value.kind()) {
            (Self::Numeric, _) => Ok((value.double()? - origin.0).abs()),
            (Self::Date, _) => Ok((value.as_millis().ok_or_else(|| value.mismatch("a date"))? as f64 - origin.0).abs()),
            (Self::Geo, Some(&Kind::Point { lat, lon })) => Ok(arc_distance(origin, (lat, lon))),
            (Self::Geo, _) => Err(value.mismatch("a GeoPoint")),
        }
    }
}
