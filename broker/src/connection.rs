//! Reads one client's requests and answers them in order.

use std::io;

use anyhow::{Context, bail};
use bytes::{Bytes, BytesMut};
use kafka_protocol::{
    ResponseError,
    messages::{
        ApiKey, ApiVersionsResponse, ProduceRequest, RequestHeader, ResponseHeader, api_versions_response::ApiVersion,
    },
    protocol::{Decodable, Encodable, decode_request_header_from_buffer},
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::{Node, admin, frame, metered::Metered, records};

/// The versions that are offered, all from before topics had ids.
const VERSIONS: &[(ApiKey, i16, i16)] = &[
    (ApiKey::ApiVersions, 0, 3),
    (ApiKey::Metadata, 1, 9),
    // No client sends less than 3, but librdkafka compresses only if 0 is offered.
    (ApiKey::Produce, 0, 9),
    (ApiKey::Fetch, 4, 11),
    (ApiKey::ListOffsets, 1, 5),
    (ApiKey::InitProducerId, 0, 4),
    (ApiKey::FindCoordinator, 0, 2),
    (ApiKey::CreateTopics, 2, 4),
    (ApiKey::DeleteTopics, 1, 3),
    (ApiKey::DeleteRecords, 0, 1),
    (ApiKey::DescribeConfigs, 1, 2),
    (ApiKey::AlterConfigs, 0, 1),
    // Offered only so that a client which needs them tries, and can be told why it fails.
    (ApiKey::JoinGroup, 0, 5),
    (ApiKey::OffsetFetch, 1, 5),
    (ApiKey::OffsetCommit, 2, 7),
];

impl Node {
    /// Answers one client until it leaves. An error is the reason to hang up on it.
    pub async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> anyhow::Result<()> {
        let mut buffer = BytesMut::new();
        let mut fetched = records::Fetched::default();
        loop {
            let request = match frame::read(&mut stream, &mut buffer).await {
                Ok(Some(request)) => request,
                Err(error) if error.kind() == io::ErrorKind::InvalidData => return Err(error.into()),
                Ok(None) | Err(_) => return Ok(()),
            };
            if let Some(response) = answer(self, request, &mut fetched).await?
                && stream.write_all(&response).await.is_err()
            {
                return Ok(());
            }
        }
    }
}

async fn answer(node: &Node, request: Bytes, fetched: &mut records::Fetched) -> anyhow::Result<Option<Bytes>> {
    anyhow::ensure!(request.len() >= 8, "a request is too short");
    let mut body = Metered::new(request);
    let header = body.decode(decode_request_header_from_buffer)?;
    let key = ApiKey::try_from(header.request_api_key).ok().context("a request of an unknown kind")?;
    let offered =
        VERSIONS.iter().any(|&(known, min, max)| known == key && (min..=max).contains(&header.request_api_version));
    let mut call = Call { key, header, body };
    let response = match key {
        ApiKey::ApiVersions if offered => call.respond(&versions()),
        ApiKey::ApiVersions => {
            call.header.request_api_version = 0;
            call.respond(&versions().with_error_code(ResponseError::UnsupportedVersion.code()))
        }
        _ if !offered => {
            bail!("the embedded broker does not serve {key:?} in version {}", call.header.request_api_version)
        }
        ApiKey::Produce => {
            let request: ProduceRequest = call.request()?;
            let response = records::produce(node, &request);
            return (request.acks != 0).then(|| call.respond(&response)).transpose();
        }
        ApiKey::Fetch => {
            let response = records::fetch(node, &call.request()?, fetched).await?;
            call.respond(&response)
        }
        ApiKey::ListOffsets => call.handle(node, records::list_offsets),
        ApiKey::DeleteRecords => call.handle(node, records::delete_records),
        ApiKey::Metadata => call.handle(node, admin::metadata),
        ApiKey::InitProducerId => call.handle(node, admin::init_producer),
        ApiKey::FindCoordinator => call.handle(node, admin::find_coordinator),
        ApiKey::CreateTopics => call.handle(node, admin::create_topics),
        ApiKey::DeleteTopics => call.handle(node, admin::delete_topics),
        ApiKey::DescribeConfigs => call.handle(node, admin::describe_configs),
        ApiKey::AlterConfigs => call.handle(node, admin::alter_configs),
        _ => bail!(frame::NO_GROUPS),
    };
    response.map(Some)
}

struct Call {
    key: ApiKey,
    header: RequestHeader,
    body: Metered,
}

impl Call {
    fn request<Q: Decodable>(&mut self) -> anyhow::Result<Q> {
        self.body.decode(|body| Q::decode(body, self.header.request_api_version))
    }

    fn respond(&self, response: &impl Encodable) -> anyhow::Result<Bytes> {
        let version = self.header.request_api_version;
        frame::build(|out| {
            let header = ResponseHeader::default().with_correlation_id(self.header.correlation_id);
            header.encode(out, self.key.response_header_version(version))?;
            response.encode(out, version)
        })
    }

    fn handle<Q: Decodable, R: Encodable>(&mut self, node: &Node, handler: fn(&Node, Q) -> R) -> anyhow::Result<Bytes> {
        let response = handler(node, self.request()?);
        self.respond(&response)
    }
}

fn versions() -> ApiVersionsResponse {
    let offer = |&(key, min, max): &(ApiKey, i16, i16)| {
        ApiVersion::default().with_api_key(key as i16).with_min_version(min).with_max_version(max)
    };
    ApiVersionsResponse::default().with_api_keys(VERSIONS.iter().map(offer).collect())
}
