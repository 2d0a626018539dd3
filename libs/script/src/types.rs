//! Declared types, and Java's conversions between them.

use crate::Value;
use crate::fault::{Fault, Flow};

/// The numeric types are in the order in which they widen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd)]
pub(crate) enum Type {
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
    Bool,
    #[default]
    Def,
    Void,
    Array,
    Class(&'static str),
}

/// Each class, then the classes that it extends or implements directly.
const CLASSES: &[&[&str]] = &[
    &["ArithmeticException", "RuntimeException"],
    &["ArrayDeque", "Deque"],
    &["ArrayIndexOutOfBoundsException", "IndexOutOfBoundsException"],
    &["ArrayList", "List"],
    &["Arrays"],
    &["BiConsumer"],
    &["BiFunction"],
    &["BiPredicate"],
    &["BinaryOperator"],
    &["Boolean", "Comparable"],
    &["Byte", "Number"],
    &["BytesRef"],
    &["CharSequence"],
    &["Character", "Comparable"],
    &["ChronoField"],
    &["ChronoUnit"],
    &["ClassCastException", "RuntimeException"],
    &["Collection", "Iterable"],
    &["Collections"],
    &["Collector"],
    &["Collectors"],
    &["Comparable"],
    &["Comparator"],
    &["Consumer"],
    &["Date", "Comparable"],
    &["DateTimeException", "RuntimeException"],
    &["DateTimeFormatter"],
    &["DateTimeParseException", "DateTimeException"],
    &["DayOfWeek", "Comparable"],
    &["Debug"],
    &["DecimalFormat"],
    &["Deque", "Queue"],
    &["Double", "Number"],
    &["DoubleStream", "Stream"],
    &["Duration", "Comparable"],
    &["Entry"],
    &["Exception"],
    &["Float", "Number"],
    &["Function"],
    &["GeoPoint"],
    &["HashMap", "Map"],
    &["HashSet", "Set"],
    &["IllegalArgumentException", "RuntimeException"],
    &["IllegalStateException", "RuntimeException"],
    &["IndexOutOfBoundsException", "RuntimeException"],
    &["Instant", "Temporal"],
    &["IntStream", "Stream"],
    &["Integer", "Number"],
    &["IsoFields"],
    &["Iterable"],
    &["Iterator"],
    &["LinkedHashMap", "HashMap"],
    &["LinkedHashSet", "HashSet"],
    &["LinkedList", "List", "Deque"],
    &["List", "Collection"],
    &["LocalDate", "Temporal"],
    &["LocalDateTime", "Temporal"],
    &["LocalTime", "Temporal"],
    &["Locale"],
    &["Long", "Number"],
    &["LongStream", "Stream"],
    &["Map"],
    &["Matcher"],
    &["Math"],
    &["Month", "Comparable"],
    &["MovingFunctions"],
    &["NegativeArraySizeException", "RuntimeException"],
    &["NoSuchElementException", "RuntimeException"],
    &["NullPointerException", "RuntimeException"],
    &["Number", "Comparable"],
    &["NumberFormatException", "IllegalArgumentException"],
    &["Object"],
    &["Objects"],
    &["OffsetDateTime", "Temporal"],
    &["Optional"],
    &["OptionalDouble"],
    &["OptionalInt"],
    &["OptionalLong"],
    &["Pattern"],
    &["Predicate"],
    &["Processors"],
    &["Queue", "Collection"],
    &["Random"],
    &["RuntimeException", "Exception"],
    &["Set", "Collection"],
    &["Short", "Number"],
    &["SimpleDateFormat"],
    &["SimpleEntry", "Entry"],
    &["SortedMap", "Map"],
    &["SortedSet", "Set"],
    &["Stream"],
    &["StrictMath"],
    &["String", "CharSequence", "Comparable"],
    &["StringBuffer", "CharSequence"],
    &["StringBuilder", "CharSequence"],
    &["StringIndexOutOfBoundsException", "IndexOutOfBoundsException"],
    &["StringJoiner"],
    &["StringTokenizer"],
    &["Supplier"],
    &["System"],
    &["Temporal", "TemporalAccessor", "Comparable"],
    &["TemporalAccessor"],
    &["TextStyle"],
    &["TimeZone"],
    &["TreeMap", "SortedMap"],
    &["TreeSet", "SortedSet"],
    &["UUID"],
    &["UnaryOperator"],
    &["UnsupportedOperationException", "RuntimeException"],
    &["ZoneId"],
    &["ZoneOffset", "ZoneId"],
    &["ZonedDateTime", "Temporal"],
];

fn lineage(class: &str) -> Option<&'static [&'static str]> {
    CLASSES.binary_search_by_key(&class, |lineage| lineage[0]).ok().map(|index| CLASSES[index])
}

pub(crate) fn class_named(name: &str) -> Option<&'static str> {
    lineage(name).map(|lineage| lineage[0])
}

