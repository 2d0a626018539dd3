//! How strictly names are resolved.

use shoal_model::{Error, IndexMeta, Result};

use crate::http::Params;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IndexOptions {
    pub ignore_unavailable: bool,
    pub allow_no_indices: bool,
    pub expand_open: bool,
    pub expand_closed: bool,
    pub expand_hidden: bool,
    /// Wildcards pass over aliases, and naming one is an error.
    pub ignore_aliases: bool,
    /// The same for data streams.
    pub ignore_streams: bool,
    /// A closed index is an error, unless unavailable ones are ignored.
    pub forbid_closed: bool,
}

impl IndexOptions {
    /// The parameters that [`Self::with_params`] reads.
    pub const PARAMS: &[&str] = &["allow_no_indices", "expand_wildcards", "ignore_throttled", "ignore_unavailable"];

    /// A missing name is an error; a wildcard that matches nothing is not, and passes over hidden indices.
    pub const STRICT: Self = Self {
        ignore_unavailable: false,
        allow_no_indices: true,
        expand_open: true,
        expand_closed: false,
        expand_hidden: false,
        ignore_aliases: false,
        ignore_streams: false,
        forbid_closed: false,
    };

    /// For what reads documents or works on shards.
    pub const OPEN: Self = Self { forbid_closed: true, ..Self::STRICT };

    /// For listings that show closed indices too.
    pub const ANY_STATE: Self = Self { expand_closed: true, ..Self::STRICT };

    /// Whether a wildcard takes an index in this state.
    pub fn expands_to(self, index: &IndexMeta) -> bool {
        if index.is_closed { self.expand_closed } else { self.expand_open }
    }

    /// Whether a request that names no index takes this one.
    pub fn is_among_all(self, index: &IndexMeta) -> bool {
        self.expands_to(index)
            && (self.expand_hidden || !index.settings.hidden || (index.stream().is_some() && !self.ignore_streams))
    }

    /// These options, overridden by a request's.
    pub fn with_params(mut self, params: &Params) -> Result<Self> {
        let flag = |name: &str, default: bool| {
            let refuse =
                |cause| Error::illegal_argument(format!("Could not convert [{name}] to boolean")).caused_by(cause);
            params.flag(name, default).map_err(refuse)
        };
        self.ignore_unavailable = flag("ignore_unavailable", self.ignore_unavailable)?;
        self.allow_no_indices = flag("allow_no_indices", self.allow_no_indices)?;
        // No index is ever throttled, so either value selects the same indices.
        flag("ignore_throttled", false)?;
        if params.has("expand_wildcards") {
            (self.expand_open, self.expand_closed, self.expand_hidden) = (false, false, false);
            for state in params.list("expand_wildcards") {
                match state {
                    "open" => self.expand_open = true,
                    "closed" => self.expand_closed = true,
                    "hidden" => self.expand_hidden = true,
                    "all" => (self.expand_open, self.expand_closed, self.expand_hidden) = (true, true, true),
                    "none" => (self.expand_open, self.expand_closed, self.expand_hidden) = (false, false, false),
                    _ => return Err(Error::illegal_argument(format!("No valid expand wildcard value [{state}]"))),
                }
            }
        }
        Ok(self)
    }
}
