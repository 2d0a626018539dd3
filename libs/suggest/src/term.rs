//! Corrections for each word of a text.

use shoal_analysis::Utf16Offsets;
use shoal_mapping::Field;
use shoal_model::{Error, Result};
use shoal_reduce::suggest::{Entry, Kind};
use shoal_search::ShardContext;

use crate::dictionary::Dictionary;
use crate::options::Options;
use crate::request::Common;
use crate::spelling::Speller;

const MAX_WORDS: usize = 1024;

pub(crate) struct Terms(Speller);

impl Terms {
    pub fn parse(options: &mut Options<'_>) -> Result<Self> {
        Speller::parse(options).map(Self)
    }

    pub fn run(&self, common: &Common, field: &Field, context: &ShardContext<'_>) -> Result<(Kind, Vec<Entry>)> {
        let (dictionary, mut offsets) = (Dictionary::open(field, context)?, Utf16Offsets::new(&common.text, 0));
        let mut entries = Vec::new();
        common.analyzer(field, context)?.try_analyze(&common.text, &mut |token| {
            if entries.len() == MAX_WORDS {
                return Err(Error::illegal_argument(format!(
                    "the text of a term suggestion may have at most {MAX_WORDS} words"
                )));
            }
            let (offset, options) =
                (offsets.at(token.start), self.0.suggest(token.term, common.shard_size, &dictionary)?);
            let length = offsets.at(token.end).saturating_sub(offset);
            entries.push(Entry { text: token.term.to_owned(), offset, length, cutoff: 0.0, options });
            Ok(())
        })?;
        Ok((self.0.order, entries))
    }
}
