//! Verifying the signatures of tokens with ring, which the binary has for TLS anyway.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{self, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::hmac;
use ring::signature::{self as ring_signature, RsaPublicKeyComponents, UnparsedPublicKey};

static PROVIDER: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: |algorithm, key| Ok(Box::new(Checker(*algorithm, key.clone()))),
    key_utils: KeyUtils::new_unimplemented(),
};

pub(crate) fn install() {
    // It fails only if this has been done.
    let _ = PROVIDER.install_default();
}

/// The caller has made sure that the algorithm is of the key's family.
struct Checker(Algorithm, DecodingKey);

impl JwtVerifier for Checker {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl Verifier<Vec<u8>> for Checker {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), signature::Error> {
        use Algorithm as A;
        use DecodingKeyKind::{RsaModulusExponent, SecretOrDer};
        let keyed = |hash, secret| hmac::verify(&hmac::Key::new(hash, secret), message, signature).is_ok();
        let curved = |curve, point: &Vec<u8>| UnparsedPublicKey::new(curve, point).verify(message, signature).is_ok();
        let rsa =
            |padding, n, e| RsaPublicKeyComponents::<&Vec<u8>> { n, e }.verify(padding, message, signature).is_ok();
        let is_genuine = match (self.0, self.1.kind()) {
            (A::HS256, SecretOrDer(secret)) => keyed(hmac::HMAC_SHA256, secret),
            (A::HS384, SecretOrDer(secret)) => keyed(hmac::HMAC_SHA384, secret),
            (A::HS512, SecretOrDer(secret)) => keyed(hmac::HMAC_SHA512, secret),
            (A::ES256, SecretOrDer(point)) => curved(&ring_signature::ECDSA_P256_SHA256_FIXED, point),
            (A::ES384, SecretOrDer(point)) => curved(&ring_signature::ECDSA_P384_SHA384_FIXED, point),
            (A::EdDSA, SecretOrDer(point)) => {
                UnparsedPublicKey::new(&ring_signature::ED25519, point).verify(message, signature).is_ok()
            }
            (A::RS256, RsaModulusExponent { n, e }) => rsa(&ring_signature::RSA_PKCS1_2048_8192_SHA256, n, e),
            (A::RS384, RsaModulusExponent { n, e }) => rsa(&ring_signature::RSA_PKCS1_2048_8192_SHA384, n, e),
            (A::RS512, RsaModulusExponent { n, e }) => rsa(&ring_signature::RSA_PKCS1_2048_8192_SHA512, n, e),
            (A::PS256, RsaModulusExponent { n, e }) => rsa(&ring_signature::RSA_PSS_2048_8192_SHA256, n, e),
            (A::PS384, RsaModulusExponent { n, e }) => rsa(&ring_signature::RSA_PSS_2048_8192_SHA384, n, e),
            (A::PS512, RsaModulusExponent { n, e }) => rsa(&ring_signature::RSA_PSS_2048_8192_SHA512, n, e),
            _ => false,
        };
        if is_genuine { Ok(()) } else { Err(signature::Error::new()) }
    }
}
