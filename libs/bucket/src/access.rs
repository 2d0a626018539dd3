//! Endpoints and credentials.

use std::str::FromStr;

use shoal_model::{Error, Result};

/// Set to `true`, this variable lets a process use the identity of its pod or its machine.
pub(crate) const CLOUD_IDENTITY: &str = "SHOAL_CLOUD_IDENTITY";

/// How to reach a provider. The default has no credentials, and so opens only directories.
#[derive(Clone, Default)]
pub struct Access {
    variables: Vec<(String, String)>,
    options: Vec<(String, String)>,
    pub(crate) may_use_identity: bool,
}

impl Access {
    /// Takes the `AWS_*`, `GOOGLE_*` and `AZURE_*` variables of the process.
    pub fn from_environment() -> Self {
        let variables = std::env::vars_os();
        Self::from_variables(
            variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))),
        )
    }

    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let variables: Vec<_> = variables.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        let may_use_identity = variables.iter().any(|(name, value)| name == CLOUD_IDENTITY && value == "true");
        Self { variables, options: Vec::new(), may_use_identity }
    }

    /// Sets an option by its name in `object_store`, such as `endpoint`, `region` or `access_key_id`. It wins over a
    /// variable. One that the provider does not know is refused when a bucket is opened.
    #[must_use]
    pub fn with(mut self, option: &str, value: impl Into<String>) -> Self {
        self.options.push((option.to_owned(), value.into()));
        self
    }

    /// The settings for one provider, of which the later win.
    pub(crate) fn settings<K: FromStr + AsRef<str>>(&self, prefix: &str) -> Result<Vec<(K, &str)>> {
        let variables = self.variables.iter().filter(|(name, _)| name.starts_with(prefix));
        let mut settings: Vec<(K, &str)> =
            variables.filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value.as_str()))).collect();
        for (name, value) in &self.options {
            let key: K = name.parse().map_err(|_| Error::unsupported(format_args!("the bucket option [{name}]")))?;
            if key.as_ref() == "aws_endpoint" {
                settings.retain(|(key, _)| key.as_ref() != "aws_endpoint_url_s3");
            }
            if key.as_ref() == "aws_access_key_id" {
                // A token from the environment belongs to the key from there.
                let is_given = |token: &str| self.options.iter().any(|(_, value)| value == token);
                settings.retain(|(key, value)| key.as_ref() != "aws_session_token" || is_given(value));
            }
            settings.push((key, value));
        }
        settings.iter().try_for_each(|(key, value)| check(key.as_ref(), value))?;
        Ok(settings)
    }
}

/// Most values end up in a header or a host name. No message shows one, as it may be a secret.
fn check(name: &str, value: &str) -> Result<()> {
    let is_web_address = || {
        let url = reqwest::Url::parse(value);
        !value.contains(' ') && url.is_ok_and(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none())
    };
    let is_printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let expected = match name {
        "aws_endpoint" | "aws_endpoint_url_s3" | "google_base_url" | "azure_storage_endpoint" => {
            (!is_printable || !is_web_address()).then_some("an http:// or https:// URL")
        }
        "aws_region" | "aws_default_region" | "azure_storage_account_name" => {
            (!is_plain_name(value)).then_some("letters, digits, dots, dashes and underscores")
        }
        "google_service_account_key" | "google_service_account" | "google_application_credentials" => None,
        _ => (!is_printable).then_some("printable ASCII on one line"),
    };
    expected.map_or(Ok(()), |expected| Err(Error::illegal_argument(format!("[{name}] must be {expected}"))))
}

pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
