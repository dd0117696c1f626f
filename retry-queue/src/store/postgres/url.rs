//! Takes a `postgres://` URL apart as libpq does. No message here repeats any part of one.

use percent_encoding::percent_decode_str;

use super::error::invalid_url;
use super::parameters::Parameters;
use crate::error::Result;

/// The parts before the `?` become parameters too, which those after it replace.
pub(super) fn parse(url: &str) -> Result<Parameters> {
    check_password_cannot_show(url)?;
    let rest = url.trim_start_matches("postgres://");
    let (credentials, rest) = rest.split_once('@').unwrap_or(("", rest));
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = address.split_once('/').unwrap_or((address, ""));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (hosts, ports): (Vec<&str>, Vec<&str>) = servers.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut parameters = Parameters::default();
    let before_query = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for (name, value) in
        before_query.into_iter().filter(|(_, value)| value.contains(|it| it != ','))
    {
        parameters.set(name, decode(value)?);
    }
    if parameters.get("user").is_some_and(|user| user.contains(':')) {
        return Err(invalid_url("the `:` between the user and the password must not be encoded"));
    }

    let mut in_query = Parameters::default();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) =
            pair.split_once('=').ok_or_else(|| invalid_url("a parameter has no `=`"))?;
        in_query.add(&decode(name)?, decode(value)?);
    }
    Ok(parameters.replaced_by(in_query))
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| invalid_url("a part of it is not UTF-8 once it is decoded"))
}

/// Refuses a URL in which a piece of the password could pass for a host or a parameter, and be printed.
fn check_password_cannot_show(url: &str) -> Result<()> {
    let host_start = url.find('@').unwrap_or(0);
    let at_in_query = url[..host_start].split_once('?').is_some_and(|(_, rest)| rest.contains('='));
    if url.matches('@').count() > 1 || at_in_query {
        return Err(invalid_url("write `@` as %40 and `?` as %3F in a user name or password"));
    }
    // After a wrong separator, `password=…` would be the tail of a name that is printed.
    let lowercase = url.to_ascii_lowercase();
    let in_query = |at: usize| {
        lowercase
            .find('?')
            .is_some_and(|query| at == query + 1 || (at > query && lowercase[..at].ends_with('&')))
    };
    if lowercase.match_indices("password=").any(|(at, _)| at > host_start && !in_query(at)) {
        return Err(invalid_url("parameters follow one `?`, with `&` between them"));
    }
    Ok(())
}
