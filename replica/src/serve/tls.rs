//! The server's side of TLS, from PEM files.

use std::{path::Path, sync::Arc};

use kafkatable::tls::{Error, PROTOCOL, certificates, in_file, private_key, roots};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, server::WebPkiClientVerifier},
};

/// With `client_authorities`, a client must show a certificate from one of them.
pub fn acceptor(chain: &Path, key: &Path, client_authorities: Option<&Path>) -> Result<TlsAcceptor, Error> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = match client_authorities {
        Some(path) => WebPkiClientVerifier::builder_with_provider(roots(path)?.into(), Arc::clone(&provider))
            .build()
            .map_err(in_file(path))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let builder = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider has the usual versions");
    let mut config = builder
        .with_client_cert_verifier(verifier)
        .with_single_cert(certificates(chain)?, private_key(key)?)
        .map_err(in_file(key))?;
    config.alpn_protocols = vec![PROTOCOL.to_vec()];
    Ok(Arc::new(config).into())
}
