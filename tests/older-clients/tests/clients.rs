#[path = "../../clients/tests/clients/mysql.rs"]
mod mysql;
#[path = "../../clients/tests/clients/reqwest.rs"]
mod reqwest;
#[path = "../../clients/tests/clients/servers.rs"]
#[allow(dead_code, reason = "the other clients use the rest")]
mod servers;
#[path = "../../clients/tests/clients/sqlx.rs"]
mod sqlx;
#[path = "../../clients/tests/clients/support.rs"]
mod support;
