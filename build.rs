//! Generates the gRPC services. Their messages come from `kafkatable-protocol`.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["kafkatable.proto"], ["proto"])?;
    tonic_prost_build::configure()
        .extern_path(".kafkaTable", "::kafkatable_protocol::wire")
        .compile_fds(descriptors)?;
    Ok(())
}
