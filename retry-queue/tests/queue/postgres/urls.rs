//! A URL and the `PG…` variables lead where they lead psql.

use retry_queue::Queue;
use test_postgres::Server;

use crate::postgres::access::refusal;
use crate::process::WorkJob;
use crate::retryctl::commands::{Run, program, run};
use crate::support::{Place, assert_has};

fn stats(url: &str, variables: &[(&str, &str)]) -> Run {
    run(program().args(["stats", "--db", url]).envs(variables.iter().copied()))
}

async fn push_to(url: &str) {
    Queue::open(url).await.unwrap().push(WorkJob::new("a".into(), 0)).await.unwrap();
}

#[tokio::test]
async fn the_parameters_of_libpq_and_sqlx_work() {
    let Some(place) = Place::postgres() else { return };
    for parameters in [
        "target_session_attrs=primary",
        "keepalives_count=3&keepalives_idle=5&keepalives_interval=1",
        "gssencmode=disable&client_encoding=UTF8&sslcompression=0",
        "ssl-mode=disable&statement-cache-capacity=0",
        "application_name=it's+a%20%5Cname&ssl_min_protocol_version=TLSv1.2",
    ] {
        Queue::open(format!("{}?{parameters}", place.location)).await.unwrap();
    }
    assert_has(refusal(&format!("{}?gssencmode=require", place.location)).await, "gssencmode");
}

#[tokio::test]
async fn a_parameter_replaces_the_host_and_the_port() {
    let Some(server) = Server::start() else { return };
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, socket, port) =
        (other.local_addr().unwrap(), server.socket_directory(), server.port());
    for parameters in [
        format!("port={port}"),
        format!("host={socket}&port={port}"),
        format!("host={socket}&port={port}&sslmode=require"),
    ] {
        let url =
            format!("postgres://postgres:pw@{address}/postgres?connect_timeout=2&{parameters}");
        Queue::open(url).await.unwrap();
    }
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}

#[tokio::test]
async fn variables_fill_in_what_the_url_leaves_out() {
    let Some(server) = Server::start() else { return };
    let (shop, other) = (server.create_database("shop"), server.create_database("other"));
    push_to(&shop).await;
    Queue::open(&other).await.unwrap();
    let port = server.port().to_string();
    let all = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "postgres"),
        ("PGDATABASE", "shop"),
    ];
    assert_has(stats("postgres://", &all).text(), "work");
    assert_has(stats(&format!("postgres://127.0.0.1:{port}"), &all).text(), "work");
    assert_has(stats(&other, &all).text(), "No jobs.");

    let third = server.create_database("third");
    Place::at(third.clone()).sql("CREATE SCHEMA a").await;
    push_to(&format!("{third}?options=-csearch_path%3Da")).await;
    assert_has(stats(&third, &[("PGOPTIONS", "-c search_path=a")]).text(), "work");
    assert_has(stats(&format!("{third}?options[search_path]=a"), &[]).text(), "work");
}

#[tokio::test]
async fn a_queue_where_the_variables_used_not_to_count_is_an_error_that_names_both_places() {
    let Some(server) = Server::start() else { return };
    let _ = server.create_database("shop");
    server.psql("CREATE SCHEMA a");
    let url = format!("postgres://postgres@127.0.0.1:{}", server.port());
    push_to(&url).await;

    for (variable, place) in
        [(("PGDATABASE", "shop"), "/shop"), (("PGOPTIONS", "-csearch_path=a"), "search path a")]
    {
        stats(&url, &[variable]).fails(1, "/postgres, schema public");
        stats(&url, &[variable]).fails(1, place);
    }
    assert_has(stats(&url, &[("PGDATABASE", "postgres")]).text(), "work");
    assert_has(stats(&url, &[("PGOPTIONS", "-csearch_path=a,public")]).text(), "work");
}

#[tokio::test]
async fn a_variable_about_security_is_obeyed_or_refused() {
    let Some(place) = Place::postgres() else { return };
    place.open().await;
    for (variable, problem) in [
        (("PGSSLMODE", "require"), "does not support TLS"),
        (("PGREQUIRESSL", "1"), "does not support TLS"),
        (("PGSSLROOTCERT", "missing.pem"), "cannot read missing.pem"),
        (("PGCHANNELBINDING", "require"), "channel binding"),
        (("PGTARGETSESSIONATTRS", "read-only"), "not read only"),
        (("PGSERVICE", "shop"), "PGSERVICE"),
        (("PGSSLCRL", "revoked.pem"), "PGSSLCRL"),
        (("PGREQUIREAUTH", "scram-sha-256"), "PGREQUIREAUTH"),
        (("PGSSLMINPROTOCOLVERSION", "TLSv1.3"), "PGSSLMINPROTOCOLVERSION"),
    ] {
        stats(&place.location, &[variable]).fails(1, problem);
    }
    stats(&format!("{}?sslmode=disable", place.location), &[("PGSSLMODE", "require")]).text();
}
