use std::borrow::Cow;
use std::format;
use std::string::String;

use super::scrub;

/// In each text, what stands between `«` and `»` is to be masked, and nothing else.
#[track_caller]
fn masks(texts: &[&str]) {
    let mut wrong = String::new();
    for marked in texts {
        let pieces = marked.split(['«', '»']).enumerate();
        let wanted: String = pieces.map(|(at, it)| if at % 2 == 1 { "***" } else { it }).collect();
        let text = marked.replace(['«', '»'], "");
        let found = scrub(&text);
        if found != wanted {
            wrong = format!("{wrong}\n  text {text}\n found {found}\nwanted {wanted}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_urls_user_and_password_are_masked_however_they_are_written() {
    masks(&[
        "cannot reach postgres://«ann:pw»@db:5432/shop: refused",
        "postgres://«ann:p@s/s#w?rd%40»@db/shop",
        "postgres://«ann:12/34»@db/shop",
        "postgres://«ann:/start»@db/shop",
        "postgres://«ann@server:pw»@db/shop?user=«a@b»&sslmode=«require»",
        "mysql://«ann:two more words»@db/shop is down",
        "mysql://«ann:it's\"odd»@db",
        "redis://«:pw»@[::1]:6379,redis://«:pw»@other:6379",
        "https://«only-a-token»@example.com/repo.git",
        "http://«ann:123#x»@proxy:3128",
        "cut off at amqp://«ann:passw»",
        "bad URL 'clickhouse+http:://«ann:pw»@db:8123/default'",
        r#"{"url":"https:\/\/«ann:pw»@example.com\/x","to":"ann@example.com"}"#,
        "dial «ann:p@ss»@tcp(db:3306)/shop",
        "dsn=«ann:pw»@db:5432",
    ]);
}

#[test]
fn a_key_in_a_urls_path_is_masked() {
    masks(&[
        "for url (https://example.com/bot«12:made-up»/getUpdates)",
        "for url (https://example.com/v3/«0a1b2c3d4e5f60718293a4b5c6d7e8f9»): refused",
        "https://example.com/services/T01/B02/«qWeRtYuIoPaSdFgHjKlZxCvB»",
        "wss://example.com/v2/«qW3-rT5yU_oP7aS9d-gH1jK3lZ5xC7vB»/feed.json?page=«2»",
        r#"{"url":"https:\/\/example.com\/«0a1b2c3d4e5f60718293a4b5»\/jobs"}"#,
    ]);
}

#[test]
fn query_values_and_tokens_in_a_fragment_are_masked() {
    masks(&[
        "error sending request for url (https://example.com/x?key=«K»&page=«2»): reset",
        "GET /x?key=«K» HTTP/1.1",
        "search?filter[name]=«ann»&empty=&sig=«a%2Fb==».",
        "https://example.com/x?«K»",
        "https://example.com/x?«bWFkZSB1cCBrZXkhIQ==»",
        "https://example.com/x?key=«a#b»",
        "https://example.com/x?next=«https://other/?a=b»",
        "http://localhost:8080/x?to=«ann@example.com»",
        "https://example.com/back#access_token=«T»&state=«S»",
        "https://example.com/share#«a1b2c3d4e5f6a7b8c9»",
        r#"{"url":"/x?key=«K»","status":503}"#,
        "https://example.com/x?q=«red» shoes&key=«K»",
        r#"https://example.com/x?ids=«["a»","b"]&key=«K»"#,
        "url=https«%3A%2F%2Fexample.com%2Fx%3Fkey%3DK»",
    ]);
}

#[test]
fn what_follows_bearer_or_basic_is_masked() {
    masks(&[
        "sent Bearer «abc.def-ghi», got 401",
        "bearer «lowercase»",
        "Bearer\n«abc1»",
        "Bearer Bearer «abc1»",
        "Authorization: Basic «YW5uOnB3»\nAccept: */*",
        "Authorization: Basic «plain»",
        r#""Host: x\r\nBasic «YW5uOnB3»""#,
        r#"{"authorization": "«Token abc»", "accept": "*/*"}"#,
        "bad byte at 20 in Authorization value: «Custom abc»",
        "Authorization: «Token abc»",
        "authorization: failed with password=«pw»",
        "Cookie: «a=1; session=2»\nHost: x",
    ]);
}

#[test]
fn the_value_of_a_secret_field_is_masked() {
    masks(&[
        "host=db password=«pw» user=ann",
        "PGPASSWORD=«a&b;c,d» DB_PASS=«pw» psql",
        "password = '«two \\' words»' passwd='«it''s»' user=ann",
        "password=«error»",
        "Server=db;Password=«two words»;Pwd=«{a;b}»;Uid=ann",
        "grant_type=code&client_secret=«S»&scope=«all»",
        "X-Api-Key: «K», clientSecret: «S», SECRET_KEY_BASE=«S», password2=«pässwörd»",
        "Incorrect API key provided: «K». Try another.",
        "user[password]=«pw»",
        "PASSWORD_PROD=«pw» api_key_test=«K» MAPS_KEY=«K»",
        "token: Token «T»",
        "invalid password: «plain»",
        "invalid token: «qWeRtY», bad authorization: «Digest abc1»",
        r#"{"bearer":"«T»","pass":"«pw»","tokens":«["T"]»}"#,
        r#"[["x-api-key","«K»"],["token","«T»"]]"#,
        r#"{"name":"DB_PASSWORD","value":"«pw»"}"#,
        "{'api_key': '«K»', :token => \"«T»\"}",
        r#"{"access_token":"«a \" b\\»","pin_token":«123»,"expires_in":60}"#,
        r#"{"secret": «{"a": "}", "b": [1]}», "id": 1}"#,
        r#"Body("{\"token\":\"«a \\\" b»\",\"id\":1}")"#,
        r#"cut off at {"password": "«two wo»"#,
    ]);
}

#[test]
fn secrets_in_debug_output_are_masked() {
    masks(&[
        r#"Config { password: Some("«a b»"), token: None, port: 1 }"#,
        "Config {\n    password: Some(\n        \"«a b»\",\n    ),\n}",
        r#"Config { password: Some(«[112, 119]»), secret: b"«S»", api_key: «Key { id: "K" }» }"#,
        r#"Login { token: «Token { id: "T" }» }"#,
        r#"Auth(Bearer("«T»"), Basic«("ann", "pw")», ApiKey «{ key: "K" }», [("token","«T»")])"#,
        r#"Header { name: "x-api-key", value: "«K»" }"#,
        r#"Object {"token": String("«T»")}"#,
        r#"Refused(ApiKey("«K»"), [("password", "«pw»"), ("user", "ann")])"#,
        r#"Url { scheme: "https", cannot_be_a_base: false, username: "«ann»", password: Some("«pw»"),
            host: Some(Domain("example.com")), port: None, path: "/x", query: Some("«key=K»"),
            fragment: Some("«T»") }, query: Some("SELECT 1")"#,
    ]);
}

const ORDINARY: &[&str] = &[
    "unexpected token: `}`",
    "unexpected token: { at line 1",
    "Unexpected token: `else`",
    "invalid token: ';'",
    "basic validation failed",
    "Basic authentication is required",
    "missing bearer token",
    r#"Bearer realm="shop", error="invalid_token""#,
    "max_tokens=5",
    "token_count: 5, tokenizer=bpe, bypass=1, key=user",
    "is it down?",
    "is it read/write?",
    "write to ann@example.com or mailto:bob@example.com",
    "retry_core::token::Foo",
    "cannot refresh the token: connection refused",
    "failed to check authorization: Network is unreachable",
    "failed to load session cookie: database is locked",
    "failed to fetch token: 503 Service Unavailable",
    "no token: invalid_grant; no refresh token: ExpiredSignature; no token: dns error",
    "http://users:8080/v1/users/ann@example.com/orders",
    "http://token:8080/v1/issue and vault-secret:8200",
    "password authentication failed for user \"ann\"",
    "Access denied for user 'ann'@'db' (using password: YES)",
    r#"missing ["password", "name"]"#,
    "https://example.com/@scope/name",
    "https://example.com:8443/users/ann@example.com",
    "https://example.com/guide#getting-started-in-2-steps",
    "https://example.com/orders/123e4567-e89b-12d3-a456-426614174000/items/12345678901234567890123",
    "https://example.com/api/DescribeLoadBalancerTargetGroupsV2/Report-2024-Q1-Financial-Summary.pdf",
    "https://a1b2c3d4e5f6a7b8c9d0e1f2.example.com/ and /var/lib/0a1b2c3d4e5f60718293a4b5",
    "http://[::1]:8080/x and http://db: refused",
    "sqlite://:memory: and file:///C:/data",
    "git@example.com:shop/api.git",
    "shop:1.2@sha256:12ab34",
    "línea 3: 接続できません",
];

#[test]
fn ordinary_text_is_returned_as_it_is() {
    masks(ORDINARY);
    assert!(ORDINARY.iter().all(|text| matches!(scrub(text), Cow::Borrowed(_))));
}

/// A seeded xorshift generator.
struct Random(u32);

impl Random {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        choices[self.0 as usize % choices.len()]
    }

    fn sentence(&mut self) -> String {
        [self.pick(ORDINARY), self.pick(&[" ", ", ", "\n"]), self.pick(ORDINARY)].concat()
    }

    /// Text with a secret in it, every piece of which has a `Z`. No other text here has one.
    fn leak(&mut self) -> String {
        let name =
            self.pick(&["password", "PGPASSWORD", "access_token", "X-Api-Key", "clientSecret"]);
        let mut secret = |inside: &[&str]| {
            format!("0Z{}Z1{}zZ{}Z", self.pick(inside), self.pick(inside), self.pick(inside))
        };
        let word = secret(&["", "-", "_", ".", "/", "+", "%2F", "é", "!", "*", "$", "#", "?", "@"]);
        let password =
            secret(&["@", "/", "#", "?", ":", "%40", "&", "'", "\"", "(", ")", ",", ";"]);
        let phrase = secret(&[" ", "\"", "\\", "'", "\n", "}", ", ", "\" ", "\\\"", "="]);
        let shapes = [
            format!("postgres://Z:{password}@db:5432/shop"),
            format!("(https://example.com/x?a=Z&key={word})"),
            format!("/x?key={word}"),
            format!("https://example.com/#id={word}"),
            format!("Bearer {word}"),
            format!("Basic {word}"),
            format!("{name}={password}"),
            format!("{name}: {word}"),
            format!("{{{name:?}:{phrase:?},\"id\":1}}"),
            format!("Config {{ {name}: {:?} }}", Some(&phrase)),
            format!("Config {{ {name}: {:#?} }}", Some([&phrase, &word])),
        ];
        self.pick(&shapes.each_ref().map(String::as_str)).into()
    }
}

#[test]
fn no_planted_secret_survives_and_text_without_one_is_unchanged() {
    let mut random = Random(1);
    for _ in 0..500 {
        let (before, after) = (random.sentence(), random.sentence());
        assert_eq!(scrub(&before), before);
        let text = format!("{before} {} and {} {after}", random.leak(), random.leak());
        let in_debug = format!("{text:?}");
        for text in [format!("{in_debug:?}"), in_debug, text] {
            let scrubbed = scrub(&text);
            assert!(!scrubbed.contains('Z') && scrubbed != "***", "{text}\n{scrubbed}");
        }
    }
}

#[test]
fn scrubbing_any_text_twice_changes_nothing_more() {
    const PIECES: &str = "://|http|:|@|/|?|#|&|=|;|,| |\n|\"|'|`|\\|(|)|{|}|[|]|a|A|b|1|é|***|token|pwd|\
        Bearer |basic |Some(|cookie|scheme:|query|/bot1|unexpected ";
    let (mut random, pieces) = (Random(2), PIECES.split('|').collect::<std::vec::Vec<_>>());
    for round in 0..10_000 {
        let text: String = (0..round % 24).map(|_| random.pick(&pieces)).collect();
        let once = scrub(&text);
        assert_eq!(scrub(&once), once, "{text}");
    }
}
