//! What a cluster's credentials become next. It does no I/O.
//!
//! An authority is replaced in three steps, and every pod restarts after each, which proves that it has taken the step:
//! the new one is trusted beside the old; it signs every certificate; the old one is dropped. etcd would not read its
//! authorities again without a restart. The old key is never needed, so deleting it is how a rotation is asked for.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::certificates::{Identity, certificates_in, fingerprint, joined};
use super::{Credentials, Purpose, random_text};
use crate::api::Security;
use crate::json::hash;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// What a running pod does not take up. A pod is restarted when one that concerns it changes.
#[derive(Clone, Debug, Default)]
pub struct Stamps {
    pub nodes: Option<String>,
    pub etcd: Option<String>,
    pub admin: Option<String>,
    /// The fingerprints of what etcd is given to trust, and of the authorities that its peers and clients now show.
    pub etcd_trusts: Vec<String>,
    pub etcd_must_trust: Vec<String>,
}

pub struct Occasion<'a> {
    pub security: &'a Security,
    /// The names of each certificate that is wanted.
    pub wanted: BTreeMap<Purpose, Vec<String>>,
    /// In seconds since 1970.
    pub now: i64,
    /// Whether every pod has started since the stamps last changed.
    pub is_rolled_out: bool,
}

impl Credentials {
    pub fn stamps(&self) -> Stamps {
        let trust =
            |purpose| Some(hash(json!([self.trusted.get(&purpose)?, self.leaves.get(&purpose)?.facts.authority])));
        // Keyed, or a pod's annotation could be used to test guesses at the password.
        let admin = self.authority.as_ref().zip(self.password.as_ref()).map(|(authority, password)| {
            BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, format!("{}{password}", authority.key).as_bytes()))
        });
        let trusted = self.trusted.get(&Purpose::Etcd).into_iter().flat_map(|file| certificates_in(file));
        let shown = [Purpose::Node, Purpose::Etcd].into_iter().filter_map(|purpose| self.leaves.get(&purpose));
        Stamps {
            nodes: trust(Purpose::Node),
            etcd: trust(Purpose::Etcd),
            admin,
            etcd_trusts: trusted.map(fingerprint).collect(),
            etcd_must_trust: shown.map(|leaf| leaf.facts.signer.clone()).collect(),
        }
    }

    pub fn next(&self, Occasion { security, wanted, now, is_rolled_out }: Occasion<'_>) -> Result<Self> {
        let (life, authority_life) = (security.certificate_days * DAY, security.authority_days * DAY);
        let mut next = self.clone();
        if next.password.is_none() {
            next.password = Some(random_text()?);
        }
        if self.authority.as_ref().is_none_or(|authority| authority.is_due(now, authority_life)) {
            let name = format!("Shoal authority {}", &random_text()?[..12]);
            next.authority = Some(Identity::authority(name, now, now + authority_life)?);
        }
        let authority = next.authority.as_ref().context("there is no authority")?;

        let inner = [Purpose::Node, Purpose::Etcd].iter().filter_map(|it| self.trusted.get(it)).map(String::as_str);
        // For when those two are lost. Anything else in this one is no authority of the cluster's.
        let of_http = self.leaves.get(&Purpose::Http).zip(self.trusted.get(&Purpose::Http));
        let of_http =
            of_http.and_then(|(leaf, file)| certificates_in(file).find(|it| fingerprint(it) == leaf.facts.signer));
        let of_http = of_http.filter(|_| wanted.contains_key(&Purpose::Http));
        let mut trusted = joined(inner.chain(of_http).chain([&*authority.certificate]));
        let is_trusted = is_rolled_out && wanted.keys().all(|purpose| self.trusted.get(purpose) == Some(&trusted));
        let leaves = || wanted.keys().map(|purpose| self.leaves.get(purpose));
        let is_current = |leaf: &Identity| leaf.facts.authority == authority.facts.authority;
        if is_trusted && leaves().all(|leaf| leaf.is_some_and(is_current)) {
            trusted = joined([&*authority.certificate]);
        }
        let has_waited = now >= authority.facts.issued + security.overlap_hours * HOUR
            || leaves().flatten().any(|leaf| leaf.facts.expires - now < (leaf.facts.expires - leaf.facts.issued) / 6);

        for (purpose, names) in &wanted {
            let is_kept = |leaf: &Identity| match is_current(leaf) {
                true => !leaf.is_due(now, life) && leaf.facts.names == *names,
                // Even new names wait, since only the new authority could sign them.
                false => now < leaf.facts.expires && !(is_trusted && has_waited),
            };
            if !self.leaves.get(purpose).is_some_and(is_kept) {
                let leaf = authority.issue(names.clone(), *purpose != Purpose::Http, now, now + life)?;
                next.leaves.insert(*purpose, leaf);
            }
            next.trusted.insert(*purpose, trusted.clone());
        }
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(credentials: &Credentials, day: i64, is_rolled_out: bool) -> Credentials {
        let wanted = Purpose::ALL.map(|purpose| (purpose, vec!["demo".to_owned()])).into();
        credentials.next(Occasion { security: &Security::default(), wanted, now: day * DAY, is_rolled_out }).unwrap()
    }

    /// How many authorities are trusted, and how many certificates the newest has signed.
    fn phase(credentials: &Credentials) -> (usize, usize) {
        let newest = &credentials.authority.as_ref().unwrap().facts.authority;
        let signed = credentials.leaves.values().filter(|leaf| leaf.facts.authority == *newest);
        (credentials.trusted[&Purpose::Http].matches("BEGIN").count(), signed.count())
    }

    #[test]
    fn certificates_are_renewed_with_no_restart() {
        let first = next(&Credentials::default(), 0, true);
        assert!(phase(&first) == (1, 3) && next(&first, 243, true) == first);
        let renewed = next(&first, 244, false);
        assert!(renewed.leaves.values().all(|leaf| leaf.facts.expires == (244 + 365) * DAY));
        assert_eq!(format!("{:?}", renewed.stamps()), format!("{:?}", first.stamps()));
    }

    #[test]
    fn each_step_to_a_new_authority_waits_for_every_pod() {
        let old = next(&next(&Credentials::default(), 0, true), 2400, true);
        let both = next(&old, 2434, true);
        assert_eq!(
            [&old, &both, &next(&both, 2440, true), &next(&both, 2441, false)].map(phase),
            [(1, 3), (2, 0), (2, 0), (2, 0)]
        );
        let signed = next(&both, 2441, true);
        let done = next(&signed, 2441, true);
        assert_eq!([&signed, &next(&signed, 2500, false), &done].map(phase), [(2, 3), (2, 3), (1, 3)]);
        let stamps = [&old, &both, &signed, &done].map(|it| it.stamps().etcd.unwrap());
        assert!(stamps.windows(2).all(|pair| pair[0] != pair[1]), "{stamps:?}");
    }

    #[test]
    fn clients_get_the_whole_overlap_though_certificates_fall_due_with_the_authority() {
        let mut credentials = Credentials::default();
        let mut at = |third_of_a_day: i64| {
            let (security, now) = (&Security::default(), third_of_a_day * 8 * HOUR);
            let wanted = Purpose::ALL.map(|purpose| (purpose, vec!["demo".to_owned()])).into();
            credentials = credentials.next(Occasion { security, wanted, now, is_rolled_out: true }).unwrap();
            phase(&credentials)
        };
        assert_eq!((0..7400).map(&mut at).filter(|phase| *phase == (2, 0)).count(), 3 * 7);
    }

    #[test]
    fn an_authority_is_trusted_while_clients_are_shown_what_it_signed() {
        let mut lost = Credentials { authority: None, ..next(&Credentials::default(), 0, true) };
        lost.leaves.retain(|purpose, _| *purpose == Purpose::Http);
        lost.trusted.retain(|purpose, _| *purpose == Purpose::Http);
        assert_eq!(phase(&next(&lost, 1, true)), (2, 2));
    }

    #[test]
    fn a_lost_authority_stays_trusted_and_the_overlap_ends_before_its_certificates_do() {
        let lost = Credentials { authority: None, ..next(&Credentials::default(), 0, true) };
        let both = next(&lost, 303, true);
        assert!(both.password == lost.password && both.leaves == lost.leaves);
        assert_eq!([&both, &next(&both, 305, true), &next(&both, 365, false)].map(phase), [(2, 0), (2, 3), (2, 3)]);
    }
}
