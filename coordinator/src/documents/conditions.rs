//! `version`, `version_type`, `if_seq_no` and `if_primary_term`: which of them go together, and what they then mean.

use shoal_ingest::Metadata;
use shoal_model::{Error, Expect, PrimaryTerm, Result, SeqNo};

use crate::http::Params;

/// What clients send for "any version" and "no sequence number".
const ANY_VERSION: i64 = -3;
const NO_SEQ_NO: i64 = -2;

pub(super) const INTERNAL_VERSIONING: &str = "internal versioning can not be used for optimistic concurrency \
                                              control. Please use `if_seq_no` and `if_primary_term` instead";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum VersionType {
    #[default]
    Internal,
    External,
    ExternalGte,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Conditions {
    version: Option<i64>,
    version_type: VersionType,
    seq_no: Option<SeqNo>,
    term: Option<PrimaryTerm>,
}

impl Conditions {
    pub fn from_params(params: &Params) -> Result<Self> {
        let mut conditions = Self::default();
        params.long("version")?.into_iter().for_each(|version| conditions.set_version(version));
        params.get("version_type").map(|name| conditions.set_version_type(name)).transpose()?;
        params.long("if_seq_no")?.map(|seq_no| conditions.set_seq_no(seq_no)).transpose()?;
        params.long("if_primary_term")?.map(|term| conditions.set_term(term)).transpose()?;
        Ok(conditions)
    }

    /// As a pipeline has left them.
    pub fn from_metadata(metadata: &Metadata) -> Result<Self> {
        let mut conditions = Self::default();
        metadata.version.into_iter().for_each(|version| conditions.set_version(version));
        metadata.version_type.as_deref().map(|name| conditions.set_version_type(name)).transpose()?;
        metadata.if_seq_no.map(|seq_no| conditions.set_seq_no(seq_no)).transpose()?;
        metadata.if_primary_term.map(|term| conditions.set_term(term)).transpose()?;
        Ok(conditions)
    }

    /// Shows a pipeline the conditions that led to `expect`.
    pub fn describe(expect: Expect, metadata: &mut Metadata) {
        let (version, version_type) = match expect {
            Expect::VersionBelow(version) => (version as i64, "external"),
            Expect::VersionUpTo(version) => (version as i64, "external_gte"),
            _ => (ANY_VERSION, "internal"),
        };
        (metadata.version, metadata.version_type) = (Some(version), Some(version_type.into()));
        if let Expect::Operation(seq_no, term) = expect {
            (metadata.if_seq_no, metadata.if_primary_term) = (Some(seq_no.0 as i64), Some(term.0 as i64));
        }
    }

    pub fn set_version(&mut self, version: i64) {
        self.version = Some(version).filter(|version| *version != ANY_VERSION);
    }

    pub fn set_version_type(&mut self, name: &str) -> Result<()> {
        self.version_type = match name {
            "internal" => VersionType::Internal,
            "external" | "external_gt" => VersionType::External,
            "external_gte" => VersionType::ExternalGte,
            _ => return Err(Error::illegal_argument(format!("No version type match [{name}]"))),
        };
        Ok(())
    }

    pub fn set_seq_no(&mut self, seq_no: i64) -> Result<()> {
        if seq_no < 0 && seq_no != NO_SEQ_NO {
            return Err(Error::illegal_argument(format!("sequence numbers must be non negative. got [{seq_no}].")));
        }
        self.seq_no = u64::try_from(seq_no).ok().map(SeqNo);
        Ok(())
    }

    pub fn set_term(&mut self, term: i64) -> Result<()> {
        let term = u64::try_from(term)
            .map_err(|_| Error::illegal_argument(format!("primary term must be non negative. got [{term}]")))?;
        self.term = (term > 0).then_some(PrimaryTerm(term));
        Ok(())
    }

    pub fn uses_versions(&self) -> bool {
        self.version.is_some() || self.version_type != VersionType::Internal
    }

    pub fn compares_and_sets(&self) -> bool {
        self.seq_no.is_some()
    }

    /// For a write that replaces or deletes a document. What does not go together is added to `faults`.
    pub fn expect(&self, faults: &mut Vec<String>) -> Expect {
        let internal = self.version_type == VersionType::Internal;
        if self.is_illegal() || (!internal && self.version.is_none()) {
            faults.push(self.illegal_version());
        }
        if internal && self.version.is_some() {
            faults.push(INTERNAL_VERSIONING.into());
        }
        if self.compares_and_sets() && self.uses_versions() {
            faults.push("compare and write operations can not use versioning".into());
        }
        let version = self.version.unwrap_or_default().unsigned_abs();
        match (self.seq_no, self.term, self.version_type) {
            (Some(seq_no), Some(term), _) => return Expect::Operation(seq_no, term),
            (Some(_), None, _) => faults.push("ifSeqNo is set, but primary term is [0]".into()),
            (None, Some(term), _) => faults.push(format!("ifSeqNo is unassigned, but primary term is [{term}]")),
            (None, None, VersionType::External) => return Expect::VersionBelow(version),
            (None, None, VersionType::ExternalGte) => return Expect::VersionUpTo(version),
            (None, None, VersionType::Internal) => {}
        }
        Expect::Anything
    }

    /// For a write that must not replace a document, which leaves room for no other condition.
    pub fn expect_absent(&self, faults: &mut Vec<String>) -> Expect {
        let limitation = if self.version_type != VersionType::Internal {
            "only support internal versioning"
        } else if self.version.is_some() {
            "do not support explicit versions"
        } else if self.seq_no.is_some() || self.term.is_some() {
            "do not support compare and set"
        } else {
            return Expect::Absent;
        };
        faults.push(format!("create operations {limitation}. use index instead"));
        Expect::Absent
    }

    /// The version that a read insists on.
    pub fn version_to_read(&self) -> Result<Option<u64>> {
        if self.is_illegal() {
            return Err(Error::validation([self.illegal_version()]));
        }
        Ok(self.version.map(i64::unsigned_abs))
    }

    fn is_illegal(&self) -> bool {
        self.version.is_some_and(|version| version < i64::from(self.version_type == VersionType::Internal))
    }

    fn illegal_version(&self) -> String {
        let name = match self.version_type {
            VersionType::Internal => "INTERNAL",
            VersionType::External => "EXTERNAL",
            VersionType::ExternalGte => "EXTERNAL_GTE",
        };
        format!("illegal version value [{}] for version type [{name}]", self.version.unwrap_or(ANY_VERSION))
    }
}
