//! Strings, and values as Java prints them.

use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;
use std::sync::LazyLock;

use shoal_model::java::float_text;

use super::{Kind, ListKind, Object, Value};
use crate::fault::{Fault, Flow};
use crate::library::duration_text;
use crate::meter::{self, Charge};

/// Held as UTF-8, and indexed by UTF-16 units as in Java.
pub struct Text {
    text: Box<str>,
    is_ascii: bool,
    hash: OnceCell<i32>,
    table_hash: OnceCell<i32>,
    _charge: Charge,
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.text
    }
}

impl Text {
    pub(crate) fn new(text: Box<str>) -> Self {
        let charge = Charge::new(size_of::<Self>() + 16 + text.len());
        Self { is_ascii: text.is_ascii(), text, hash: OnceCell::new(), table_hash: OnceCell::new(), _charge: charge }
    }

    pub(crate) fn hash_of(text: &str) -> i32 {
        text.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
    }

    #[inline]
    pub(crate) fn hash(&self) -> i32 {
        *self.hash.get_or_init(|| Self::hash_of(self))
    }

    /// Unlike Java's hash, this cannot be made to collide by the keys of a document.
    #[inline]
    pub(super) fn table_hash(&self) -> i32 {
        *self.table_hash.get_or_init(|| Self::table_hash_of(self))
    }

    pub(super) fn table_hash_of(text: &str) -> i32 {
        static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        KEYS.hash_one(text) as i32
    }

    /// How many units come before a byte.
    pub(crate) fn index_of(&self, byte: usize) -> Flow<usize> {
        if self.is_ascii { Ok(byte) } else { meter::scan(4 * byte).map(|()| self[..byte].encode_utf16().count()) }
    }

    pub(crate) fn length(&self) -> Flow<usize> {
        self.index_of(self.len())
    }

    /// The byte at which a unit starts. An index within a surrogate pair moves past it.
    pub(crate) fn byte_of(&self, index: i64) -> Flow<Option<usize>> {
        let Ok(index) = usize::try_from(index) else { return Ok(None) };
        if self.is_ascii {
            return Ok(Some(index).filter(|&index| index <= self.len()));
        }
        meter::scan(4 * index.min(self.len()))?;
        let mut units = 0;
        let byte = self.char_indices().find_map(|(byte, c)| {
            (units >= index).then_some(byte).or_else(|| {
                units += c.len_utf16();
                None
            })
        });
        Ok(byte.or((units >= index).then_some(self.len())))
    }

    pub(crate) fn unit(&self, index: i64) -> Flow<u16> {
        let unit = match usize::try_from(index) {
            Ok(index) if self.is_ascii => self.as_bytes().get(index).map(|&byte| byte.into()),
            Ok(index) => meter::scan(4 * index.min(self.len())).map(|()| self.encode_utf16().nth(index))?,
            Err(_) => None,
        };
        unit.ok_or_else(|| self.out_of_bounds(format_args!("Index {index}")))
    }

    pub(crate) fn out_of_bounds(&self, what: std::fmt::Arguments) -> Fault {
        let fault =
            |length| Fault::new("StringIndexOutOfBoundsException", format!("{what} out of bounds for length {length}"));
        self.length().map_or_else(|limit| limit, fault)
    }
}

/// Text being built, whose steps and bytes are counted.
#[derive(Default)]
pub(crate) struct Buffer {
    text: String,
    units: usize,
    charge: Charge,
}

impl Deref for Buffer {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Buffer {
    pub fn push(&mut self, text: &str) -> Flow<()> {
        meter::scan(text.len())?;
        self.charge.grow(text.len())?;
        self.text.push_str(text);
        self.units += if text.is_ascii() { text.len() } else { text.encode_utf16().count() };
        Ok(())
    }

    pub fn units(&self) -> usize {
        self.units
    }

    pub fn print(&mut self, value: &Value) -> Flow<()> {
        self.print_at(value, 0)
    }

    pub fn join(&mut self, [delimiter, prefix, suffix]: [&str; 3], items: &[Value], depth: usize) -> Flow<()> {
        self.push(prefix)?;
        for (index, item) in items.iter().enumerate() {
            self.push(if index > 0 { delimiter } else { "" })?;
            self.print_at(item, depth)?;
        }
        self.push(suffix)
    }

    pub fn finish(self) -> Value {
        self.text.into()
    }

    fn print_at(&mut self, value: &Value, depth: usize) -> Flow<()> {
        let depth = meter::descend(depth)?;
        let text = match value {
            Value::Str(text) => return self.push(text),
            Value::Null => "null".to_owned(),
            Value::Bool(flag) => flag.to_string(),
            Value::Char(unit) => String::from_utf16_lossy(&[*unit]),
            Value::Byte(_) | Value::Short(_) | Value::Int(_) | Value::Long(_) => {
                value.as_i64().unwrap_or(0).to_string()
            }
            Value::Unsigned(x) => x.to_string(),
            Value::Float(x) => float_text(*x),
            Value::Double(x) => float_text(*x),
            Value::Date(moment) => moment.text(),
            Value::List(list) if matches!(list.kind, ListKind::Stream(_)) => list.class().to_owned(),
            Value::Map(map) if !map.is_set => {
                let (keys, values) = map.entries()?;
                self.push("{")?;
                for (index, (key, value)) in keys.iter().zip(values.iter()).enumerate() {
                    self.join(["=", if index > 0 { ", " } else { "" }, ""], &[key.clone(), value.clone()], depth)?;
                }
                "}".to_owned()
            }
            Value::Object(object) if !matches!(object.kind, Kind::View(_)) => return self.print_object(object, depth),
            _ => return self.join([", ", "[", "]"], &value.elements()?, depth),
        };
        self.push(&text)
    }

    fn print_object(&mut self, object: &Object, depth: usize) -> Flow<()> {
        match (&object.kind, &object.parts[..]) {
            (Kind::Point { lat, lon }, _) => self.join([", ", "", ""], &[(*lat).into(), (*lon).into()], depth),
            (Kind::Entry, parts) => self.join(["=", "", ""], &parts[..2], depth),
            (Kind::Optional, []) => self.push("Optional.empty"),
            (Kind::Optional, parts) => self.join(["", "Optional[", "]"], parts, depth),
            (Kind::Builder(buffer), _) => self.push(&buffer.borrow()),
            (Kind::Joiner, [Value::Str(delimiter), Value::Str(prefix), Value::Str(suffix), items]) => {
                self.join([delimiter, prefix, suffix], &items.elements()?, depth)
            }
            (Kind::Pattern(pattern), _) => self.push(pattern.source()),
            (Kind::Exception(class), [Value::Null]) => self.push(&format!("java.lang.{class}")),
            (Kind::Exception(class), parts) => self.join(["", &format!("java.lang.{class}: "), ""], parts, depth),
            (Kind::Constant { name, .. }, _) => self.push(name),
            (Kind::Zone(zone), _) => self.push(&zone.id()),
            (Kind::Duration(nanos), _) => self.push(&duration_text(*nanos)),
            _ => self.push(object.class()),
        }
    }
}

impl Value {
    pub(crate) fn text(&self) -> Flow<String> {
        let mut buffer = Buffer::default();
        buffer.print(self)?;
        Ok(buffer.text)
    }
}
