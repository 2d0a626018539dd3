//! As much of `tonic-prost-build` as etcd-client's build script and ours call, on a compiler that is written in Rust.
//! The real crate runs `protoc`, which `cargo install` would then need.

use std::io;
use std::path::Path;

use prost_build::{Config, ServiceGenerator};
use tonic_build::{CodeGenBuilder, manual};

pub struct Builder(Config);

pub fn configure() -> Builder {
    Builder(Config::new())
}

impl Builder {
    pub fn build_server(self, enable: bool) -> Self {
        assert!(!enable, "only clients are generated");
        self
    }

    /// Gives the `bytes` fields under `path` the type `Bytes`.
    pub fn bytes(mut self, path: &str) -> Self {
        self.0.bytes([path]);
        self
    }

    pub fn compile_protos<P: AsRef<Path>>(mut self, protos: &[P], includes: &[P]) -> io::Result<()> {
        let files = protox::compile(protos, includes).map_err(io::Error::other)?;
        self.0.disable_comments(["."]).service_generator(Box::new(Clients)).compile_fds(files)
    }
}

struct Clients;

impl ServiceGenerator for Clients {
    fn generate(&mut self, service: prost_build::Service, out: &mut String) {
        let methods = service.methods.iter().map(method).collect();
        let client = CodeGenBuilder::new().build_transport(false).generate_client(&Service(service, methods), "super");
        out.push_str(&client.to_string());
    }
}

fn method(method: &prost_build::Method) -> manual::Method {
    let builder = manual::Method::builder()
        .name(&method.name)
        .route_name(&method.proto_name)
        .input_type(format!("super::{}", method.input_type))
        .output_type(format!("super::{}", method.output_type))
        .codec_path("tonic_prost::ProstCodec");
    let builder = if method.client_streaming { builder.client_streaming() } else { builder };
    if method.server_streaming { builder.server_streaming() } else { builder }.build()
}

/// `manual::Service` has one name for the Rust type and the route, but etcd's `KV` is `Kv` in Rust.
struct Service(prost_build::Service, Vec<manual::Method>);

impl tonic_build::Service for Service {
    type Comment = String;
    type Method = manual::Method;

    fn name(&self) -> &str {
        &self.0.name
    }

    fn package(&self) -> &str {
        &self.0.package
    }

    fn identifier(&self) -> &str {
        &self.0.proto_name
    }

    fn methods(&self) -> &[manual::Method] {
        &self.1
    }

    fn comment(&self) -> &[String] {
        &[]
    }
}
