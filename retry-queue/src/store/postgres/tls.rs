//! TLS with libpq's three levels of trust, of which rustls has only the strictest.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::Decode;

use super::parameters::Parameters;
use crate::error::{Error, ErrorKind, Result};

/// What must be true of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verify {
    Nothing,
    Issuer,
    IssuerAndName,
}

/// Without a root certificate, the system's are trusted. If TLS `is_disabled`, no file is read.
pub(super) fn connector(
    verify: Verify,
    parameters: &Parameters,
    is_disabled: bool,
) -> Result<MakeRustlsConnect> {
    let root = parameters.get("sslrootcert");
    let mut roots = RootCertStore::empty();
    if verify != Verify::Nothing {
        roots.add_parsable_certificates(certificates(root)?);
        if roots.is_empty() {
            let place = root.unwrap_or("the system's store");
            return Err(invalid(format!("`sslrootcert`: {place} holds no certificate")));
        }
    }
    // Name the provider, so that it does not matter which providers the rest of the program
    // enables.
    let provider = crypto::aws_lc_rs::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| invalid(error.to_string()))?;
    let builder = if verify == Verify::IssuerAndName {
        builder.with_root_certificates(roots)
    } else {
        let roots = (verify == Verify::Issuer).then_some(roots);
        builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyName { roots, algorithms }))
    };
    let Some(path) = parameters.get("sslcert").filter(|_| !is_disabled) else {
        if parameters.get("sslkey").is_some() && !is_disabled {
            return Err(invalid("`sslkey` needs `sslcert`".to_owned()));
        }
        return Ok(finish(builder.with_no_client_auth()));
    };
    // One file may hold both the certificate and the key.
    let key_path = parameters.get("sslkey").unwrap_or(path);
    let key = PrivateKeyDer::from_pem_file(key_path)
        .map_err(|error| invalid(format!("`sslkey`: cannot read {key_path}: {error}")))?;
    let key = crypto::aws_lc_rs::sign::any_supported_type(&key)
        .map_err(|error| invalid(format!("`sslkey`: cannot use {key_path}: {error}")))?;
    // Not `with_client_auth_cert`, which would parse the certificate and refuse one of version 1.
    let identity =
        SingleCertAndKey::from(CertifiedKey::new(read_certificates("sslcert", path)?, key));
    Ok(finish(builder.with_client_cert_resolver(Arc::new(identity))))
}

fn finish(mut config: ClientConfig) -> MakeRustlsConnect {
    // A server requires this under `sslnegotiation=direct`, and accepts it otherwise.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    MakeRustlsConnect::new(config)
}

fn read_certificates(parameter: &str, path: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| invalid(format!("`{parameter}`: cannot read {path}: {error}")))
}

fn certificates(root: Option<&str>) -> Result<Vec<CertificateDer<'static>>> {
    match root {
        None | Some("system") => Ok(rustls_native_certs::load_native_certs().certs),
        Some(path) => read_certificates("sslrootcert", path),
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidLocation, message)
}

/// Accepts a certificate for any name: from one of `roots`, or without them from anyone.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl AnyName {
    /// Checks the handshake's signature if the certificate is of X.509 version 1, and otherwise
    /// returns `None`. The steps in PostgreSQL's manual make such certificates, and rustls cannot
    /// read them.
    fn verify_version_1(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, rustls::Error>> {
        let fields = x509_cert::Certificate::from_der(certificate).ok()?.tbs_certificate;
        (fields.version == x509_cert::Version::V1).then_some(())?;
        let key = fields.subject_public_key_info.subject_public_key;
        let schemes =
            self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let is_valid = schemes.flat_map(|(_, algorithms)| *algorithms).any(|algorithm| {
            algorithm.verify_signature(key.raw_bytes(), message, signature.signature()).is_ok()
        });
        let invalid = rustls::CertificateError::BadSignature.into();
        Some(is_valid.then(HandshakeSignatureValid::assertion).ok_or(invalid))
    }
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let (certificate, all) =
                (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                intermediates,
                now,
                all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_version_1(message, certificate, signature).unwrap_or_else(|| {
            crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_version_1(message, certificate, signature).unwrap_or_else(|| {
            crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
