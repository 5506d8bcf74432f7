//! Bad input gets one line that names the cause, and exit 2.

use std::net::TcpListener;

use crate::support::{Port, Sandbox, Table};

#[test]
fn an_address_without_a_broker_is_refused() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    let address = port.address;
    let commands = [
        format!("replica {address} r1 0 10 p."),
        format!("run --kafka {address}"),
        format!("checker --kafka {address}"),
        format!("export --kafka {address} -o backup"),
        format!("topics describe --kafka {address} --prefix p."),
    ];
    for mut process in commands.map(|command| sandbox.spawn(&command)) {
        process.finish().refuses(&format!("cannot reach Kafka at {address}"));
    }
}

#[test]
fn an_address_without_a_replica_is_refused() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    for command in ["loadgen", "get k --replicas", "inc k 1 --replicas", "debug --replicas"] {
        let output = sandbox.kafkatable(&format!("{command} {} --timeout 300ms", port.address));
        output.refuses(&port.address.to_string());
    }
}

#[test]
fn a_port_in_use_is_refused() {
    let (table, listener) = (Table::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    for command in [format!("replica {} r1 {port} 10 {}", table.kafka, table.prefix()), format!("broker --port {port}")]
    {
        table.sandbox.kafkatable(&command).refuses(&format!("{port}: Address already in use"));
    }
}

#[test]
fn a_value_that_cannot_be_meant_is_refused() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    let replica = format!("replica {} r1 0", port.address);
    for (command, cause) in [
        (format!("{replica} 0 p."), "must be from 1"),
        (format!("{replica} 10 'a b'"), "the prefix \"a b\""),
        (format!("{replica} 10 p. -X acks=1"), "acks must be all"),
        ("run --snapshot-every 0".to_owned(), "must be from 1"),
        ("run -d 10".to_owned(), "with its unit"),
        ("checker nowhere".to_owned(), "nowhere"),
    ] {
        sandbox.kafkatable(&command).refuses(cause);
    }
}

#[test]
fn a_history_without_a_needed_column_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.copy_sample("java-clean");
    sandbox.write("mine.csv", &sandbox.read("java-clean/history.csv").replacen("counter", "number", 1));
    sandbox.kafkatable("checker java-clean --history mine.csv").refuses("counter");
}
