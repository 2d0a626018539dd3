//! `user_agent`

mod rules;

use shoal_model::{Error, Result};
use shoal_script::Value;

use self::rules::{Product, browser, device, system};
use super::{Input, Processor};
use crate::config::{Compiler, Config};

const PROPERTIES: [&str; 12] = [
    "NAME", "MAJOR", "MINOR", "PATCH", "OS", "OS_NAME", "OS_MAJOR", "OS_MINOR", "DEVICE", "BUILD", "ORIGINAL",
    "VERSION",
];
const UNKNOWN: &str = "Other";
/// No real header is longer, and each rule reads all of it.
const MAX_BYTES: usize = 2048;

struct Agent<'t> {
    original: &'t str,
    browser: Option<Product<'t>>,
    system: Option<Product<'t>>,
    device: String,
}

fn name(product: &Option<Product>) -> Value {
    product.as_ref().map_or(UNKNOWN, |product| product.name).into()
}

fn part(product: &Option<Product>, place: usize) -> Option<Value> {
    product.as_ref()?.version.get(place).copied().map(Value::from)
}

fn map(members: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> Value {
    let map = Value::new_map();
    members.into_iter().filter_map(|(key, value)| Some((key, value?))).for_each(|(key, value)| map.put(key, value));
    map
}

impl Agent<'_> {
    /// As the Elastic Common Schema has it.
    fn nested(&self, property: &str) -> Option<(&'static str, Option<Value>)> {
        let system = |it: &Product| {
            let version = it.version_text();
            let full = version.as_ref().map(|_| it.full_name().into());
            map([("name", Some(it.name.into())), ("version", version.map(Value::from)), ("full", full)])
        };
        Some(match property {
            "ORIGINAL" => ("original", Some(self.original.into())),
            "NAME" => ("name", Some(name(&self.browser))),
            "VERSION" => ("version", self.browser.as_ref().and_then(Product::version_text).map(Value::from)),
            "OS" => ("os", self.system.as_ref().map(system)),
            "DEVICE" => ("device", Some(map([("name", Some(self.device.as_str().into()))]))),
            _ => return None,
        })
    }

    fn flat(&self, property: &str) -> Option<(&'static str, Option<Value>)> {
        Some(match property {
            "NAME" => ("name", Some(name(&self.browser))),
            "MAJOR" => ("major", part(&self.browser, 0)),
            "MINOR" => ("minor", part(&self.browser, 1)),
            "PATCH" => ("patch", part(&self.browser, 2)),
            "BUILD" => ("build", part(&self.browser, 3)),
            "OS" => ("os", Some(self.system.as_ref().map_or(UNKNOWN.into(), |it| it.full_name().into()))),
            "OS_NAME" => ("os_name", Some(name(&self.system))),
            "OS_MAJOR" => ("os_major", part(&self.system, 0)),
            "OS_MINOR" => ("os_minor", part(&self.system, 1)),
            "DEVICE" => ("device", Some(self.device.as_str().into())),
            _ => return None,
        })
    }
}

pub(super) fn user_agent(config: &Config, _: &Compiler) -> Result<Processor> {
    let (input, target) = (Input::read(config)?, config.string_or("target_field", "user_agent")?);
    if config.optional("regex_file").is_some() {
        return Err(Error::unsupported("the option [regex_file] of [user_agent]"));
    }
    let (is_nested, asked) = (config.flag("ecs", true)?, config.optional_strings("properties")?);
    let is = |name: &String, property: &str| name.eq_ignore_ascii_case(property);
    if let Some(name) = asked.iter().flatten().find(|name| !PROPERTIES.iter().any(|known| is(name, known))) {
        let known = PROPERTIES.join(", ");
        return Err(
            config.refuse("properties", format_args!("illegal property value [{name}]. valid values are [{known}]"))
        );
    }
    let is_asked = |property: &&str| asked.as_ref().is_none_or(|asked| asked.iter().any(|name| is(name, property)));
    let properties: Vec<&str> = PROPERTIES.into_iter().filter(is_asked).collect();
    input.with_text("cannot parse user-agent.", move |document, original| {
        let text = &original[..original.floor_char_boundary(MAX_BYTES)];
        let device = device(text).unwrap_or_else(|| UNKNOWN.into());
        let agent = Agent { original, browser: browser(text), system: system(text), device };
        let member = |property: &&str| if is_nested { agent.nested(property) } else { agent.flat(property) };
        document.set(&target, map(properties.iter().filter_map(member)))
    })
}
