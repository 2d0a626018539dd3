//! Whether one document's history has an order that agrees both with real time and with every answer.

use std::collections::HashSet;
use std::time::Duration;

pub const MOST_EVENTS: usize = u128::BITS as usize;

/// Each write puts a mark of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Put(u64),
    /// If the document has this mark, or is absent.
    Swap(Option<u64>, u64),
    Delete,
    /// A mark and its version.
    Read(Option<(u64, u64)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Applied {
        version: u64,
        existed: bool,
    },
    Conflict,
    /// It wrote nothing.
    Refused,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub asked: Duration,
    /// A write with no answer may take effect at any later time, or never.
    pub answered: Option<Duration>,
    pub effect: Effect,
    pub outcome: Outcome,
}

/// The mark, and the version if it is known. A new document's may follow a deleted one's, or start afresh.
type Document = Option<(u64, Option<u64>)>;

impl Event {
    /// `None` if it cannot have had its answer from this document.
    fn apply(&self, document: Document) -> Option<Document> {
        let (mark, version) = (document.map(|(mark, _)| mark), document.and_then(|(_, version)| version));
        let new_mark = match self.effect {
            Effect::Read(None) => return document.is_none().then_some(None),
            Effect::Read(Some((read, at))) => {
                return (mark == Some(read) && version.is_none_or(|it| it == at)).then_some(Some((read, Some(at))));
            }
            Effect::Swap(expected, _) if expected != mark => {
                return (self.outcome == Outcome::Conflict).then_some(document);
            }
            Effect::Put(mark) | Effect::Swap(_, mark) => Some(mark),
            Effect::Delete => None,
        };
        let next = version.map(|version| version + 1);
        match self.outcome {
            Outcome::Applied { version, existed }
                if existed == mark.is_some() && next.is_none_or(|it| it == version) =>
            {
                Some(new_mark.zip(Some(Some(version))))
            }
            Outcome::Unknown => Some(new_mark.zip(Some(next))),
            _ => None,
        }
    }
}

pub fn is_linearizable(events: &[Event]) -> bool {
    assert!(events.len() <= MOST_EVENTS);
    let (mut to_try, mut tried) = (vec![(0_u128, None)], HashSet::new());
    while let Some((done, document)) = to_try.pop() {
        let open = || events.iter().enumerate().filter(move |(place, _)| done >> place & 1 == 0);
        let Some(first_answer) = open().filter_map(|(_, event)| event.answered).min() else { return true };
        let possible = open().filter(|(_, event)| event.asked <= first_answer);
        let mut steps: Vec<_> =
            possible.filter_map(|(at, it)| Some((it, (done | 1 << at, it.apply(document)?)))).collect();
        // What changes nothing can as well come now, which spares trying it in every other place.
        if let Some(idle) = steps
            .iter()
            .position(|(it, (_, after))| it.answered.is_some() && *after == document && it.effect != Effect::Delete)
        {
            steps = vec![steps[idle]];
        }
        to_try.extend(steps.into_iter().map(|(_, step)| step).filter(|step| tried.insert(*step)));
    }
    false
}

#[test]
fn lost_stale_and_repeated_writes_are_told_from_concurrent_ones() {
    let event = |asked, answered: Option<u64>, effect, outcome| Event {
        asked: Duration::from_secs(asked),
        answered: answered.map(Duration::from_secs),
        effect,
        outcome,
    };
    let put = |at, mark, version| {
        event(at, Some(at + 1), Effect::Put(mark), Outcome::Applied { version, existed: version > 1 })
    };
    let read = |at, found| event(at, Some(at + 1), Effect::Read(found), Outcome::Refused);
    let unanswered = event(2, None, Effect::Put(8), Outcome::Unknown);

    assert!(is_linearizable(&[put(0, 7, 1), unanswered, read(4, Some((7, 1))), read(6, Some((8, 2)))]));
    assert!(is_linearizable(&[put(0, 7, 1), read(1, None)]));
    assert!(!is_linearizable(&[put(0, 7, 1), read(2, None)]));
    assert!(!is_linearizable(&[put(0, 7, 1), unanswered, read(4, Some((8, 2))), read(6, Some((7, 1)))]));
    assert!(!is_linearizable(&[put(0, 7, 1), unanswered, read(4, Some((8, 3)))]));
}
