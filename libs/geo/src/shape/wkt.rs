//! Well-known text, with OpenSearch's `BBOX` and `CIRCLE`.

use shoal_model::Result;

use super::geometry::{MAX_DEPTH, line, too_deep, unknown_type};
use crate::{Bounds, GeoPoint, Geometry, ShapeOptions, fault};

const END: &str = "END-OF-STREAM";

pub(super) fn parse(text: &str, options: ShapeOptions) -> Result<Geometry> {
    let mut reader = Reader { rest: text, options };
    let geometry = reader.geometry(0)?;
    reader.expect(END).map(|()| geometry)
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    rest: &'a str,
    options: ShapeOptions,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| c.is_whitespace() || "(),".contains(c)).map_or(text.len(), |end| end.max(1));
        let token;
        (token, self.rest) = text.split_at(end);
        if token.is_empty() { END } else { token }
    }

    fn peek(mut self) -> &'a str {
        self.next()
    }

    fn take(&mut self, token: &str) -> bool {
        self.peek().eq_ignore_ascii_case(token) && !self.next().is_empty()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(fault(format!("expected {token} but found: {}", self.peek()))) }
    }

    fn number(&mut self) -> Result<f64> {
        let token = self.next();
        token
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .ok_or_else(|| fault(format!("invalid number found: {token}")))
    }

    fn numbers(&mut self) -> Result<Vec<f64>> {
        let mut numbers = vec![self.number()?];
        while !matches!(self.peek(), "," | ")" | END) {
            numbers.push(self.number()?);
        }
        Ok(numbers)
    }

    fn point(&mut self) -> Result<GeoPoint> {
        self.numbers().and_then(|numbers| self.options.point(&numbers))
    }

    fn enclosed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let read = inside(self)?;
        self.expect(")").map(|()| read)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.enclosed(|reader| {
            let mut items = vec![item(reader)?];
            while reader.take(",") {
                items.push(item(reader)?);
            }
            Ok(items)
        })
    }

    fn polygon(&mut self) -> Result<Vec<Vec<GeoPoint>>> {
        self.list(|reader| reader.list(Self::point)).and_then(|rings| self.options.rings(rings))
    }

    fn geometry(&mut self, depth: usize) -> Result<Geometry> {
        let name = self.next().to_lowercase();
        self.take("z");
        let read: fn(&mut Self, usize) -> Result<Geometry> = match name.as_str() {
            "point" => |reader, _| reader.enclosed(Self::point).map(Geometry::Point),
            "multipoint" => |reader, _| {
                let point = |reader: &mut Self| {
                    if reader.peek() == "(" { reader.enclosed(Self::point) } else { reader.point() }
                };
                reader.list(point).map(Geometry::MultiPoint)
            },
            "linestring" => |reader, _| line(reader.list(Self::point)?).map(Geometry::Line),
            "multilinestring" => {
                |reader, _| reader.list(|reader| line(reader.list(Self::point)?)).map(Geometry::MultiLine)
            }
            "polygon" => |reader, _| reader.polygon().map(Geometry::Polygon),
            "multipolygon" => |reader, _| reader.list(Self::polygon).map(Geometry::MultiPolygon),
            "bbox" => |reader, _| match reader.list(Self::number)?[..] {
                [left, right, top, bottom] => Ok(Geometry::Envelope(Bounds { top, left, bottom, right })),
                _ => Err(fault("BBOX takes four numbers: left, right, top and bottom")),
            },
            "circle" => |reader, _| match reader.enclosed(Self::numbers)?[..] {
                [lon, lat, meters] => Ok(Geometry::Circle(GeoPoint { lat, lon }, meters)),
                _ => Err(fault("CIRCLE takes three numbers: longitude, latitude and radius")),
            },
            "geometrycollection" if depth >= MAX_DEPTH => return Err(too_deep()),
            "geometrycollection" => {
                |reader, depth| reader.list(|reader| reader.geometry(depth + 1)).map(Geometry::Collection)
            }
            _ => return Err(unknown_type(&name)),
        };
        if self.take("empty") { Ok(Geometry::Collection(Vec::new())) } else { read(self, depth) }
    }
}

pub(super) fn print(geometry: &Geometry) -> String {
    fn list<T>(items: &[T], separator: &str, item: impl Fn(&T) -> String) -> String {
        format!("({})", items.iter().map(item).collect::<Vec<_>>().join(separator))
    }
    let points = |points: &Vec<GeoPoint>| list(points, ", ", |point| format!("{:?} {:?}", point.lon, point.lat));
    let polygon = |rings: &Vec<Vec<GeoPoint>>| list(rings, ", ", points);
    let body = match geometry {
        Geometry::Point(point) => points(&vec![*point]),
        Geometry::MultiPoint(all) | Geometry::Line(all) => points(all),
        Geometry::MultiLine(lines) => list(lines, ",", points),
        Geometry::Polygon(rings) => polygon(rings),
        Geometry::MultiPolygon(polygons) => list(polygons, ",", polygon),
        Geometry::Collection(members) if members.is_empty() => "EMPTY".to_owned(),
        Geometry::Collection(members) => list(members, ",", print),
        Geometry::Envelope(Bounds { top, left, bottom, right }) => {
            return format!("BBOX ({left:?}, {right:?}, {top:?}, {bottom:?})");
        }
        Geometry::Circle(center, meters) => format!("({:?} {:?} {meters:?})", center.lon, center.lat),
    };
    format!("{} {body}", geometry.type_name().to_uppercase())
}
