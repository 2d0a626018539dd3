//! The fields that a type or a parameter adds beside the one that was defined.

use std::sync::Arc;

use shoal_analysis::Analyzer;
use shoal_model::Result;
use shoal_rows::FieldId;

use super::Compiler;
use crate::definition::{Family, FieldDefinition, invalid};
use crate::field::{Conversion, Intake};
use crate::layout::field_id;
use crate::{Field, FieldKind, Join, Prefixes, TextFeatures};

/// The longest start of a term that `search_as_you_type` indexes.
const TYPED_PREFIX_CHARS: usize = 20;

/// What a subfield's terms are made of.
#[derive(Clone, Copy)]
struct Terms {
    words: usize,
    prefixes: Option<Prefixes>,
}

impl Compiler<'_> {
    pub(super) fn subfields(&mut self, field: &mut Field, definition: &FieldDefinition) -> Result<()> {
        match definition.field_type.family {
            Family::Text => self.phrases_and_prefixes(field, definition),
            Family::SearchAsYouType => {
                self.shingles(field, definition.integer("max_shingle_size").unwrap_or(3) as usize)
            }
            Family::FlatObject => {
                let paths = self.keyword(field, format!("{}._valueAndPath", field.name), "flat_object");
                field.intake.conversion = Some(Conversion::FlatObject(paths.id));
                self.layout.mapped.push(paths);
            }
            Family::Join if self.layout.join.is_some() => {
                return Err(invalid("Field [_parent_join] is defined more than once"));
            }
            Family::Join => {
                let relations = definition.relations()?;
                let id_field = |parent: &String| {
                    let ids = self.keyword(field, format!("{}#{parent}", field.name), "parent");
                    let entry = (parent.clone(), ids.id);
                    self.add(ids);
                    entry
                };
                let id_fields = relations.0.keys().map(id_field).collect();
                self.layout.join = Some(Join { name: field.name.clone(), field: field.id, relations, id_fields });
            }
            _ => {}
        }
        Ok(())
    }

    fn keyword(&mut self, beside: &Field, name: String, type_name: &'static str) -> Field {
        Field {
            nested: beside.nested,
            ..Field::plain(field_id(self.place_of(&name)), name, type_name, FieldKind::PLAIN_KEYWORD)
        }
    }

    fn phrases_and_prefixes(&mut self, field: &mut Field, definition: &FieldDefinition) {
        let prefixes = definition.parameters.get("index_prefixes").map(|json| {
            let [min_chars, max_chars] =
                ["min_chars", "max_chars"].map(|name| json[name].as_u64().unwrap_or(1) as usize);
            self.prefixes(field, 1, min_chars, max_chars)
        });
        let pairs = Terms { words: 2, prefixes: None };
        let phrases = definition.flag("index_phrases").map(|_| self.text(field, "_index_phrase", "phrase", pairs));
        if let FieldKind::Text { features, .. } = &mut field.kind {
            (features.prefixes, features.phrases) = (prefixes, phrases);
        }
    }

    fn shingles(&mut self, field: &mut Field, most_words: usize) {
        let prefixes = Some(self.prefixes(field, most_words, 1, TYPED_PREFIX_CHARS));
        let shingle =
            |words| self.text(field, &format!("_{words}gram"), "search_as_you_type", Terms { words, prefixes });
        let shingles = (2..=most_words).map(shingle).collect();
        if let FieldKind::Text { features, .. } = &mut field.kind {
            (features.prefixes, features.shingles) = (prefixes, shingles);
        }
    }

    fn prefixes(&mut self, parent: &mut Field, words: usize, min_chars: usize, max_chars: usize) -> Prefixes {
        let mut prefixes = self.derive(parent, "_index_prefix", "prefix", Terms { words, prefixes: None });
        if let (FieldKind::Text { analyzer: whole, .. }, FieldKind::Text { analyzer, options, features, .. }) =
            (&parent.kind, &mut prefixes.kind)
        {
            *analyzer = Arc::new(match words {
                1 => whole.with_edge_ngrams(min_chars, max_chars, false),
                _ => whole.with_prefix_shingles(words).with_edge_ngrams(min_chars, max_chars, true),
            });
            (options.norms, options.frequencies) = (false, options.positions);
            features.term_vector = None;
        }
        let field = prefixes.id;
        self.add(prefixes);
        Prefixes { field, min_chars, max_chars }
    }

    fn text(&mut self, parent: &mut Field, suffix: &str, type_name: &'static str, terms: Terms) -> FieldId {
        let field = self.derive(parent, suffix, type_name, terms);
        let id = field.id;
        self.add(field);
        id
    }

    /// A copy of a text field, which takes the same values.
    fn derive(
        &mut self,
        parent: &mut Field,
        suffix: &str,
        type_name: &'static str,
        Terms { words, prefixes }: Terms,
    ) -> Field {
        let name = format!("{}.{suffix}", parent.name);
        let id = field_id(self.place_of(&name));
        let mut field = Field { id, name, type_name, stored: false, intake: Intake::default(), ..parent.clone() };
        if let FieldKind::Text { analyzer, search_analyzer, search_quote_analyzer, features, .. } = &mut field.kind {
            for analyzer in [analyzer, search_analyzer, search_quote_analyzer].into_iter().filter(|_| words > 1) {
                *analyzer = Arc::new(Analyzer::with_shingles(analyzer, words));
            }
            *features = TextFeatures { fielddata: None, prefixes, ..features.clone() };
        }
        parent.intake.multi_fields.push(id);
        field
    }
}
