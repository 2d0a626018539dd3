//! Which of a policy's snapshots have had their time.

use std::collections::HashSet;

use shoal_model::Result;
use shoal_model::restore::SnapshotId;
use shoal_repository::{State, Summary};
use shoal_source::glob;

use super::policy::{Deletion, OWNER, time};

/// `snapshots` come the earliest first. Those that did not succeed are counted apart, so that a run of failures never
/// pushes a good one out.
pub(super) fn expired(
    policy: &str,
    deletion: &Deletion,
    snapshots: &[Summary],
    now: i64,
) -> Result<HashSet<SnapshotId>> {
    let (condition, max_age) = (&deletion.condition, time(&deletion.condition.max_age, "max_age")?);
    let is_governed = |snapshot: &&Summary| {
        let owner = snapshot.metadata.as_ref().and_then(|metadata| metadata.get(OWNER));
        let mut patterns = deletion.snapshot_pattern.iter().flat_map(|patterns| patterns.split(','));
        owner.is_some_and(|owner| owner == policy) || patterns.any(|pattern| glob(pattern.trim(), &snapshot.name))
    };
    let mut expired = HashSet::new();
    for state in [State::Success, State::Partial, State::Failed] {
        let newest_first = snapshots.iter().rev().filter(is_governed).filter(|snapshot| snapshot.state == state);
        let always_kept = if state == State::Failed { 0 } else { condition.min_count.get() };
        for (newer, snapshot) in newest_first.enumerate().skip(always_kept) {
            let is_old = max_age.is_some_and(|age| i128::from(now - snapshot.start_millis) > age.as_millis() as i128);
            if is_old || condition.max_count.is_some_and(|most| newer >= most.get()) {
                expired.insert(snapshot.id);
            }
        }
    }
    Ok(expired)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// One snapshot a second, up to now: Success, Partial, Failed, In progress, or another policy's.
    fn survivors(history: &str, deletion: Value) -> String {
        let snapshot = |(second, letter): (u8, char)| Summary {
            id: SnapshotId([second; 16]),
            name: letter.to_string(),
            state: match letter {
                'P' => State::Partial,
                'F' => State::Failed,
                'I' => State::InProgress,
                _ => State::Success,
            },
            indices: Vec::new(),
            include_global_state: false,
            metadata: json!({OWNER: if letter == 'o' { "other" } else { "mine" }}).as_object().cloned(),
            start_millis: i64::from(second) * 1000,
            end_millis: None,
            failures: Vec::new(),
            reason: None,
        };
        let snapshots: Vec<_> = (1..).zip(history.chars()).map(snapshot).collect();
        let now = snapshots.len() as i64 * 1000;
        let expired = expired("mine", &serde_json::from_value(deletion).unwrap(), &snapshots, now).unwrap();
        snapshots.iter().map(|it| if expired.contains(&it.id) { "." } else { &it.name }).collect()
    }

    #[test]
    fn age_and_count_expire_snapshots_but_never_the_last_good_ones() {
        assert_eq!(survivors("SoSSSI", json!({"condition": {"max_count": 2}})), ".o.SSI");
        assert_eq!(survivors("SSSSS", json!({"condition": {"max_age": "2s"}})), "..SSS");
        assert_eq!(survivors("SSSFPFPF", json!({"condition": {"max_age": "1s", "min_count": 2}})), ".SS.P.PF");
        assert_eq!(survivors("SFFF", json!({"condition": {"max_count": 1}})), "S..F");
        assert_eq!(survivors("ooS", json!({"condition": {"max_count": 2}, "snapshot_pattern": "o*"})), ".oS");
    }
}
