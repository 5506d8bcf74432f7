//! TLS for gRPC, on both sides, from PEM files.

use std::{io, path::Path, sync::Arc};

use tokio::net::TcpStream;
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    client::TlsStream,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

const PROTOCOL: &[u8] = b"h2";
const USUAL_VERSIONS: &str = "the provider has the usual versions";

/// A file that does not hold what TLS needs.
#[derive(Debug, thiserror::Error)]
#[error("TLS: {0}")]
pub struct Error(String);

/// Whom a client trusts and, for mutual TLS, who it is.
#[derive(Clone)]
pub struct Tls(TlsConnector);

impl Tls {
    /// Takes the authorities that replicas' certificates must come from, and optionally the client's own certificate
    /// and key.
    pub fn from_files(authorities: &Path, identity: Option<(&Path, &Path)>) -> Result<Self, Error> {
        let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let builder = builder
            .with_safe_default_protocol_versions()
            .expect(USUAL_VERSIONS)
            .with_root_certificates(roots(authorities)?);
        let mut config = match identity {
            Some((chain, key)) => {
                builder.with_client_auth_cert(certificates(chain)?, private_key(key)?).map_err(in_file(key))?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![PROTOCOL.to_vec()];
        Ok(Self(Arc::new(config).into()))
    }

    pub(crate) async fn connect(&self, host: &str, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        self.0.connect(ServerName::try_from(host.to_owned()).map_err(io::Error::other)?, stream).await
    }
}

/// The server's side. With `client_authorities`, a client must show a certificate from one of them.
pub fn acceptor(chain: &Path, key: &Path, client_authorities: Option<&Path>) -> Result<TlsAcceptor, Error> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = match client_authorities {
        Some(path) => WebPkiClientVerifier::builder_with_provider(roots(path)?.into(), Arc::clone(&provider))
            .build()
            .map_err(in_file(path))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().expect(USUAL_VERSIONS);
    let mut config = builder
        .with_client_cert_verifier(verifier)
        .with_single_cert(certificates(chain)?, private_key(key)?)
        .map_err(in_file(key))?;
    config.alpn_protocols = vec![PROTOCOL.to_vec()];
    Ok(Arc::new(config).into())
}

fn roots(path: &Path) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    certificates(path)?.into_iter().try_for_each(|certificate| roots.add(certificate)).map_err(in_file(path))?;
    Ok(roots)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(in_file(path))?;
    if found.is_empty() { Err(in_file(path)("it holds no PEM certificate")) } else { Ok(found) }
}

fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_file(path).map_err(in_file(path))
}

fn in_file<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error(format!("{}: {error}", path.display()))
}
