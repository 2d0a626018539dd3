//! Formats and zones cross between nodes as the text that they are read from.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use shoal_model::Result;

use crate::pattern::OffsetStyle;
use crate::print::print_offset;
use crate::{DateFormat, Locale, Zone};

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Spelling {
    pub spec: String,
    /// Empty for the root locale.
    pub locale: String,
    pub printer: Option<String>,
}

impl Spelling {
    fn compile(self) -> Result<DateFormat> {
        let format = DateFormat::parse_in(&self.spec, Locale::find(&self.locale)?)?;
        self.printer.map_or(Ok(format.clone()), |spec| Ok(format.printing_as(format.sibling(&spec)?)))
    }
}

impl Serialize for DateFormat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spelling().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DateFormat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spelling::deserialize(deserializer)?.compile().map_err(de::Error::custom)
    }
}

impl Serialize for Zone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut offset = String::new();
        print_offset(&OffsetStyle::ID, self.offset_at(0), &mut offset);
        serializer.serialize_str(self.region_name().unwrap_or(&offset))
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_and_a_zone_read_back() {
        let german = DateFormat::parse_in("yyyy", Locale::find("de").unwrap()).unwrap();
        let format = german.printing_as(german.sibling("MMMM HH:mm").unwrap());
        for (zone, text) in [("Asia/Tokyo", "Januar 09:00"), ("-00:30", "Dezember 23:30"), ("UTC", "Januar 00:00")] {
            let sent = serde_json::to_string(&(&format, Zone::parse(zone).unwrap())).unwrap();
            let (received, zone): (DateFormat, Zone) = serde_json::from_str(&sent).unwrap();
            assert!(received == format && received != german);
            assert_eq!(received.format(0, &zone), text);
        }
    }
}
