mod shapes;

use serde_json::json;

use crate::{Bounds, DistanceType, DistanceUnit, GeoPoint, Grid, Shape};

fn at(lat: f64, lon: f64) -> GeoPoint {
    GeoPoint { lat, lon }
}

fn random_point(random: &mut fastrand::Rng) -> GeoPoint {
    at(random.f64() * 180.0 - 90.0, random.f64() * 360.0 - 180.0)
}

#[test]
fn every_spelling_gives_the_same_point() {
    let spellings = json!([
        [11.25, 45.0], [11.25, 45.0, 3], "45, 11.25", "POINT (11.25 45)", "u2", {"geohash": "u2"},
        {"lat": "45", "lon": 11.25}, {"type": "Point", "coordinates": [11.25, 45]},
    ]);
    for spelling in spellings.as_array().unwrap() {
        assert_eq!(GeoPoint::from_json(spelling), Ok(at(45.0, 11.25)), "{spelling}");
    }
}

#[test]
fn distances_take_units_and_the_short_way_round() {
    let kilometers = DistanceUnit::parse("km").unwrap();
    let read = |value| kilometers.read(&value).unwrap();
    assert_eq!(
        [json!(2), json!("2"), json!("2 m"), json!("2nmi"), json!("2mm")].map(read),
        [2e3, 2e3, 2.0, 3704.0, 0.002]
    );
    assert!(kilometers.read_str("2 parsecs").is_err() && kilometers.read_str("NaN").is_err());

    let degree = 111_195.079_7;
    for kind in [DistanceType::Arc, DistanceType::Plane] {
        assert!((kind.between(at(0.0, 179.5), at(0.0, -179.5)) - degree).abs() < 0.01);
    }
    assert!((DistanceType::Arc.between(at(89.5, 0.0), at(89.5, 180.0)) - degree).abs() < 0.01);
}

fn is_in_column_box(bounds: &Bounds, value: u64) -> bool {
    bounds.in_column().is_some_and(|it| {
        (it.span.0..=it.span.1).contains(&value) && (value as u32).wrapping_sub(it.first_lon) <= it.lon_reach
    })
}

#[test]
fn a_box_in_a_column_holds_exactly_the_stored_points_that_it_contains() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut degrees = |most: f64| [-most, most, 0.0, 1e-8, (2.0 * rng.f64() - 1.0) * most][rng.usize(..12).min(4)];
    for _ in 0..5000 {
        let bounds = Bounds { top: degrees(90.0), left: degrees(180.0), bottom: degrees(90.0), right: degrees(180.0) };
        for corner in [at(bounds.top, bounds.left), at(bounds.bottom, bounds.right), at(degrees(90.0), degrees(180.0))]
        {
            for nudge in [0, 1, -1, 1 << 32, -1 << 32, (1 << 32) + 1] {
                let value = corner.to_column().wrapping_add_signed(nudge);
                assert_eq!(
                    is_in_column_box(&bounds, value),
                    bounds.contains(GeoPoint::from_column(value)),
                    "{bounds:?}"
                );
            }
        }
    }
}

#[test]
fn a_circle_that_is_sure_agrees_with_the_distance() {
    let (mut rng, mut sure) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..50_000 {
        let center = at(rng.f64() * 180.0 - 90.0, rng.f64() * 360.0 - 180.0);
        let spread = 10_f64.powf(rng.f64() * 8.0 - 6.0);
        let point = at(center.lat + (rng.f64() - 0.5) * spread, center.lon + (rng.f64() - 0.5) * spread).normalised();
        let meters = DistanceType::Arc.between(center, point);
        for radius in [0.9, 0.999_994, 0.999_999_9, 1.0, 1.000_006, 1.1, f64::MAX].map(|times| meters * times) {
            let side = crate::Circle::new(center, radius).contains(point);
            assert_ne!(side, Some(meters > radius), "{center:?} {point:?} {radius}");
            sure += usize::from(side.is_some());
        }
    }
    assert!(sure > 150_000, "{sure}");
}

