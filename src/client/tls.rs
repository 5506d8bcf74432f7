//! TLS for the client's connections.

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

use super::Error;

/// Whom the client trusts and, for mutual TLS, who it is.
#[derive(Clone)]
pub struct Tls(TlsConnector);

impl Tls {
    /// Reads PEM files: the authorities that replicas' certificates must come from, and optionally the client's own
    /// certificate and key.
    pub fn from_files(authorities: &Path, identity: Option<(&Path, &Path)>) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        for certificate in certificates(authorities)? {
            roots.add(certificate).map_err(in_file(authorities))?;
        }
        let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Tls(error.to_string()))?
            .with_root_certificates(roots);
        let mut config = match identity {
            Some((certificate, key)) => builder
                .with_client_auth_cert(
                    certificates(certificate)?,
                    PrivateKeyDer::from_pem_file(key).map_err(in_file(key))?,
                )
                .map_err(in_file(key))?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn connect(&self, host: &str, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        self.0.connect(ServerName::try_from(host.to_owned()).map_err(io::Error::other)?, stream).await
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(in_file(path))?;
    if found.is_empty() { Err(in_file(path)("it holds no PEM certificate")) } else { Ok(found) }
}

fn in_file<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::Tls(format!("{}: {error}", path.display()))
}
