//! Processors that make, join and sort lists.

use shoal_model::{Error, Result};
use shoal_script::Value;

use super::{Input, Processor, as_list};
use crate::config::{Compiler, Config};
use crate::regex;

pub(super) fn split(config: &Config, compiler: &Compiler) -> Result<Processor> {
    let input = Input::read(config)?;
    let (target, separator) = (input.target(config)?, config.pattern("separator", compiler)?);
    let keeps_trailing = config.flag("preserve_trailing", false)?;
    input.with_text("cannot split.", move |document, text| {
        let pieces = regex::split(&separator, text, keeps_trailing, &document.allowance)?;
        document.set(&target, Value::list(pieces.into_iter().map(Value::from).collect()))
    })
}

pub(super) fn join(config: &Config, _: &Compiler) -> Result<Processor> {
    let input = Input::required(config)?;
    let (target, separator) = (input.target(config)?, config.string("separator")?);
    Ok(Box::new(move |document| {
        let (list, mut joined) = (input.value(document, "cannot join.")?.unwrap_or_default(), String::new());
        for (place, item) in as_list(&input.field, &list)?.iter().enumerate() {
            if item.is_null() {
                return Err(Error::illegal_argument(format!("field [{}] holds a null, cannot join.", input.field)));
            }
            joined += if place > 0 { &separator } else { "" };
            joined += &item.to_text()?;
            document.allowance.check(joined.len())?;
        }
        document.set(&target, joined.into())
    }))
}

pub(super) fn sort(config: &Config, _: &Compiler) -> Result<Processor> {
    let input = Input::required(config)?;
    let (target, is_descending) = (input.target(config)?, config.is_descending()?);
    Ok(Box::new(move |document| {
        let list = input.value(document, "cannot sort.")?.unwrap_or_default();
        document.set(&target, Value::list(as_list(&input.field, &list)?).sorted(is_descending)?)
    }))
}