pub(crate) fn extends(class: &str, ancestor: &str) -> bool {
    class == ancestor || lineage(class).is_some_and(|line| line[1..].iter().any(|parent| extends(parent, ancestor)))
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        use Type::*;
        let keywords = [Byte, Short, Char, Int, Long, Float, Double, Bool, Def, Void];
        keywords.into_iter().find(|keyword| keyword.name() == name).or_else(|| class_named(name).map(Class))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Byte => "byte",
            Self::Short => "short",
            Self::Char => "char",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bool => "boolean",
            Self::Def => "def",
            Self::Void => "void",
            Self::Array => "def[]",
            Self::Class(class) => class,
        }
    }

    pub fn is_numeric(self) -> bool {
        self <= Self::Double
    }

    pub fn is_primitive(self) -> bool {
        self <= Self::Bool
    }

    /// The type of arithmetic on the two, if both are known to be numbers.
    pub fn promoted(self, other: Self) -> Self {
        match [self, other, Self::Int].into_iter().reduce(|a, b| if a > b { a } else { b }) {
            Some(widest) if widest.is_numeric() => widest,
            _ => Self::Def,
        }
    }

    pub fn widens_to(self, target: Self) -> bool {
        self == target || (self < target && target.is_numeric() && target != Self::Char)
    }

    pub fn unboxed(self) -> Self {
        match self {
            Self::Class("Byte") => Self::Byte,
            Self::Class("Short") => Self::Short,
            Self::Class("Character") => Self::Char,
            Self::Class("Integer") => Self::Int,
            Self::Class("Long") => Self::Long,
            Self::Class("Float") => Self::Float,
            Self::Class("Double") => Self::Double,
            Self::Class("Boolean") => Self::Bool,
            other => other,
        }
    }

    /// What a variable holds before it is set.
    pub fn zero(self) -> Value {
        match self {
            Self::Bool => Value::Bool(false),
            _ => self.number(&Value::Int(0)).unwrap_or(Value::Null),
        }
    }

    /// Java's cast from one number to another.
    pub fn number(self, value: &Value) -> Option<Value> {
        let int =
            || if value.is_floating() { value.as_f64().map(|x| x as i32) } else { value.as_i64().map(|x| x as i32) };
        match self {
            Self::Byte => int().map(|x| Value::Byte(x as i8)),
            Self::Short => int().map(|x| Value::Short(x as i16)),
            Self::Char => int().map(|x| Value::Char(x as u16)),
            Self::Int => int().map(Value::Int),
            Self::Long => value.as_i64().map(Value::Long),
            Self::Float => value.as_f64().map(|x| Value::Float(x as f32)),
            Self::Double => value.as_f64().map(Value::Double),
            _ => None,
        }
    }

    /// `instanceof`
    pub fn holds(self, value: &Value) -> bool {
        match self {
            _ if value.is_null() => false,
            Self::Def | Self::Class("Object") => true,
            Self::Class(class) => extends(value.class(), class),
            Self::Array => value.class() == "array",
            primitive => value.primitive() == primitive,
        }
    }

    /// The conversion of an assignment, an argument or a result, which only widens.
    #[inline]
    pub fn assign(self, value: Value) -> Flow<Value> {
        match (self, &value) {
            (Self::Def, _) | (Self::Double, Value::Double(_)) | (Self::Int, Value::Int(_)) => Ok(value),
            (Self::Long, Value::Long(_)) | (Self::Bool, Value::Bool(_)) => Ok(value),
            _ => self.convert(value, false),
        }
    }

    pub fn convert(self, value: Value, explicit: bool) -> Flow<Value> {
        let (from, target) = (value.primitive(), self.unboxed());
        let converted = match &value {
            _ if self == Self::Void => Some(Value::Null),
            Value::Null if self.is_primitive() => {
                return Err(Fault::null(format!("cannot convert null to [{}]", self.name())));
            }
            Value::Null => Some(Value::Null),
            Value::Str(text) if explicit && target == Self::Char => {
                match text.encode_utf16().take(2).collect::<Vec<_>>()[..] {
                    [unit] => Some(Value::Char(unit)),
                    _ => return Err(Fault::cast("cannot cast java.lang.String with length not equal to one to char")),
                }
            }
            Value::Char(_) if explicit && target == Self::Class("String") => Some(value.text()?.into()),
            _ if target.is_numeric() => target.number(&value).filter(|_| explicit || from.widens_to(target)),
            _ => (target.holds(&value) || value.stands_for(target)).then(|| value.clone()),
        };
        converted.ok_or_else(|| {
            let from = if from.is_primitive() { from.name() } else { value.class() };
            let how = if explicit { "explicitly" } else { "implicitly" };
            Fault::cast(format!("cannot {how} cast def [{from}] to {}", self.name()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_classes_are_in_order_and_their_parents_exist() {
        assert!(CLASSES.is_sorted_by_key(|lineage| lineage[0]));
        assert!(CLASSES.iter().copied().flatten().all(|class| class_named(class).is_some()));
    }
}
