//! Keys and values as text.

use std::net::Ipv6Addr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};
use shoal_dates::{DateFormat, Zone};
use shoal_model::java::float_text;

use super::{DecimalFormat, Key, Real};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Format {
    /// An answer shows no text beside the number.
    #[default]
    Raw,
    /// An answer shows text beside doubles only.
    Unsigned,
    Boolean,
    Ip,
    /// Shown in Base64.
    Binary,
    Date(DateFormat, Zone),
    Decimal(DecimalFormat),
}

impl Format {
    pub(super) fn is_raw(&self) -> bool {
        matches!(self, Self::Raw)
    }

    pub(super) fn double(&self, value: f64) -> String {
        match self {
            Self::Raw | Self::Unsigned | Self::Ip | Self::Binary => float_text(value),
            Self::Boolean => (value != 0.0).to_string(),
            Self::Date(format, zone) => format.format(value as i64, zone),
            Self::Decimal(format) => format.double(value),
        }
    }

    pub fn key(&self, key: &Key) -> String {
        match (key, self) {
            (Key::Bytes(bytes), _) => match (<[u8; 16]>::try_from(&**bytes), self) {
                (Ok(octets), Self::Ip) => address(u128::from_be_bytes(octets)),
                (_, Self::Binary) => STANDARD_NO_PAD.encode(bytes),
                _ => String::from_utf8_lossy(bytes).into_owned(),
            },
            (Key::Missing | Key::Tuple(_), _) => "null".to_owned(),
            (Key::Double(Real(value)), _) => self.double(*value),
            (Key::Long(value), _) => self.whole((*value).into()),
            (Key::Unsigned(value), _) => self.whole((*value).into()),
        }
    }

    fn whole(&self, value: i128) -> String {
        match self {
            Self::Raw | Self::Unsigned | Self::Ip | Self::Binary => value.to_string(),
            Self::Boolean => (value != 0).to_string(),
            Self::Date(format, zone) => format.format(value as i64, zone),
            Self::Decimal(format) => format.whole(value),
        }
    }
}

pub(super) fn address(bits: u128) -> String {
    Ipv6Addr::from(bits).to_canonical().to_string()
}
