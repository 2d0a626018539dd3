//! Queries for the points and shapes in an area.

use shoal_dsl::query::{GeoArea, GeoQuery};
use shoal_geo::{Bounds, Circle, DistanceType, GeoPoint, Relation, Shape, ShapeFilter};
use shoal_mapping::FieldKind;
use shoal_model::Result;
use shoal_rows::FieldId;
use shoal_segment::Segment;

use super::term_level::check_searchable;
use super::{Compiler, refused};
use crate::expr::Expr;
use crate::rule::{Judge, Judges, Rule, verdict};
use crate::selection::Selection;

/// Matches the documents with a column value that passes a test.
pub struct AnyValue<F>(pub FieldId, pub F);

impl<F: Fn(u64) -> bool + Send + Sync> Judges for AnyValue<F> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let column = segment.column(self.0)?;
        Ok(Box::new(move |doc, _, _| Ok(verdict(column.is_some_and(|column| column.values(doc).any(&self.1))))))
    }
}

type PointTest = Box<dyn Fn(GeoPoint) -> bool + Send + Sync>;

/// A box around the area, and the test for the points within that, unless the area is the box.
fn point_test(area: &GeoArea) -> Result<(Bounds, Option<PointTest>)> {
    let (bounds, test): (_, PointTest) = match area.clone() {
        GeoArea::Box(bounds) => return Ok((bounds, None)),
        GeoArea::Ring { center, least, most, measure } => {
            let exactly = move |point| (least..=most).contains(&measure.between(center, point));
            // A flat map is no guide to what lies near along the arc.
            let reach = if measure == DistanceType::Arc { most } else { f64::MAX };
            let circle = (reach == most && least <= 0.0).then(|| Circle::new(center, most));
            let test = move |point| circle.as_ref().and_then(|it| it.contains(point)).unwrap_or_else(|| exactly(point));
            (Bounds::around(center, reach), Box::new(test))
        }
        GeoArea::Polygon(shape) | GeoArea::Shape(shape, _) => {
            let filter = ShapeFilter::new(shape, Relation::Intersects)?;
            (filter.bounds(), Box::new(move |point| filter.matches_point(point)))
        }
        GeoArea::Cells(grid, cells) => {
            let world = Bounds { top: -90.0, left: -180.0, bottom: 90.0, right: 180.0 };
            let widened = |all: Bounds, one: Bounds| Bounds {
                top: all.top.max(one.top),
                bottom: all.bottom.min(one.bottom),
                ..all
            };
            (
                cells.iter().map(|&cell| grid.bounds(cell)).fold(world, widened),
                Box::new(move |point| cells.contains(&grid.cell(point))),
            )
        }
    };
    Ok((bounds, Some(test)))
}

impl<'a> Compiler<'a> {
    pub(super) fn geo(&mut self, query: &GeoQuery) -> Result<Expr<'a>> {
        let (name, area) = (&query.field, &query.area);
        let field = match self.context.mapping.field(name) {
            Some(field) => field,
            None if query.ignore_unmapped => return Ok(Expr::UNMAPPED),
            None => return Err(refused(format!("failed to find geo field [{name}]"))),
        };
        check_searchable(field)?;
        let written = match area {
            GeoArea::Shape(shape, relation) => format!("{relation:?} a shape in {:?}", shape.bounds()),
            GeoArea::Polygon(shape) => format!("a polygon in {:?}", shape.bounds()),
            _ => format!("{area:?}"),
        };
        let (shape, relation) = match (&field.kind, area) {
            (FieldKind::GeoPoint, GeoArea::Shape(_, relation)) if *relation != Relation::Intersects => {
                return Err(refused(format!(
                    "{} query relation not supported for Field [{name}].",
                    format!("{relation:?}").to_uppercase()
                )));
            }
            (FieldKind::GeoPoint, _) => {
                let (bounds, test) = point_test(area)?;
                let label = format!("{}:{written}", field.name);
                let Some(stored) = bounds.in_column() else { return Ok(Expr::Nothing("no point can lie in the area")) };
                let in_box = Expr::Points(field, stored, label.clone());
                let Some(test) = test else { return Ok(in_box) };
                let judges = AnyValue(field.id, move |value| {
                    Some(GeoPoint::from_column(value)).is_some_and(|at| bounds.contains(at) && test(at))
                });
                return Ok(in_box.refined(Vec::new(), Rule::filter("LatLonPointQuery", label, judges)));
            }
            (FieldKind::GeoShape, GeoArea::Shape(shape, relation)) => (shape.clone(), *relation),
            (FieldKind::GeoShape, GeoArea::Box(bounds)) => (Shape::from(*bounds), Relation::Intersects),
            (FieldKind::GeoShape, &GeoArea::Ring { center, least: 0.0, most, .. }) => {
                (Shape::circle(center, most), Relation::Intersects)
            }
            _ => {
                return Err(refused(format!(
                    "Field [{name}] is of unsupported type [{}] for this geo query",
                    field.type_name()
                )));
            }
        };
        let filter = ShapeFilter::new(shape, relation)?;
        Ok(Expr::terms(field, Selection::Test(written, Box::new(move |term| filter.matches(term)))))
    }
}
