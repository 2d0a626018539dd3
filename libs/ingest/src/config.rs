//! Reads the options of a pipeline or a processor, and refuses those that nothing has read.

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use serde_json::{Map, Value};
use shoal_jregex::Pattern;
use shoal_model::{Error, ErrorKind, Result, Script};
use shoal_script::{Context, Scripts};

use crate::template::Text;

const MAX_PROCESSORS: usize = 2_000;
/// For all the regular expressions of one pipeline, with grok's expanded. Compiled, they take far more.
const MAX_PATTERN_BYTES: usize = 1 << 20;
/// What a regular expression counts beside its text.
const PATTERN_OVERHEAD: usize = 512;

/// What the processors of one pipeline share while it is compiled.
#[derive(Default)]
pub(crate) struct Compiler<'a> {
    scripts: Option<&'a Scripts>,
    processors: Cell<usize>,
    pattern_bytes: Cell<usize>,
}

impl<'a> Compiler<'a> {
    pub fn new(scripts: Option<&'a Scripts>) -> Self {
        Self { scripts, ..Self::default() }
    }

    pub fn count_processor(&self) -> Result<()> {
        if self.processors.replace(self.processors.get() + 1) >= MAX_PROCESSORS {
            return Err(Error::illegal_argument(format!("a pipeline may have at most [{MAX_PROCESSORS}] processors")));
        }
        Ok(())
    }

    pub fn count_pattern(&self, pattern: &str) -> Result<()> {
        self.pattern_bytes.set(self.pattern_bytes.get() + PATTERN_OVERHEAD + pattern.len());
        if self.pattern_bytes.get() > MAX_PATTERN_BYTES {
            let reason = format!("the patterns of a pipeline may take at most [{MAX_PATTERN_BYTES}] bytes");
            return Err(Error::illegal_argument(reason));
        }
        Ok(())
    }

    pub fn script(&self, json: &Value, context: Context) -> Result<Script> {
        let script = Script::parse(json)?;
        self.scripts.map(|scripts| scripts.compile(&script, context)).transpose()?;
        Ok(script)
    }
}

pub struct Config<'a> {
    /// The type of the processor, if these are a processor's options.
    kind: Option<&'a str>,
    options: &'a Map<String, Value>,
    read: RefCell<Vec<&'static str>>,
}

impl<'a> Config<'a> {
    pub fn new(options: &'a Map<String, Value>) -> Self {
        Self { kind: None, options, read: RefCell::default() }
    }

    pub(crate) fn of_pipeline(definition: &'a Value) -> Result<Self> {
        let config = definition.as_object().map(Self::new);
        let config = config.ok_or_else(|| Error::new(ErrorKind::Parse, "a pipeline must be an object"))?;
        config.optional_string("description")?;
        config.integer("version")?;
        Ok(config)
    }

    pub(crate) fn of_processor(kind: &'a str, options: &'a Value) -> Result<Self> {
        let reason = match options {
            Value::Object(options) => return Ok(Self { kind: Some(kind), ..Self::new(options) }),
            Value::Null => format!("the config of processor [{kind}] cannot be null"),
            other => format!("property isn't a map, but of type [{}]", class(other)),
        };
        Err(Error::new(ErrorKind::Parse, reason).with("processor_type", kind))
    }

    /// Says which processor an error is about.
    pub(crate) fn locate(&self, mut error: Error) -> Error {
        if let Some(kind) = self.kind.filter(|_| !error.details().contains_key("processor_type")) {
            error = error.with("processor_type", kind);
            if let Some(tag) = self.options.get("tag").and_then(Value::as_str) {
                error = error.with("processor_tag", tag);
            }
        }
        error
    }

    pub(crate) fn refuse(&self, name: &str, why: impl Display) -> Error {
        self.locate(Error::new(ErrorKind::Parse, format!("[{name}] {why}"))).with("property_name", name)
    }

    /// `owner` is `pipeline [id]` or `processor [type]`.
    pub(crate) fn finish(&self, owner: impl Display) -> Result<()> {
        let unread = self.unread().into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
        if unread.is_empty() {
            return Ok(());
        }
        let reason = format!("{owner} doesn't support one or more provided configuration parameters [{unread}]");
        Err(Error::new(ErrorKind::Parse, reason))
    }

