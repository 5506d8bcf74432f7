//! The protobuf messages and gRPC services, generated from `proto/kafkatable.proto`.

// tonic names a stream's type after its method, and this protocol's methods are in lower case.
#![allow(non_camel_case_types)]

pub use kafkatable_protocol::wire::*;

include!(concat!(env!("OUT_DIR"), "/kafka_table.rs"));
