use std::net::TcpStream;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::{
    limits::assert_gets_closed,
    support::{Process, Sandbox, Table},
};

/// Writes `AUTHORITY.pem`, and a `.pem` and a `.key` that it signed for each holder.
fn certify(sandbox: &Sandbox, authority: &str, holders: &[&str]) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, authority);
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    sandbox.write(&format!("{authority}.pem"), &issuer.pem());
    for holder in holders {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
        sandbox.write(&format!("{holder}.pem"), &certificate.pem());
        sandbox.write(&format!("{holder}.key"), &key.serialize_pem());
    }
}

fn serve(table: &Table, flags: &str) -> (Process, String) {
    certify(&table.sandbox, "ca", &["server", "client"]);
    certify(&table.sandbox, "other-ca", &["stranger"]);
    let mut replica = table.launch("r1", &format!("--tls-cert server.pem --tls-key server.key {flags}"));
    let address = replica.await_log("listening on");
    (replica, address)
}

/// Every command works with the `right` flags, and an inc with any `wrong` ones fails and changes nothing.
fn assert_only_served_with(table: &Table, address: &str, right: &str, wrong: [&str; 2]) {
    let ask = |arguments: String| table.sandbox.kafkatable(&format!("{arguments} --replicas {address}"));
    ask(format!("inc apples 5 {right}")).exits(0);
    for flags in wrong {
        let output = ask(format!("inc apples 1 --timeout 500ms {flags}"));
        assert!(matches!(output.code, Some(2 | 3)), "{output}");
    }
    assert_eq!(ask(format!("get apples {right}")).exits(0).stdout, "5\n");
    ask(format!("debug {right}")).exits(0).says("\"apples\" 5");
    table.kafkatable(&format!("loadgen {address} -n 200 -o load {right}")).exits(0);
    assert_eq!(table.sandbox.summary("load")["verdict"], "pass");
    table.kafkatable(&format!("checker -o audit --replicas {address} {right}")).exits(0);
}

#[test]
fn tls_serves_only_clients_that_use_it_and_trust_the_replica() {
    let table = Table::new().with_every(100);
    let (_replica, address) = serve(&table, "");
    assert_only_served_with(&table, &address, "--tls-ca ca.pem", ["", "--tls-ca other-ca.pem"]);
}

#[test]
fn mutual_tls_serves_only_clients_with_a_certificate_from_the_authority() {
    let table = Table::new().with_every(100);
    let (_replica, address) = serve(&table, "--tls-client-ca ca.pem");
    let showing = |holder| format!("--tls-ca ca.pem --tls-cert {holder}.pem --tls-key {holder}.key");
    assert_only_served_with(&table, &address, &showing("client"), ["--tls-ca ca.pem", &showing("stranger")]);
}

#[test]
#[ignore = "waits 10 s for the time limit"]
fn a_tls_handshake_has_a_time_limit() {
    let table = Table::new();
    let (replica, address) = serve(&table, "");
    assert_gets_closed(TcpStream::connect(address).unwrap());
    replica.output().says("limit=handshake_time");
}
