//! The grids, and the origin of `geo_distance`.

use shoal_geo::{Bounds, DistanceType, DistanceUnit, GeoPoint, Grid};
use shoal_model::{Error, Result};

use super::param::{Body, Param};
use super::{Kind, Order, Ranking, Source, source};

#[derive(Clone, Debug)]
pub struct GeoGrid {
    pub source: Source,
    pub cells: Cells,
    pub ranking: Ranking,
}

#[derive(Clone, Debug)]
pub struct Cells {
    pub grid: Grid,
    /// Points outside are left out.
    pub bounds: Option<Bounds>,
}

#[derive(Clone, Debug)]
pub struct Distance {
    pub origin: GeoPoint,
    pub unit: DistanceUnit,
    pub method: DistanceType,
}

impl Cells {
    pub(super) fn hashes() -> Self {
        Self { grid: Grid::Geohash(5), bounds: None }
    }

    pub(super) fn tiles() -> Self {
        Self { grid: Grid::Geotile(7), bounds: None }
    }

    pub(super) fn set(&mut self, param: Param) -> Result<()> {
        match (param.key, self.grid) {
            ("precision", Grid::Geohash(_)) => self.grid = param.read(Grid::geohash)?,
            ("precision", Grid::Geotile(_)) => self.grid = param.read(Grid::geotile)?,
            ("bounds", _) => self.bounds = Some(param.read(Bounds::from_json)?),
            _ => return Err(param.unknown()),
        }
        Ok(())
    }
}

pub(super) fn grid(body: &Body, mut cells: Cells) -> Result<Kind> {
    let mut ranking = Ranking { size: 10_000, order: Order::of_cells(), ..Ranking::default() };
    let source = source::of_field(body, |param| match param.key {
        "size" | "shard_size" => ranking.set(param, body),
        _ => cells.set(param),
    })?;
    Ok(Kind::GeoGrid(GeoGrid { source, cells, ranking: ranking.completed(1) }.into()))
}

/// The parameters of a [`Distance`], as they are met.
#[derive(Default)]
pub(super) struct DistanceParams {
    origin: Option<GeoPoint>,
    unit: Option<DistanceUnit>,
    method: Option<DistanceType>,
}

impl DistanceParams {
    pub fn set(&mut self, param: Param) -> Result<()> {
        let failed = |cause| param.failed(cause);
        match param.key {
            "origin" | "center" | "point" | "por" => self.origin = Some(param.read(GeoPoint::from_json)?),
            "unit" => self.unit = Some(DistanceUnit::parse(param.text()?).map_err(failed)?),
            "distance_type" => self.method = Some(DistanceType::parse(param.text()?).map_err(failed)?),
            _ => return Err(param.unknown()),
        }
        Ok(())
    }

    pub fn finish(self, name: &str) -> Result<Distance> {
        let origin = self
            .origin
            .ok_or_else(|| Error::illegal_argument(format!("Aggregation [{name}] must define an [origin].")))?;
        Ok(Distance {
            origin,
            unit: self.unit.unwrap_or(DistanceUnit::METERS),
            method: self.method.unwrap_or(DistanceType::Arc),
        })
    }
}
