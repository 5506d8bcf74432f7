//! A client that talks to one broker and to no other. librdkafka has no way to address a question to a given broker,
//! so this one is kept from connecting to the rest.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    io,
};

use kafkatable_log::Error;
use rdkafka::{
    ClientContext, bindings::rd_kafka_conf_set_connect_cb, client::Client, config::RDKafkaLogLevel, types::RDKafkaType,
};

use crate::{Settings, handle::Handle, settings, view::Broker};

pub(crate) type Pinned = Handle<Client<OnlyNode>>;

/// The broker's `HOST:PORT`, as librdkafka writes it.
pub(crate) struct OnlyNode(String);

impl ClientContext for OnlyNode {}

pub(crate) fn connect(settings: &Settings, broker: &Broker) -> Result<Pinned, Error> {
    let mut config = settings.for_admin();
    // Nobody reads this client's log, so none may pile up.
    config.set("bootstrap.servers", broker.address()).set_log_level(RDKafkaLogLevel::Emerg);
    let client = config.create_native_config().and_then(|native| {
        // SAFETY: `native` is a live configuration, and the callback has the signature that librdkafka expects.
        unsafe { rd_kafka_conf_set_connect_cb(native.ptr(), Some(connect_if_allowed)) };
        let only = OnlyNode(broker.address());
        Client::new(&config, native, RDKafkaType::RD_KAFKA_CONSUMER, only)
    });
    client.map(Handle::from).map_err(|error| Error::Settings(settings::describe(&error)))
}

/// Stands in for `connect(2)`. Returns 0 if the connection is made or under way, and otherwise an `errno`.
unsafe extern "C" fn connect_if_allowed(
    socket: c_int,
    address: *const libc::sockaddr,
    length: c_int,
    node: *const c_char,
    context: *mut c_void,
) -> c_int {
    // SAFETY: rdkafka sets the opaque pointer to the client's context, which it drops only after the client's threads
    // have ended. `node` is a C string that librdkafka keeps locked during this call.
    let (only, node) = unsafe { (&*context.cast::<OnlyNode>(), CStr::from_ptr(node)) };
    if node.to_bytes() != only.0.as_bytes() {
        return libc::ECONNREFUSED;
    }
    // SAFETY: these are the arguments that librdkafka would have passed itself.
    if unsafe { libc::connect(socket, address, length as libc::socklen_t) } == 0 {
        return 0;
    }
    io::Error::last_os_error().raw_os_error().filter(|&code| code != libc::EINPROGRESS).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::{net::TcpListener, time::Duration};

    use super::*;

    #[test]
    fn it_connects_to_its_broker_however_the_host_is_written() {
        for host in ["127.0.0.1", "localhost", "::ffff:127.0.0.1"] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            listener.set_nonblocking(true).unwrap();
            let broker = Broker { id: 1, host: host.to_owned(), port: listener.local_addr().unwrap().port().into() };
            let client = connect(&Settings::plain(&broker.address()), &broker).unwrap();
            let has_connected =
                |_| client.fetch_metadata(None, Duration::from_millis(50)).is_err() && listener.accept().is_ok();
            assert!((0..600).any(has_connected), "{host}");
        }
    }
}
