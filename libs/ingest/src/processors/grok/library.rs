//! The patterns that every grok may name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// Where the `grok` crate gives a capture another name than OpenSearch does: the pattern, that name, and OpenSearch's.
const RENAMED: [(&str, &str, &str); 3] = [
    ("HTTPD20_ERRORLOG", "message", "errormsg"),
    ("HTTPD24_ERRORLOG", "clientip", "client"),
    ("HTTPD24_ERRORLOG", "proxy_message", "proxy_errormessage"),
];

pub fn grok_patterns() -> &'static BTreeMap<&'static str, String> {
    static ALL: LazyLock<BTreeMap<&str, String>> = LazyLock::new(|| {
        let mut all: BTreeMap<_, _> = grok::patterns().iter().map(|&(name, text)| (name, text.to_owned())).collect();
        for (name, old, new) in RENAMED {
            all.entry(name).and_modify(|text| *text = text.replace(&format!(":{old}}}"), &format!(":{new}}}")));
        }
        all.insert("ISO8601_HOUR", "(?:[01][0-9]|2[0-3])".to_owned());
        all
    });
    &ALL
}
