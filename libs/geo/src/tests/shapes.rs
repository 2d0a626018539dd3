use serde_json::{Value, json};

use super::{at, random_point};
use crate::{Bounds, DistanceType, GeoPoint, Geometry, Relation, Shape, ShapeFilter, ShapeOptions};

fn shape(text: &str) -> Shape {
    Shape::from_json(&json!(text)).unwrap()
}

/// The first line holds documents. Each other holds a query, and the documents that OpenSearch 3.5 found with it.
#[test]
fn relations_are_those_that_opensearch_finds() {
    let mut lines = include_str!("relations.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let documents = lines.next().unwrap();
    let terms: Vec<_> =
        documents.as_array().unwrap().iter().map(|json| Shape::from_json(json).unwrap().encode()).collect();
    for case in lines {
        let found = |relation| {
            let filter = ShapeFilter::new(Shape::from_json(&case[0]).unwrap(), relation).unwrap();
            (0..terms.len()).filter(|&doc| filter.matches(&terms[doc])).collect::<Vec<_>>()
        };
        // OpenSearch cuts shapes at the dateline and takes the cut for an outline, so nothing contains what crosses it.
        let Bounds { left, right, .. } = Shape::from_json(&case[0]).unwrap().bounds();
        let is_trusted = |(relation, _): &(&String, &Value)| *relation != "contains" || right - left < 359.9;
        for (relation, expected) in case[1].as_object().unwrap().iter().filter(is_trusted) {
            assert_eq!(json!(found(Relation::parse(relation).unwrap())), *expected, "{relation} {}", case[0]);
        }
        assert_eq!(found(Relation::Disjoint).len() + found(Relation::Intersects).len(), terms.len());
    }
}

#[test]
fn outlines_count_and_holes_do_not() {
    let frame = shape("POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0), (3 3, 3 6, 6 6, 6 3, 3 3))");
    let notched = shape("POLYGON ((0 0, 9 0, 9 9, 4 2, 0 9, 0 0))");
    for (outer, inner, intersects, covers) in [
        (&frame, "POINT (9 9)", true, true),
        (&frame, "POINT (4 4)", false, false),
        (&frame, "LINESTRING (0 0, 9 0)", true, true),
        (&frame, "LINESTRING (3 3, 6 6)", true, false),
        (&frame, "BBOX (3, 6, 6, 3)", true, false),
        (&frame, "BBOX (1, 8, 8, 1)", true, false),
        (&frame, "BBOX (0, 3, 9, 0)", true, true),
        (&frame, "BBOX (4, 5, 5, 4)", false, false),
        (&notched, "LINESTRING (0 9, 9 9)", true, false),
        (&notched, "POLYGON ((0 0, 9 0, 9 9, 4 2, 0 9, 0 0))", true, true),
    ] {
        assert_eq!((outer.intersects(&shape(inner)), outer.covers(&shape(inner))), (intersects, covers), "{inner}");
    }
}

#[test]
fn the_way_that_a_wide_ring_runs_says_whether_it_crosses_the_dateline() {
    let ring = json!([[[170, 0], [-170, 0], [-170, 10], [170, 10], [170, 0]]]);
    for (orientation, inside, outside) in
        [("right", "POINT (179 5)", "POINT (0 5)"), ("cw", "POINT (0 5)", "POINT (179 5)")]
    {
        let polygon =
            Shape::from_json(&json!({"type": "Polygon", "coordinates": ring, "orientation": orientation})).unwrap();
        assert!(polygon.covers(&shape(inside)) && !polygon.intersects(&shape(outside)));
        assert_eq!(Shape::decode(&polygon.encode()), Ok(polygon));
    }
}

#[test]
fn a_circle_is_right_anywhere_on_the_earth() {
    let mut random = fastrand::Rng::with_seed(2);
    for center in [at(90.0, 0.0), at(-88.0, 170.0), at(0.0, 180.0), at(40.0, -179.0), at(10.0, 10.0)] {
        for meters in [5e5, 6e6, 1.7e7, 3e7] {
            let filter = ShapeFilter::new(Shape::circle(center, meters), Relation::Intersects).unwrap();
            for _ in 0..200 {
                let point = random_point(&mut random);
                let distance = DistanceType::Arc.between(center, point);
                let is_found = filter.matches(&Shape::new(&Geometry::Point(point)).unwrap().encode());
                assert!(
                    is_found == (distance < meters) || (distance / meters - 1.0).abs() < 1e-3,
                    "{center:?} {meters} {point:?}"
                );
                assert!(distance > meters || Bounds::around(center, meters).contains(point));
            }
        }
    }
}

#[test]
fn a_stored_point_is_found_by_the_point_that_was_written() {
    let mut random = fastrand::Rng::with_seed(3);
    for point in (0..1000).map(|_| random_point(&mut random)).chain([at(90.0, 180.0), at(-90.0, -180.0)]) {
        let filter = ShapeFilter::new(Shape::new(&Geometry::Point(point)).unwrap(), Relation::Contains).unwrap();
        assert!(filter.matches_point(GeoPoint::from_column(point.to_column())), "{point:?}");
    }
}

#[test]
fn both_spellings_read_back() {
    let text = "GEOMETRYCOLLECTION (POINT (1.0 2.0),MULTIPOINT (1.0 2.0, 3.0 4.0),MULTILINESTRING ((1.0 2.0, 3.0 4.0)),\
                MULTIPOLYGON (((0.0 0.0, 1.0 0.0, 1.0 1.0, 0.0 0.0))),BBOX (0.0, 1.0, 3.0, 2.0),CIRCLE (1.0 2.0 3.0))";
    let geometry = Geometry::from_json(&json!(text), ShapeOptions::default()).unwrap();
    assert_eq!(geometry.to_wkt(), text);
    assert_eq!(Geometry::from_json(&geometry.to_geojson(), ShapeOptions::default()), Ok(geometry));
    assert_eq!(shape("multipoint z ((1 2 3), (3 4 5))"), shape("MULTIPOINT (1 2, 3 4)"));
}

#[test]
fn malformed_shapes_are_refused_with_their_cause() {
    for (text, cause) in [
        ("POLYGON ((0 0, 1 0, 1 1, 0 1))", "must close itself"),
        ("POLYGON ((0 0, 1 1, 1 0, 0 1, 0 0))", "Self-intersection"),
        ("POLYGON ((0 0, 1 0, 2 0, 0 0))", "encloses nothing"),
        ("POLYGON ((0 0, 1 0, 1 1, 0 0), (5 5, 6 5, 6 6, 5 5))", "Hole is not within"),
        ("LINESTRING (0 0, 1e300 0)", "longitude"),
        ("LINESTRING (0 0)", "not enough points"),
        ("BBOX (0, 1, 0, 1)", "below its bottom"),
        ("POINT (NaN 1)", "invalid number"),
        ("POINT (1 2", "expected )"),
        ("é", "Unknown geometry type"),
        (&"GEOMETRYCOLLECTION (".repeat(100_000), "at most [32] deep"),
    ] {
        let error = Shape::from_json(&json!(text)).unwrap_err();
        assert!(error.reason().contains(cause), "{error}");
    }
}
