//! A proxy for Kafka's protocol. A client goes wherever a broker's answers say the brokers are, so those addresses
//! are replaced with more proxies on the same link; otherwise it would walk around the cut.

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc};

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::{
    messages::{
        ApiKey, ApiVersionsResponse, DescribeClusterResponse, FindCoordinatorResponse, MetadataResponse, ResponseHeader,
    },
    protocol::{Decodable, Encodable, StrBytes},
};
use kafkatable_broker::frame;
use parking_lot::Mutex;
use tokio::{
    io::AsyncWriteExt,
    net::tcp::{OwnedReadHalf, OwnedWriteHalf},
};

use super::{Direction, Link};

/// The answers that are rewritten.
const REWRITTEN: [ApiKey; 4] =
    [ApiKey::ApiVersions, ApiKey::Metadata, ApiKey::FindCoordinator, ApiKey::DescribeCluster];
/// Later versions of these name a new leader's address in their answers.
const VERSION_LIMITS: [(ApiKey, i16); 2] = [(ApiKey::Produce, 9), (ApiKey::Fetch, 15)];

/// The kind and version of each request whose answer is to be rewritten, by its correlation id.
type Asked = Mutex<HashMap<i32, (ApiKey, i16)>>;

#[derive(Clone)]
pub struct KafkaProxy {
    link: Link,
    /// By the broker's own address.
    proxies: Arc<Mutex<HashMap<String, SocketAddr>>>,
}

impl KafkaProxy {
    /// Returns the addresses that stand for the list `bootstrap`. Needs a tokio runtime.
    pub fn start(link: &Link, bootstrap: &str) -> io::Result<String> {
        let proxy = Self { link: link.clone(), proxies: Arc::default() };
        let brokers = kafkatable_kafka::Settings::plain(bootstrap).brokers();
        let proxies = brokers.into_iter().map(|broker| Ok(proxy.address_for(broker)?.to_string()));
        Ok(proxies.collect::<io::Result<Vec<_>>>()?.join(","))
    }

    fn address_for(&self, broker: String) -> io::Result<SocketAddr> {
        let mut proxies = self.proxies.lock();
        if let Some(&address) = proxies.get(&broker) {
            return Ok(address);
        }
        let proxy = self.clone();
        let address = self.link.listen(broker.clone(), move |_, near, far| proxy.clone().relay(near, far))?;
        proxies.insert(broker, address);
        Ok(address)
    }

    async fn relay(self, near: super::Halves, far: super::Halves) -> io::Result<()> {
        let asked = Asked::default();
        tokio::select! {
            ended = self.carry(Direction::Request, near.0, far.1, |request| note(&asked, request)) => ended,
            ended = self.carry(Direction::Answer, far.0, near.1, |answer| self.rewrite(&asked, answer)) => ended,
        }
    }

    async fn carry(
        &self,
        direction: Direction,
        mut from: OwnedReadHalf,
        mut to: OwnedWriteHalf,
        change: impl Fn(Bytes) -> anyhow::Result<Bytes>,
    ) -> io::Result<()> {
        let mut buffer = BytesMut::new();
        while let Some(body) = frame::read(&mut from, &mut buffer).await? {
            let body = change(body).map_err(io::Error::other)?;
            self.link.pass(direction).await?;
            to.write_all_buf(&mut (body.len() as u32).to_be_bytes().as_slice().chain(body)).await?;
        }
        Ok(())
    }

    fn rewrite(&self, asked: &Asked, answer: Bytes) -> anyhow::Result<Bytes> {
        let Some((key, version)) = asked.lock().remove(&answer.clone().try_get_i32()?) else { return Ok(answer) };
        match key {
            // A refusal comes in another version, and lists nothing to limit.
            ApiKey::ApiVersions if answer.get(4..6) != Some(&[0, 0]) => Ok(answer),
            ApiKey::ApiVersions => edit(answer, key, version, |response: &mut ApiVersionsResponse| {
                let understood = REWRITTEN.map(|key| (key, key.valid_versions().max));
                for (key, limit) in VERSION_LIMITS.into_iter().chain(understood) {
                    let offers = response.api_keys.iter_mut().filter(|offer| offer.api_key == key as i16);
                    offers.for_each(|offer| offer.max_version = offer.max_version.min(limit));
                }
                Ok(())
            }),
            ApiKey::Metadata => edit(answer, key, version, |response: &mut MetadataResponse| {
                response.brokers.iter_mut().try_for_each(|broker| self.redirect(&mut broker.host, &mut broker.port))
            }),
            ApiKey::DescribeCluster => edit(answer, key, version, |response: &mut DescribeClusterResponse| {
                response.brokers.iter_mut().try_for_each(|broker| self.redirect(&mut broker.host, &mut broker.port))
            }),
            _ => edit(answer, key, version, |response: &mut FindCoordinatorResponse| {
                self.redirect(&mut response.host, &mut response.port)?;
                response.coordinators.iter_mut().try_for_each(|one| self.redirect(&mut one.host, &mut one.port))
            }),
        }
    }

    fn redirect(&self, host: &mut StrBytes, port: &mut i32) -> io::Result<()> {
        if *port > 0 {
            let broker = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
            let address = self.address_for(broker)?;
            (*host, *port) = (StrBytes::from_string(address.ip().to_string()), address.port().into());
        }
        Ok(())
    }
}

fn note(asked: &Asked, request: Bytes) -> anyhow::Result<Bytes> {
    let mut header = &request[..];
    let (key, version, id) = (header.try_get_i16()?, header.try_get_i16()?, header.try_get_i32()?);
    if let Some(key) = REWRITTEN.into_iter().find(|&rewritten| rewritten as i16 == key) {
        asked.lock().insert(id, (key, version));
    }
    Ok(request)
}

fn edit<R: Decodable + Encodable>(
    mut answer: Bytes,
    key: ApiKey,
    version: i16,
    change: impl FnOnce(&mut R) -> io::Result<()>,
) -> anyhow::Result<Bytes> {
    let header_version = key.response_header_version(version);
    let header = ResponseHeader::decode(&mut answer, header_version)?;
    let mut response = R::decode(&mut answer, version)?;
    change(&mut response)?;
    let mut out = BytesMut::new();
    header.encode(&mut out, header_version)?;
    response.encode(&mut out, version)?;
    Ok(out.freeze())
}
