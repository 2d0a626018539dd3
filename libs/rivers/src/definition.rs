//! The body of `PUT /_river/{name}`.

use serde_json::Value;
use shoal_model::{Error, Result, validate_index_name};

use crate::Endpoint;
use crate::leader::Leader;
use crate::options::Options;
use crate::postgres::Postgres;
use crate::rabbitmq::Rabbit;

const SECRETS: [&str; 2] = ["password", "api_key"];

pub struct Definition {
    pub index: String,
    pub source: Source,
}

pub enum Source {
    Postgres(Postgres),
    Rabbit(Rabbit),
    Shoal(Leader),
}

impl Definition {
    pub fn parse(body: &Value) -> Result<Self> {
        let mut options = Options::of("river", body)?;
        let index = options.required("index")?;
        validate_index_name(&index)?;
        let sources = ["postgresql", "rabbitmq", "shoal"].map(|kind| options.value(kind));
        options.finish()?;
        let source = match sources {
            [Some(given), None, None] => Source::Postgres(Postgres::parse(given)?),
            [None, Some(given), None] => Source::Rabbit(Rabbit::parse(given)?),
            [None, None, Some(given)] => Source::Shoal(Leader::parse(given)?),
            _ => return Err(Error::illegal_argument("a river needs one of [postgresql], [rabbitmq] and [shoal]")),
        };
        Ok(Self { index, source })
    }

    /// A body as anybody may see it.
    pub fn without_secrets(body: &Value) -> Value {
        let mut body = body.clone();
        let sources = body.as_object_mut().into_iter().flat_map(|body| body.values_mut());
        for source in sources.filter_map(Value::as_object_mut) {
            source.retain(|key, _| !SECRETS.contains(&key.as_str()));
        }
        body
    }

    /// Whether one's position means the same to the other. The host may differ, as it does after a failover.
    pub fn continues(&self, other: &Self) -> bool {
        self.index == other.index && self.source.subject() == other.source.subject()
    }
}

impl Source {
    pub fn endpoint(&self) -> &Endpoint {
        match self {
            Self::Postgres(source) => &source.endpoint,
            Self::Rabbit(source) => &source.endpoint,
            Self::Shoal(source) => &source.endpoint,
        }
    }

    /// What is read, wherever it is.
    pub fn subject(&self) -> String {
        match self {
            Self::Postgres(source) => source.subject(),
            Self::Rabbit(source) => source.subject(),
            Self::Shoal(source) => source.subject(),
        }
    }

    /// Whether the index holds what the source does, and nothing else.
    pub fn is_mirrored(&self) -> bool {
        !matches!(self, Self::Rabbit(_))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_definition_is_explained_without_its_values() {
        let table = |more: Value| {
            let mut source = json!({"host": "db", "database": "d", "table": "t", "username": "u"});
            source.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            json!({"index": "i", "postgresql": source})
        };
        assert!(Definition::parse(&table(json!({}))).is_ok());
        for (body, words) in [
            (json!({"index": "i"}), "needs one of"),
            (json!({"index": "i", "shoal": {}, "rabbitmq": {}}), "needs one of"),
            (json!({"index": "i", "mysql": {}}), "no option [mysql]"),
            (json!({"index": "i", "postgresql": "postgres://u:271828@db"}), "must be an object"),
            (table(json!({"host": "postgres://u:271828@db"})), "[postgresql.host]"),
            (table(json!({"password": 271_828})), "[postgresql.password]"),
            (table(json!({"pasword": "271828"})), "no option [pasword]"),
            (table(json!({"port": 271_828})), "from 1 to 65535"),
            (table(json!({"poll_interval": "271828"})), "[postgresql.poll_interval]"),
            (table(json!({"certificate_authorities": "271828"})), "in PEM"),
            (table(json!({"table": null})), "[postgresql.table] must be given"),
            (json!({"index": "i", "rabbitmq": {"host": "q", "queue": "q".repeat(256)}}), "255 bytes"),
        ] {
            let reason = Definition::parse(&body).err().unwrap().to_string();
            assert!(reason.contains(words) && !reason.contains("271828"), "{body}: {reason}");
        }
    }
}
