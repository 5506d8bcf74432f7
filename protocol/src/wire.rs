//! The protobuf messages, generated from `proto/kafkatable.proto`.

include!(concat!(env!("OUT_DIR"), "/kafka_table.rs"));

/// The encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The answer to `debug`. The snapshot stays encoded, which is the same on the wire, so that a large table is never
/// turned into a map on its way.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct KafkaTableDebugResponse {
    /// One encoded [`Snapshot`].
    #[prost(bytes = "bytes", tag = "1")]
    pub snapshot: bytes::Bytes,
}
