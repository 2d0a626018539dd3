//! Another Shoal cluster, by its change feed.

use std::collections::BTreeMap;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Url};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shoal_model::{Error, IndexId, Result, validate_index_name};

use crate::Endpoint;
use crate::endpoint::CONNECT_TIMEOUT;
use crate::options::Options;

const PAGE_CHANGES: usize = 1000;
/// An idle feed answers this often, which is how the lag is known.
const WAIT: &str = "1s";
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// Room for the largest document that a leader takes by default.
const MAX_ANSWER_BYTES: usize = 128 << 20;

pub struct Leader {
    pub(crate) endpoint: Endpoint,
    index: String,
    api_key: Option<HeaderValue>,
}

#[derive(Deserialize)]
pub struct Page {
    pub changes: Vec<Entry>,
    pub cursor: String,
    pub pending: u64,
    definitions: BTreeMap<String, Outline>,
    #[serde(rename = "_shards")]
    shards: Shards,
}

#[derive(Deserialize)]
struct Shards {
    failed: u64,
}

#[derive(Deserialize)]
pub struct Entry {
    pub op: Op,
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    /// Empty if the document had none.
    #[serde(rename = "_previous_routing", default, deserialize_with = "null_as_empty")]
    pub previous_routing: Option<String>,
    #[serde(rename = "_version")]
    pub version: u64,
    #[serde(rename = "_source")]
    pub source: Option<Box<RawValue>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Index,
    Delete,
}

fn null_as_empty<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Option::deserialize(from).map(|text| Some(text.unwrap_or_default()))
}

impl Page {
    /// Whether the leader had nothing more when it was asked.
    pub fn is_last(&self) -> bool {
        self.pending == 0 && self.shards.failed == 0
    }
}

/// The index that a page's changes come from.
#[derive(Deserialize, PartialEq)]
pub struct Outline {
    /// Each rebuild gives it another.
    pub uuid: IndexId,
    pub mappings: Value,
    pub settings: serde_json::Map<String, Value>,
}

pub struct Feed<'a> {
    leader: &'a Leader,
    client: Client,
}

impl Leader {
    pub(crate) fn parse(given: &Value) -> Result<Self> {
        let mut options = Options::of("shoal", given)?;
        let (endpoint, index) = (Endpoint::parse(&mut options, [9200; 2])?, options.required("index")?);
        // So it is one segment of a path, and no pattern.
        validate_index_name(&index)?;
        let header = |key| HeaderValue::try_from(format!("ApiKey {key}")).ok().filter(|_| endpoint.username.is_none());
        let api_key = options.text("api_key")?.map(header);
        let unfit = || options.fault("api_key", "a token, and given without [username]");
        let mut api_key = api_key.map(|header| header.ok_or_else(unfit)).transpose()?;
        api_key.iter_mut().for_each(|header| header.set_sensitive(true));
        options.finish().map(|()| Self { endpoint, index, api_key })
    }

    pub(crate) fn subject(&self) -> String {
        format!("the index [{}]", self.index)
    }

    /// It follows no redirect and uses no proxy, so it reaches only the host that was allowed.
    pub fn feed(&self) -> Result<Feed<'_>> {
        let builder = Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
        let builder = builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
        let client = builder.tls_backend_preconfigured(self.endpoint.tls()?).build();
        Ok(Feed { leader: self, client: client.map_err(|error| self.endpoint.failure_of(&error))? })
    }

    /// That the index is there, and that the login may read both its definition and its changes.
    pub async fn check(&self) -> Result<()> {
        self.feed()?.beginning().await.map(drop)
    }
}

impl Feed<'_> {
    /// A page without changes, whose cursor is before the first.
    pub async fn beginning(&self) -> Result<(Page, Outline)> {
        self.read("size=0", None).await
    }

    /// An error with the status 410 means that the leader has forgotten the cursor.
    pub async fn next(&self, cursor: &str) -> Result<(Page, Outline)> {
        self.read(&format!("size={PAGE_CHANGES}&timeout={WAIT}"), Some(cursor)).await
    }

    async fn read(&self, params: &str, since: Option<&str>) -> Result<(Page, Outline)> {
        let Leader { endpoint, index, .. } = self.leader;
        let unfit = |why| Error::illegal_argument(format!("[{index}] at [{endpoint}] {why}, so it cannot be followed"));
        let mut page = self.ask(params, json!({"since": since}).to_string()).await?;
        let outline = page.definitions.remove(index).ok_or_else(|| unfit("is an alias or a data stream"))?;
        let source = &outline.mappings["_source"];
        if source["enabled"] == false || source.get("includes").or(source.get("excludes")).is_some() {
            return Err(unfit("does not show its whole [_source]"));
        }
        Ok((page, outline))
    }

    async fn ask(&self, params: &str, body: String) -> Result<Page> {
        let Leader { endpoint, index, api_key } = self.leader;
        let scheme = if endpoint.uses_tls { "https" } else { "http" };
        let index = utf8_percent_encode(index, NON_ALPHANUMERIC);
        let url = format!("{scheme}://{endpoint}/{index}/_changes?include_definitions=true&{params}");
        let url = Url::parse(&url).map_err(|why| endpoint.failure(why))?;
        let mut request = self.client.post(url).header(CONTENT_TYPE, "application/json").body(body);
        if let Some(name) = &endpoint.username {
            request = request.basic_auth(name, endpoint.password.as_ref());
        }
        let request = api_key.iter().fold(request, |request, key| request.header(AUTHORIZATION, key));
        let broken = |error: reqwest::Error| endpoint.failure_of(&error.without_url());
        let (mut response, mut text) = (request.send().await.map_err(broken)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if text.len() + chunk.len() > MAX_ANSWER_BYTES {
                return Err(endpoint.failure(format_args!("its answer takes more than {MAX_ANSWER_BYTES} bytes")));
            }
            text.extend_from_slice(&chunk);
        }
        let status = response.status();
        if status.is_success() {
            return serde_json::from_slice(&text).map_err(|_| endpoint.failure("its answer is not that of a Shoal"));
        }
        // Only Shoal's own words are repeated: a proxy's page may quote the request, with its credentials.
        let said = serde_json::from_slice::<Refusal>(&text).map(|it| format!(": {}", it.error.reason));
        let error = endpoint.failure(format_args!("it answered [{status}]{}", said.unwrap_or_default()));
        Err(if status.as_u16() == 410 { error.with_status(410) } else { error })
    }
}

#[derive(Deserialize)]
struct Refusal {
    error: Reason,
}

#[derive(Deserialize)]
struct Reason {
    reason: String,
}
