//! Who gets in, and what they may do.

mod exposure;
mod logins;
mod privileges;
pub mod tls;
mod tokens;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Client, NO_WATERMARKS, Process, shoal};

const PASSWORD: &str = "the admin's password";
const API: &str = "/_plugins/_security/api";

fn lone(dir: &Path, settings: &[&str]) -> Command {
    let mut command = shoal();
    command.args(["-E", NO_WATERMARKS, "-E", "http.port=0", "--data"]).arg(dir.join("data"));
    command.args(settings.iter().flat_map(|setting| ["-E", setting]));
    command
}

/// A lone server with authentication on.
struct Guarded {
    process: Process,
    anonymous: Client,
    admin: Client,
    dir: TempDir,
}

impl Guarded {
    fn start(settings: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let repositories = format!("path.repo={}", dir.path().display());
        let mut command = lone(dir.path(), &[settings, &[&repositories]].concat());
        let process = Process::spawn("shoal", command.env("SHOAL_ADMIN_PASSWORD", PASSWORD));
        let anonymous = Client::new(process.url());
        Self { admin: anonymous.login("admin", PASSWORD), anonymous, process, dir }
    }

    /// Makes a user with a role of the same name.
    fn user(&self, name: &str, role: Value) -> Client {
        self.admin.send(&format!("PUT {API}/roles/{name}"), role).has_status(201);
        let user = json!({"password": password_of(name), "opendistro_security_roles": [name]});
        self.admin.send(&format!("PUT {API}/internalusers/{name}"), user).has_status(201);
        self.anonymous.login(name, &password_of(name))
    }
}

fn password_of(user: &str) -> String {
    format!("{user}: pässword")
}

fn on(pattern: &str, actions: &[&str]) -> Value {
    json!({"index_patterns": [pattern], "allowed_actions": actions})
}