#[test]
fn boxes_cross_the_dateline_and_reach_the_poles() {
    let pacific = Bounds::from_json(&json!({"top_left": [170, 90], "bottom_right": "-10,-170"})).unwrap();
    assert_eq!(Bounds::from_json(&json!({"wkt": "BBOX (170, -170, 90, -10)"})), Ok(pacific));
    for (point, is_inside) in [(at(90.0, 180.0), true), (at(0.0, -180.0), true), (at(0.0, 0.0), false)] {
        assert_eq!(is_in_column_box(&pacific, point.to_column()), is_inside);
    }
    assert!(pacific.intersects(&Bounds { top: 1.0, left: -175.0, bottom: 0.0, right: 0.0 }));
    assert!(!pacific.intersects(&Bounds { top: 1.0, left: -165.0, bottom: 0.0, right: 0.0 }));
    let cell = Bounds::from_json(&json!({"top_left": "u", "bottom_right": "u"}));
    assert_eq!(cell, Ok(Bounds { top: 90.0, left: 0.0, bottom: 45.0, right: 45.0 }));
}

#[test]
fn a_cell_holds_its_points_and_reads_back_from_its_name() {
    assert_eq!(at(2.0, 1.0).geohash(12), "s02equ04ven0");
    assert_eq!([at(90.0, 180.0), at(-90.0, -180.0)].map(|corner| corner.geohash(3)), ["zzz", "000"]);
    let tiles = Grid::Geotile(2);
    assert_eq!([at(90.0, 180.0), at(-90.0, -180.0)].map(|corner| tiles.name(tiles.cell(corner))), ["2/3/0", "2/0/3"]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let point = random_point(&mut random);
        let (hashes, tiles) = (Grid::Geohash(random.u8(1..=12)), Grid::Geotile(random.u8(..=29)));
        assert!(hashes.bounds(hashes.cell(point)).contains(point));
        assert!(tiles.bounds(tiles.cell(point)).contains(point) || point.lat.abs() > 85.05);
        assert_eq!(Grid::parse_geohash(&hashes.name(hashes.cell(point))), Ok((hashes, hashes.cell(point))));
        assert_eq!(Grid::parse_geotile(&tiles.name(tiles.cell(point))), Ok((tiles, tiles.cell(point))));
    }
}

#[test]
fn a_precision_may_be_a_distance() {
    let lengths = ["6000km", "1500km", "200km", "10km", "7km", "1km", "100m", "10m", "1m", "10cm"];
    let expected = [2, 3, 4, 5, 6, 7, 8, 9, 11, 12];
    assert_eq!(lengths.map(|length| Grid::geohash(&json!(length)).unwrap()), expected.map(Grid::Geohash));
    assert!([json!("1cm"), json!(0), json!(13), json!("0m")].iter().all(|refused| Grid::geohash(refused).is_err()));
}

#[test]
fn neighbours_and_covers_go_round_the_earth() {
    let names = |grid: Grid, cells: Vec<u64>| {
        let mut names: Vec<_> = cells.into_iter().map(|cell| grid.name(cell)).collect();
        names.sort();
        names
    };
    let (grid, cell) = Grid::parse_geohash("z").unwrap();
    assert_eq!(names(grid, grid.neighbours(cell)), ["8", "b", "w", "x", "y"]);

    let shape = Shape::from_json(&json!("BBOX (170, -170, 10, 5)")).unwrap();
    assert_eq!(names(grid, grid.cells_of(&shape, None, 10).unwrap()), ["8", "x"]);
    let (tiles, east) = (Grid::Geotile(2), Bounds { top: 90.0, left: 1.0, bottom: 0.0, right: 179.0 });
    assert_eq!(names(tiles, tiles.cells_of(&shape, Some(&east), 10).unwrap()), ["2/3/1"]);
    let corner = Shape::from_json(&json!("POINT (0 0)")).unwrap();
    assert!([grid, tiles].iter().all(|grid| grid.cells_of(&corner, None, 10) == Ok(vec![grid.cell(at(0.0, 0.0))])));
    assert!(Grid::Geohash(12).cells_of(&shape, None, 100).is_err());
}
