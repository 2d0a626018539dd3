//! How long the history is kept, and reading it from before its floor.

use std::time::Duration;

use shoal_disk::SimDisk;
use shoal_model::{ErrorKind, Expect, Place, PrimaryTerm};

use super::rig::{Rig, TERM, row};
use crate::{Engine, EngineSettings, Portion, Retention};

const ALL: Portion = Portion { changes: usize::MAX, bytes: usize::MAX };

fn delete(rig: &Rig, id: &str) {
    let mut writer = rig.engines[0].writer(TERM).unwrap();
    writer.delete(id, None, Expect::Anything).unwrap();
    rig.commit(0, writer.finish(None).unwrap()).unwrap();
}

fn read(engine: &Engine, from: Place) -> Result<Vec<String>, ErrorKind> {
    let (changes, _) = engine.changes(from, ALL).map_err(|error| error.kind())?;
    let sign = |source: &Option<_>| if source.is_some() { '+' } else { '-' };
    Ok(changes.iter().map(|it| format!("{}{}", sign(&it.source), it.id)).collect())
}

#[test]
fn a_place_that_has_fallen_out_of_the_history_is_refused_and_a_horizon_gives_what_is_left() {
    let disk = SimDisk::new();
    let rig = Rig::open(disk.shared(), 1).unwrap();
    ["a", "b", "c", "a"].into_iter().for_each(|id| rig.put(0, id, "text").unwrap());
    delete(&rig, "b");
    let engine = &rig.engines[0];
    engine.refresh().unwrap();
    engine.forced_merge(1, true).unwrap().unwrap().run().unwrap();
    assert_eq!(read(engine, Place::default()).unwrap(), ["+a", "+b", "+c", "+a", "-b"]);

    let retention = Retention { bytes: 1, ..Retention::ALL };
    engine.configure(EngineSettings { retention, ..EngineSettings::default() });
    assert_eq!(engine.graves_due_in(), Some(Duration::ZERO));
    engine.tend_graves().unwrap();
    assert_eq!(engine.graves_due_in(), None);
    rig.put(0, "d", "text").unwrap();
    rig.flush(0).unwrap();

    let engine = &Rig::open(disk.lose_power(1).shared(), 1).unwrap().engines[0];
    assert_eq!(read(engine, Place { next: 4, ..Place::default() }), Err(ErrorKind::CursorExpired));
    assert_eq!(read(engine, Place { next: 5, ..Place::default() }).unwrap(), ["+d"]);
    assert_eq!(read(engine, Place { horizon: 5, ..Place::default() }).unwrap(), ["+c", "+a", "+d"]);
    assert_eq!(read(engine, Place { next: 7, ..Place::default() }), Err(ErrorKind::CursorExpired));
    assert_eq!(read(engine, Place { next: 6, horizon: 0, term: PrimaryTerm(2) }), Err(ErrorKind::CursorExpired));
}

#[test]
fn many_small_graves_become_few() {
    let rig = Rig::open(SimDisk::new().shared(), 1).unwrap();
    let engine = &rig.engines[0];
    for number in 0..100 {
        rig.put(0, &number.to_string(), "text").unwrap();
        delete(&rig, &number.to_string());
        engine.refresh().unwrap();
        engine.tend_graves().unwrap();
        assert!(engine.state.lock().graves.list.len() < 10);
    }
    let expected: Vec<_> = (0..100).flat_map(|number| [format!("+{number}"), format!("-{number}")]).collect();
    assert_eq!(read(engine, Place::default()).unwrap(), expected);
}

#[test]
fn a_change_says_which_routing_the_document_had() {
    let rig = Rig::open(SimDisk::new().shared(), 1).unwrap();
    let engine = &rig.engines[0];
    for routing in [None, Some("x"), Some("x"), Some("y")] {
        let mut writer = engine.writer(TERM).unwrap();
        writer.index("a", routing, Expect::Anything, b"text", &row(b"text")).unwrap();
        rig.commit(0, writer.finish(None).unwrap()).unwrap();
        engine.refresh().unwrap();
    }
    delete(&rig, "a");
    let (changes, _) = engine.changes(Place::default(), ALL).unwrap();
    let routings: Vec<_> = changes.iter().map(|it| (it.moved_from.as_deref(), it.routing.as_deref())).collect();
    assert_eq!(
        routings,
        [(None, None), (Some(""), Some("x")), (None, Some("x")), (Some("x"), Some("y")), (None, Some("y"))]
    );
}

#[test]
fn room_is_made_by_the_oldest_operations_though_they_were_buried_last() {
    let rig = Rig::open(SimDisk::new().shared(), 1).unwrap();
    let (engine, mut rng) = (&rig.engines[0], fastrand::Rng::with_seed(1));
    let long: String = std::iter::repeat_with(|| rng.alphanumeric()).take(20_000).collect();
    ["a", "b"].into_iter().for_each(|id| rig.put(0, id, &long).unwrap());
    for id in ["a", "b"] {
        engine.refresh().unwrap();
        delete(&rig, id);
    }
    engine.refresh().unwrap();
    let retention = Retention { bytes: 10_000, ..Retention::ALL };
    engine.configure(EngineSettings { retention, ..EngineSettings::default() });
    engine.tend_graves().unwrap();
    assert_eq!(read(engine, Place { next: 1, ..Place::default() }), Err(ErrorKind::CursorExpired));
    assert_eq!(read(engine, Place { next: 2, ..Place::default() }).unwrap(), ["-a", "-b"]);
}