    fn unread(&self) -> Vec<(String, Value)> {
        let read = self.read.borrow();
        let unread = self.options.iter().filter(|(name, _)| !read.contains(&name.as_str()));
        unread.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The options of a `script` processor, which are those of a script.
    pub(crate) fn script(&self, compiler: &Compiler, context: Context) -> Result<Script> {
        let script = compiler.script(&Value::Object(self.unread().into_iter().collect()), context)?;
        self.read.borrow_mut().extend(["source", "inline", "id", "lang", "params", "options"]);
        Ok(script)
    }

    pub(crate) fn optional(&self, name: &'static str) -> Option<&'a Value> {
        self.read.borrow_mut().push(name);
        self.options.get(name).filter(|value| !value.is_null())
    }

    pub(crate) fn require<T>(&self, name: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.refuse(name, "required property is missing"))
    }

    fn typed<T>(&self, name: &'static str, what: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>> {
        let wrong = |value| self.refuse(name, format_args!("property isn't a {what}, but of type [{}]", class(value)));
        self.optional(name).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    pub(crate) fn optional_string(&self, name: &'static str) -> Result<Option<String>> {
        self.typed(name, "string", |value| value.as_str().map(str::to_owned))
    }

    pub(crate) fn string(&self, name: &'static str) -> Result<String> {
        self.require(name, self.optional_string(name)?)
    }

    pub(crate) fn string_or(&self, name: &'static str, default: &str) -> Result<String> {
        Ok(self.optional_string(name)?.unwrap_or_else(|| default.to_owned()))
    }

    pub(crate) fn template(&self, name: &'static str) -> Result<Text> {
        Text::parse(&self.string(name)?)
    }

    pub(crate) fn template_or(&self, name: &'static str, default: &str) -> Result<Text> {
        Text::parse(&self.string_or(name, default)?)
    }

    pub(crate) fn flag(&self, name: &'static str, default: bool) -> Result<bool> {
        Ok(self.typed(name, "boolean", Value::as_bool)?.unwrap_or(default))
    }

    pub(crate) fn integer(&self, name: &'static str) -> Result<Option<i32>> {
        self.number(name, "an int")
    }

    pub(crate) fn number<T: std::str::FromStr>(&self, name: &'static str, what: &str) -> Result<Option<T>> {
        let parse = |value: &Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            text.parse().map_err(|_| self.refuse(name, format_args!("property cannot be converted to {what} [{text}]")))
        };
        self.optional(name).map(parse).transpose()
    }

    pub(crate) fn optional_list(&self, name: &'static str) -> Result<Option<&'a [Value]>> {
        self.typed(name, "list", |value| value.as_array().map(Vec::as_slice))
    }

    pub fn list(&self, name: &'static str) -> Result<&'a [Value]> {
        self.require(name, self.optional_list(name)?)
    }

    pub(crate) fn optional_map(&self, name: &'static str) -> Result<Option<&'a Map<String, Value>>> {
        self.typed(name, "map", Value::as_object)
    }

    pub fn map(&self, name: &'static str) -> Result<&'a Map<String, Value>> {
        self.require(name, self.optional_map(name)?)
    }

    pub(crate) fn optional_strings(&self, name: &'static str) -> Result<Option<Vec<String>>> {
        let wrong = |item| self.refuse(name, format_args!("an item isn't a string, but of type [{}]", class(item)));
        let strings = |items: &'a [Value]| {
            items.iter().map(|item| item.as_str().map(str::to_owned).ok_or_else(|| wrong(item))).collect()
        };
        self.optional_list(name)?.map(strings).transpose()
    }

    pub(crate) fn strings(&self, name: &'static str) -> Result<Vec<String>> {
        self.require(name, self.optional_strings(name)?)
    }

    pub(crate) fn one_or_more_strings(&self, name: &'static str) -> Result<Option<Vec<String>>> {
        match self.optional(name) {
            Some(Value::String(one)) => Ok(Some(vec![one.clone()])),
            _ => self.optional_strings(name),
        }
    }

    pub(crate) fn pattern(&self, name: &'static str, compiler: &Compiler) -> Result<Pattern> {
        self.compile_pattern(name, &self.string(name)?, compiler)
    }

    pub(crate) fn compile_pattern(&self, name: &str, pattern: &str, compiler: &Compiler) -> Result<Pattern> {
        compiler.count_pattern(pattern)?;
        Pattern::java(pattern, "").map_err(|error| self.refuse(name, format_args!("Invalid regex pattern. {error}")))
    }

    /// Reads `order`.
    pub(crate) fn is_descending(&self) -> Result<bool> {
        match self.string_or("order", "asc")?.as_str() {
            "asc" => Ok(false),
            "desc" => Ok(true),
            other => Err(self.refuse(
                "order",
                format_args!("Sort direction [{other}] not recognized. Valid values are: [asc, desc]"),
            )),
        }
    }
}

/// The type and options of each processor in a list.
pub(crate) fn processors(list: &[Value]) -> Result<Vec<(&String, &Value)>> {
    let not_a_map =
        |item| Error::new(ErrorKind::Parse, format!("a processor isn't a map, but of type [{}]", class(item)));
    let maps = list.iter().map(|item| item.as_object().ok_or_else(|| not_a_map(item))).collect::<Result<Vec<_>>>()?;
    Ok(maps.into_iter().flatten().collect())
}

fn class(value: &Value) -> String {
    match value {
        Value::Object(_) => "java.util.HashMap".to_owned(),
        Value::Array(_) => "java.util.ArrayList".to_owned(),
        scalar => shoal_script::Value::from_json(scalar).java_class(),
    }
}
