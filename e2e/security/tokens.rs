//! Bearer tokens, from an OpenID Connect provider of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use super::{API, Guarded};
use crate::harness::eventually;

struct Key(&'static str, EcdsaKeyPair);

impl Key {
    fn new(id: &'static str) -> Self {
        let encoded = EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()).unwrap();
        Self(id, EcdsaKeyPair::from_pkcs8(&P256, encoded.as_ref(), &SystemRandom::new()).unwrap())
    }

    fn published(&self) -> Value {
        let (x, y) = self.1.public_key().as_ref()[1..].split_at(32);
        json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": self.0, "x": BASE64.encode(x), "y": BASE64.encode(y)}]})
    }

    fn sign(&self, claims: &Value) -> String {
        let sign = |message: &[u8]| self.1.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec();
        token(json!({"alg": "ES256", "kid": self.0}), claims, sign)
    }
}

fn token(header: Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let message = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    format!("Bearer {message}.{}", BASE64.encode(sign(message.as_bytes())))
}

fn keyed(secret: &[u8]) -> impl Fn(&[u8]) -> Vec<u8> {
    let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, secret);
    move |message| ring::hmac::sign(&key, message).as_ref().to_vec()
}

/// Returns the issuer.
fn provider(keys: Arc<Mutex<Value>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let issuer = format!("http://{}", listener.local_addr().unwrap());
    let discovery = json!({"jwks_uri": format!("{issuer}/keys")});
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let body = if head[0].contains("/keys") { keys.lock().unwrap().to_string() } else { discovery.to_string() };
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    issuer
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[test]
fn only_a_current_token_of_the_issuer_for_this_audience_gets_in() {
    let (key, next) = (Key::new("first"), Key::new("second"));
    let keys = Arc::new(Mutex::new(key.published()));
    let issuer = provider(keys.clone());
    let server = Guarded::start(&[
        &format!("security.jwt.issuer={issuer}"),
        "security.jwt.audience=shoal",
        "security.jwt.roles_key=realm.roles",
    ]);
    server.admin.send(&format!("PUT {API}/rolesmapping/all_access"), json!({"backend_roles": ["ops"]})).has_status(201);
    let good = json!({"iss": issuer, "aud": ["shoal"], "sub": "ann", "exp": now() + 600, "realm": {"roles": ["ops"]}});
    let but = |name: &str, value: Value| {
        let mut claims = good.clone();
        claims[name] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    };
    let status = |token: String| server.anonymous.authorized(token).call("GET /").status;
    assert_eq!(status(key.sign(&good)), 200);
    let stranger = json!({"iss": issuer, "aud": "shoal", "sub": "admin", "exp": now() + 600});
    assert_eq!(status(key.sign(&stranger)), 403);
    for claims in [
        but("exp", json!(now() - 600)),
        but("exp", Value::Null),
        but("nbf", json!(now() + 600)),
        but("aud", json!("another")),
        but("aud", Value::Null),
        but("iss", json!("https://another.example")),
        but("sub", Value::Null),
    ] {
        assert_eq!(status(key.sign(&claims)), 401, "{claims}");
    }
    assert_eq!(status(Key::new("first").sign(&good)), 401);
    assert_eq!(status(token(json!({"alg": "none"}), &good, |_| Vec::new())), 401);
    assert_eq!(status(token(json!({"alg": "HS256", "kid": "first"}), &good, keyed(key.1.public_key().as_ref()))), 401);

    *keys.lock().unwrap() = next.published();
    eventually("the new key is fetched", || (status(next.sign(&good)) == 200).then_some(()));
    assert_eq!(status(key.sign(&good)), 401);
}

#[test]
fn keys_can_be_in_a_file() {
    let (file, secret) = (tempfile::NamedTempFile::new().unwrap(), b"a secret that the issuer shares with Shoal");
    std::fs::write(&file, json!({"keys": [{"kty": "oct", "k": BASE64.encode(secret)}]}).to_string()).unwrap();
    let path = format!("security.jwt.keys_file={}", file.path().display());
    let server = Guarded::start(&["security.jwt.issuer=us", "security.jwt.audience=shoal", &path]);
    let claims = json!({"iss": "us", "aud": "shoal", "sub": "ann", "exp": now() + 600, "roles": "a, b"});
    let ask = |secret: &[u8]| {
        let client = server.anonymous.authorized(token(json!({"alg": "HS256"}), &claims, keyed(secret)));
        client.call("GET /_plugins/_security/authinfo")
    };
    ask(secret).ok(json!({"user_name": "ann", "backend_roles": ["a", "b"]}));
    ask(b"another").has_status(401);
}
