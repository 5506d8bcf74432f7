//! Generates the protobuf messages. `protox` stands in for `protoc`, so that none has to be installed.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["kafkatable.proto"], ["proto"])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    prost_build::Config::new()
        .bytes([".kafkaTable.SnapshotPart.data"])
        .extern_path(".kafkaTable.KafkaTableDebugResponse", "crate::wire::KafkaTableDebugResponse")
        .compile_fds(descriptors)?;
    Ok(())
}
