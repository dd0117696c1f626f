//! Certificates, the server's and the client's.

use std::fs;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use retry_queue::Queue;
use test_postgres::Server;

use crate::postgres::access::refusal;
use crate::support::{Place, assert_has};

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(rcgen::DnType::CommonName, "an authority");
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
async fn tls_follows_sslmode() {
    let Some(server) = Server::start() else { return };
    let place = Place::at(server.url());
    // The certificate is for `db.test`; `hostaddr` leads any name to loopback.
    let url = |host: &str, mode: &str| {
        format!(
            "postgres://postgres@{host}:{}/postgres?hostaddr=127.0.0.1&sslmode={mode}",
            server.port()
        )
    };
    Queue::open(url("db.test", "prefer")).await.unwrap();
    assert_has(refusal(&url("db.test", "require")).await, "server does not support TLS");

    let (ours, key) = (authority(), KeyPair::generate().unwrap());
    let certificate =
        CertificateParams::new(["db.test".to_owned()]).unwrap().signed_by(&key, &ours);
    fs::write(place.file("ours.pem"), ours.pem()).unwrap();
    fs::write(place.file("theirs.pem"), authority().pem()).unwrap();
    switch_on_tls(&server, &certificate.unwrap().pem(), &key.serialize_pem(), "trust");

    let rooted = |mode: &str, root: &str| format!("{mode}&sslrootcert={}", place.file(root));
    for (host, mode) in [
        ("other.test", "prefer".to_owned()),
        ("other.test", "require".to_owned()),
        ("other.test", rooted("verify-ca", "ours.pem")),
        ("db.test", rooted("verify-full", "ours.pem")),
    ] {
        Queue::open(url(host, &mode)).await.unwrap().stats().await.unwrap();
    }
    for (host, mode, problem) in [
        ("db.test", "disable".to_owned(), "no encryption"),
        ("other.test", rooted("verify-full", "ours.pem"), "not valid for name"),
        ("db.test", rooted("verify-full", "theirs.pem"), "invalid peer certificate"),
        ("db.test", rooted("verify-ca", "theirs.pem"), "invalid peer certificate"),
        ("db.test", rooted("require", "theirs.pem"), "invalid peer certificate"),
        ("db.test", "verify-full".to_owned(), "certificate"),
    ] {
        assert_has(refusal(&url(host, &mode)).await, problem);
    }
}

#[tokio::test]
async fn tls_can_be_negotiated_directly() {
    let Some(server) = Server::start_newest() else { return };
    let own = authority();
    switch_on_tls(&server, &own.pem(), &own.key().serialize_pem(), "trust");
    Queue::open(format!("{}?sslmode=require&sslnegotiation=direct", server.url())).await.unwrap();
}

fn switch_on_tls(server: &Server, certificate: &str, key: &str, access: &str) {
    server.write_file("server.crt", certificate);
    server.write_file("server.key", key);
    server.psql("ALTER SYSTEM SET ssl = on");
    server.write_file("pg_hba.conf", &format!("hostssl all all 127.0.0.1/32 {access}\n"));
    server.stop();
    server.restart();
}

#[tokio::test]
async fn a_client_certificate_logs_in() {
    let Some(server) = Server::start() else { return };
    let (place, ours, key) = (Place::at(server.url()), authority(), KeyPair::generate().unwrap());
    let mut subject = CertificateParams::new(["db.test".to_owned()]).unwrap();
    subject.distinguished_name.push(rcgen::DnType::CommonName, "postgres");
    let certificate = subject.signed_by(&key, &ours).unwrap().pem();
    server.write_file("root.crt", &ours.pem());
    server.psql("ALTER SYSTEM SET ssl_ca_file = 'root.crt'");
    switch_on_tls(&server, &certificate, &key.serialize_pem(), "cert");

    fs::write(place.file("crt"), certificate).unwrap();
    fs::write(place.file("key"), key.serialize_pem()).unwrap();
    let url =
        |key| format!("{}?sslcert={}&sslkey={}", server.url(), place.file("crt"), place.file(key));
    Queue::open(url("key")).await.unwrap().stats().await.unwrap();
    assert_has(refusal(&server.url()).await, "requires a valid client certificate");
    assert_has(refusal(&url("missing")).await, "`sslkey`: cannot read");
}

#[tokio::test]
async fn an_authority_s_own_certificate_serves_where_it_is_not_checked() {
    let Some(server) = Server::start() else { return };
    let (place, own) = (Place::at(server.url()), authority());
    fs::write(place.file("crt"), own.pem()).unwrap();
    switch_on_tls(&server, &own.pem(), &own.key().serialize_pem(), "trust");

    Queue::open(format!("{}?sslmode=require", server.url())).await.unwrap();
    let checked = format!("{}?sslmode=verify-ca&sslrootcert={}", server.url(), place.file("crt"));
    assert_has(refusal(&checked).await, "CA:FALSE");
}

#[tokio::test]
async fn a_certificate_of_version_1_serves_where_it_is_not_checked() {
    let Some(server) = Server::start() else { return };
    let place = Place::at(server.url());
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split(' ')).current_dir(place.directory.path()).output().ok()
    };
    // Signing a request without extensions gives version 1, but OpenSSL 3.2 and later must be told to.
    let request = openssl("req -new -nodes -subj /CN=db.test -keyout key -out request");
    let Some(_) = request.or_else(|| test_postgres::skip("OpenSSL")) else { return };
    openssl("x509 -req -in request -signkey key -out crt");
    openssl("req -x509v1 -config /dev/null -in request -key key -out crt");
    let read = |name| fs::read_to_string(place.file(name)).unwrap();
    switch_on_tls(&server, &read("crt"), &read("key"), "trust");

    for mode in ["prefer", "require"] {
        Queue::open(format!("{}?sslmode={mode}", server.url())).await.unwrap();
    }
    let checked = format!("{}?sslmode=verify-ca&sslrootcert={}", server.url(), place.file("crt"));
    assert_has(refusal(&checked).await, "X.509 version 1");
}
