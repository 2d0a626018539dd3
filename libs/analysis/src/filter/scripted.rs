//! Filters that ask a script about each token.

use shoal_model::{Result, Script};
use shoal_script::{Compiled, Context, Scripts, Value};

use super::Filter;
use crate::buffer::Buffer;
use crate::definition::Definition;
use crate::token::Sink;
use crate::{Token, Utf16Offsets};

#[derive(Clone)]
pub(crate) struct Predicate(Compiled);

impl Predicate {
    pub fn of(definition: &mut Definition) -> Result<Self> {
        let script = Script::parse(&definition.object("script").ok_or_else(|| definition.missing("script"))?)?;
        Scripts::default().compile(&script, Context::Analysis).map(Self)
    }

    fn verdicts(&self, input: &Buffer<'_>) -> Result<Vec<bool>> {
        let (mut runner, fields, mut offsets) =
            (self.0.runner()?, Value::new_map(), Utf16Offsets::new(input.source, 0));
        runner.set("token", Value::record(fields.clone()));
        let mut verdicts = Vec::with_capacity(input.len());
        for (token, increment) in input.iter() {
            fields.put("term", token.term.into());
            fields.put("type", token.kind.name().into());
            fields.put("keyword", Value::Bool(token.is_keyword));
            for (name, number) in [
                ("position", token.position),
                ("positionIncrement", increment),
                ("positionLength", token.position_length),
                ("startOffset", offsets.at(token.start) as u32),
                ("endOffset", offsets.at(token.end) as u32),
            ] {
                fields.put(name, Value::Int(number as i32));
            }
            verdicts.push(runner.run()?.as_bool() == Some(true));
        }
        Ok(verdicts)
    }

    pub fn keeping(self) -> Filter {
        Filter::whole(move |input, out, _| {
            let mut kept = input.iter().zip(self.verdicts(input)?).filter(|(_, keeps)| *keeps);
            kept.try_for_each(|((token, _), _)| out.place(token))
        })
        .about_keywords()
    }

    /// Sends each run of tokens that it holds for through `filters`.
    pub fn applying(self, filters: Vec<Filter>) -> Filter {
        let is_search_only = filters.iter().any(|filter| filter.traits.is_search_only);
        Filter::whole(move |input, out, run| {
            let mut first = 0;
            for verdicts in self.verdicts(input)?.chunk_by(|a, b| a == b) {
                let places = first..first + verdicts.len();
                first = places.end;
                // Positions count from the token before the run, wherever earlier filters have moved that.
                let start =
                    input.get(places.start).position.saturating_sub(input.increment(places.start).saturating_sub(1));
                let base =
                    if input.increment(places.start) == 0 { out.positions.saturating_sub(1) } else { out.positions };
                let mut tokens = |sink: &mut Sink<'_>| {
                    let mut tokens = places.clone().map(|place| input.get(place));
                    tokens.try_for_each(|token| sink(Token { position: token.position - start, ..token }))?;
                    Ok(input.get(places.end - 1).position - start + 1)
                };
                let filters = if verdicts[0] { &filters[..] } else { &[] };
                let mut place =
                    |token: Token<'_>| out.place(Token { position: base.saturating_add(token.position), ..token });
                let used = run.filter(filters, &mut tokens, &mut place)?;
                out.positions = out.positions.max(base.saturating_add(used));
            }
            Ok(())
        })
        .about_keywords()
        .with(|traits| traits.is_search_only = is_search_only)
    }
}
