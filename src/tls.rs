//! The client's side of TLS, and the reading of PEM files, which a replica shares.

use std::{io, path::Path, sync::Arc};

use tokio::net::TcpStream;
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{
        ClientConfig, RootCertStore,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    },
};

/// The name of HTTP/2 in a handshake.
pub const PROTOCOL: &[u8] = b"h2";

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
            .expect("the provider has the usual versions")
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

/// The authorities in a PEM file.
pub fn roots(path: &Path) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    certificates(path)?.into_iter().try_for_each(|certificate| roots.add(certificate)).map_err(in_file(path))?;
    Ok(roots)
}

/// The certificates in a PEM file, which must hold at least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(in_file(path))?;
    if found.is_empty() { Err(in_file(path)("it holds no PEM certificate")) } else { Ok(found) }
}

/// The private key in a PEM file.
pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_file(path).map_err(in_file(path))
}

/// Makes an [`Error`] that names the file at fault.
pub fn in_file<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error(format!("{}: {error}", path.display()))
}
