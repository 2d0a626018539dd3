//! Finding the items of a list whose boxes meet a box, when those that follow each other lie close together.

use super::plane::Rect;

/// The items, or boxes, in one box of the level above.
const FANOUT: usize = 8;

pub(super) trait Boxed {
    fn rect(&self) -> Rect;
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Boxes<T> {
    pub items: Vec<T>,
    /// Around them all.
    pub rect: Rect,
    /// Boxes around runs of items, then around runs of those.
    levels: Vec<Vec<Rect>>,
}

impl<T: Boxed> Boxes<T> {
    pub fn new(items: Vec<T>) -> Self {
        let mut levels = Vec::new();
        let mut rects: Vec<_> = items.chunks(FANOUT).map(|run| Rect::around(run.iter().map(T::rect))).collect();
        while rects.len() > 1 {
            let above = rects.chunks(FANOUT).map(|run| Rect::around(run.iter().copied())).collect();
            levels.push(std::mem::replace(&mut rects, above));
        }
        Self { items, rect: Rect::around(rects), levels }
    }

    /// Whether `test` holds for an item whose box meets `rect`.
    pub fn any_near(&self, rect: &Rect, mut test: impl FnMut(&T) -> bool) -> bool {
        self.rect.meets(rect) && self.any_below(self.levels.len(), 0, rect, &mut test)
    }

    fn any_below(&self, level: usize, place: usize, rect: &Rect, test: &mut impl FnMut(&T) -> bool) -> bool {
        let first = place * FANOUT;
        let Some(below) = level.checked_sub(1) else {
            return self.items[first..].iter().take(FANOUT).any(|item| item.rect().meets(rect) && test(item));
        };
        let mut inner = (first..).zip(&self.levels[below][first..]).take(FANOUT);
        inner.any(|(place, inner)| inner.meets(rect) && self.any_below(below, place, rect, test))
    }
}
