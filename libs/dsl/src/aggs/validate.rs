//! Where each kind of aggregation may stand, and the order in which pipelines run.

use std::collections::HashMap;

use shoal_model::{Error, ErrorKind, Result};

use super::{Aggregation, BucketsPath, Kind, Pipeline, Scope, Step};

fn invalid(fault: String) -> Error {
    Error::validation([fault])
}

/// `above` has the ancestors of `level`, outermost first.
pub(super) fn places<'a>(level: &'a [Aggregation], above: &mut Vec<&'a Aggregation>) -> Result<()> {
    for aggregation in level {
        place(aggregation, above)?;
        above.push(aggregation);
        places(&aggregation.children, above)?;
        above.pop();
    }
    Ok(())
}

fn place(Aggregation { name, kind, .. }: &Aggregation, above: &[&Aggregation]) -> Result<()> {
    let keeps_one_page =
        |kind: &Kind| matches!(kind, Kind::Filter(_) | Kind::Scope(Scope::Nested(_) | Scope::ReverseNested(_)));
    Err(match kind {
        Kind::Scope(Scope::Global) if let Some(parent) = above.last() => Error::new(
            ErrorKind::AggregationExecution,
            format!(
                "Aggregation [{}] cannot have a global sub-aggregation [{name}]. Global aggregations can only be \
                 defined as top level aggregations",
                parent.name
            ),
        ),
        Kind::Scope(Scope::ReverseNested(_))
            if !above.iter().any(|outer| matches!(outer.kind, Kind::Scope(Scope::Nested(_)))) =>
        {
            Error::illegal_argument(format!(
                "Reverse nested aggregation [{name}] can only be used inside a [nested] aggregation"
            ))
        }
        Kind::Composite(_) if let Some(parent) = above.iter().rfind(|outer| !keeps_one_page(&outer.kind)) => {
            Error::illegal_argument(format!(
                "[composite] aggregation cannot be used with a parent aggregation of type: [{}]",
                parent.type_name
            ))
        }
        Kind::VariableWidth(_) if above.iter().any(|outer| outer.kind.has_many_buckets()) => Error::illegal_argument(
            "[variable_width_histogram] cannot be nested inside an aggregation that collects more than a single bucket.",
        ),
        _ => return Ok(()),
    })
}

/// Checks the pipelines of one level, and puts each after those that it reads.
pub(super) fn pipelines(
    parent: Option<&Kind>,
    siblings: &[Aggregation],
    pipelines: Vec<Pipeline>,
) -> Result<Vec<Pipeline>> {
    let by_name: HashMap<&str, usize> = pipelines.iter().map(|pipeline| pipeline.name.as_str()).zip(0..).collect();
    let (mut readers, mut waits) = (vec![Vec::new(); pipelines.len()], vec![0; pipelines.len()]);
    for (reader, pipeline) in pipelines.iter().enumerate() {
        for path in &pipeline.paths {
            match by_name.get(path.elements[0].0.as_str()) {
                Some(&read) => {
                    readers[read].push(reader);
                    waits[reader] += 1;
                }
                None => check_path(path, siblings)?,
            }
        }
        check_surroundings(pipeline, parent, siblings)?;
    }
    // Of those that are ready, the first in the request runs first.
    let mut ready: std::collections::BTreeSet<usize> = (0..waits.len()).filter(|&place| waits[place] == 0).collect();
    let mut left: Vec<_> = pipelines.into_iter().map(Some).collect();
    let mut ordered = Vec::with_capacity(left.len());
    while let Some(place) = ready.pop_first() {
        ordered.extend(left[place].take());
        for &reader in &readers[place] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(reader));
        }
    }
    match left.iter().flatten().next() {
        Some(stuck) => Err(invalid(format!("Cyclical dependency found with pipeline aggregator [{}]", stuck.name))),
        None => Ok(ordered),
    }
}

fn check_path(BucketsPath { text, elements, .. }: &BucketsPath, mut level: &[Aggregation]) -> Result<()> {
    let mut pipelines: &[Pipeline] = &[];
    for (place, (name, _)) in elements.iter().enumerate() {
        let is_end = || {
            matches!(name.as_str(), "_count" | "_key" | "_bucket_count")
                || pipelines.iter().any(|pipeline| pipeline.name == *name)
        };
        match level.iter().find(|aggregation| aggregation.name == *name) {
            Some(found) => (level, pipelines) = (&found.children, &found.pipelines),
            None if place + 1 == elements.len() && is_end() => {}
            None if place == 0 => return Err(invalid(format!("No aggregation found for path [{text}]"))),
            None => return Err(invalid(format!("No aggregation [{name}] found for path [{text}]"))),
        }
    }
    Ok(())
}

fn check_surroundings(pipeline: &Pipeline, parent: Option<&Kind>, siblings: &[Aggregation]) -> Result<()> {
    let Pipeline { name, type_name, paths, step, .. } = pipeline;
    let least_count = match parent {
        Some(Kind::Histogram(histogram)) => Some(histogram.layout.min_doc_count),
        Some(Kind::DateHistogram(histogram)) => Some(histogram.layout.min_doc_count),
        Some(Kind::AutoDateHistogram(_)) => Some(0),
        _ => None,
    };
    Err(invalid(match (step, parent, least_count) {
        (Step::Summary(_), ..) => {
            let first = siblings.iter().find(|sibling| sibling.name == paths[0].elements[0].0);
            if first.is_some_and(|first| first.kind.has_many_buckets()) {
                return Ok(());
            }
            format!(
                "The first aggregation in buckets_path must be a multi-bucket aggregation for aggregation [{name}] \
                 found :{} for buckets path: {}",
                first.map_or("none", |first| first.type_name),
                paths[0].text
            )
        }
        (Step::Script(_) | Step::Selector(_) | Step::Sort { .. }, ..) => match parent {
            None => format!("{type_name} aggregation [{name}] must be declared inside of another aggregation"),
            Some(parent) if parent.has_many_buckets() => return Ok(()),
            Some(_) => format!("{type_name} aggregation [{name}] must have a multi-bucket aggregation as parent"),
        },
        (_, _, None) => format!(
            "{type_name} aggregation [{name}] must have a histogram, date_histogram or auto_date_histogram as parent"
        ),
        (_, _, Some(0)) => return Ok(()),
        (_, _, Some(_)) => format!("parent histogram of {type_name} aggregation [{name}] must have min_doc_count of 0"),
    }))
}
