//! Picking the credentials out of a file of settings, and leaving its ordinary values.
//!
//! A value that is masked cannot be seen or written anywhere, so `true`, a port or `postgres` must
//! not be.

use std::sync::LazyLock;

use regex::Regex;

use super::is_credential;

/// A shorter value would turn up in other text by chance.
const MIN_LENGTH: usize = 6;

/// So many letters and digits in a row are no word, and no version.
const RANDOM_RUN: usize = 20;

/// More than this from one file are not settings.
const MAX_FOUND: usize = 1000;

/// Passwords that keep nothing secret, and that a project's other files are full of.
const PLACEHOLDERS: &str = "admin123 change_me change-me changeme database default development \
    disabled enabled example localhost mariadb minioadmin mongodb optional password postgres production \
    rabbitmq required secret staging testing undefined x-oauth-basic";

/// The kinds of key that are always secret.
const KEYS: &str = "access api app auth crypt license master private secret signing";

/// `NAME=value`, `name: value`, `"name": "value"`, and the `password value` of a `.netrc`.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"(?:([A-Za-z_][A-Za-z0-9_.\-]*)["']?[ \t]*[=:][ \t]*|(?-u:\b)(password|_authToken"?)[ \t]+)"#;
    Regex::new(&format!(r#"{name}(?:"([^"]*)"|'([^']*)'|([^\r\n]*))"#)).expect("it is a regex")
});

static URL_USER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"://([^ \t\r\n/:@"']*)(?::([^ \t\r\n/"']*))?@"#).expect("it is a regex")
});

/// A credential that its name gives away, whatever its value: in a setting, or in an element of XML.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(?i-u:auth|ident|key|passphrase|password|secret|token)";
    let setting = format!(r#"({name}["']?[ \t]*[=:][ \t]*["']?|_authToken"?[ \t]+"?)([^\s"',;]+)"#);
    Regex::new(&format!("{setting}|(<(?:passphrase|password|value)>)([^<]+)"))
        .expect("it is a regex")
});

/// A file of settings with each credential left empty, or `None` if it has none.
pub(crate) fn without_credentials(text: &str) -> Option<String> {
    let emptied = NAMED.replace_all(text, |found: &regex::Captures<'_>| {
        let value = found.get(2).or(found.get(4)).map_or("", |it| it.as_str());
        let is_a_setting = matches!(value, "true" | "false") || value.starts_with(['$', '{', '[']);
        found[0].strip_suffix(if is_a_setting { "" } else { value }).unwrap_or_default().to_owned()
    });
    let mut emptied = URL_USER
        .replace_all(&emptied, |parts: &regex::Captures<'_>| {
            if parts.get(2).is_some() { "://".to_owned() } else { parts[0].to_owned() }
        })
        .into_owned();
    for (_, credential) in credentials_in(&emptied.clone(), "") {
        emptied = emptied.replace(&credential, "");
    }
    (emptied != text).then_some(emptied)
}

/// Each credential in `text`, with the name that it has there or else `file`.
pub(crate) fn credentials_in(text: &str, file: &str) -> Vec<(String, String)> {
    let mut found = url_credentials_in(text, file);
    let mut start = 0;
    while let Some(setting) = SETTING.captures_at(text, start).filter(|_| found.len() < MAX_FOUND) {
        let name = setting.get(1).or(setting.get(2)).map_or("", |it| it.as_str());
        let Some(given) = setting.iter().skip(3).flatten().next() else { break };
        // A value can hold a setting of its own, as a URL does.
        start = given.start();
        let mut value = given.as_str();
        if setting.get(5).is_some() {
            let ends = if setting.get(2).is_some() { " " } else { " #" };
            value =
                value.split(ends).next().unwrap_or(value).trim_end_matches([' ', '\t', ',', ';']);
            if text[..setting.get_match().start()].ends_with(['?', '&']) {
                value = value.split(['&', '"', '\'']).next().unwrap_or(value);
            }
        }
        found.extend(secret_parts(name, value).map(|part| (name.to_owned(), part.to_owned())));
    }
    // A program that loads a key from one line turns each `\n` into a line break.
    for key in text.split("-----BEGIN").skip(1).filter_map(|it| it.split_once("PRIVATE KEY")) {
        let body = key.1.split("-----END").next().unwrap_or_default().replace("\\r", "");
        let lines = body.split("\\n").flat_map(str::split_whitespace);
        let lines = lines.filter(|line| line.len() >= RANDOM_RUN).take(MAX_FOUND);
        found.extend(lines.map(|line| (file.to_owned(), line.to_owned())));
    }
    found
}

/// Whether a value could as well be a name in somebody's code.
pub(crate) fn is_a_name(value: &str) -> bool {
    value.len() < RANDOM_RUN
        && value.bytes().all(|it| it.is_ascii_alphabetic() || b"_-.".contains(&it))
}

/// The passwords and tokens that stand before the host in a URL.
pub(crate) fn url_credentials_in(text: &str, file: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for parts in URL_USER.captures_iter(text).take(MAX_FOUND) {
        let user = &parts[1];
        let password = parts.get(2).map(|it| it.as_str()).filter(|it| !is_ordinary(it));
        let is_a_token = user.len() >= RANDOM_RUN && user.contains(|c: char| c.is_ascii_digit());
        for secret in password.into_iter().chain(is_a_token.then_some(user)) {
            let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy();
            let spellings =
                [secret, &decoded].into_iter().filter(|it| it.trim().len() >= MIN_LENGTH);
            found.extend(spellings.map(|it| (file.to_owned(), it.to_owned())));
        }
    }
    found.dedup();
    found
}

fn secret_parts<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> {
    let name = name.to_ascii_lowercase();
    let ends = |endings: &[&str]| endings.iter().any(|end| name.ends_with(end));
    // Many things that are no secret have keys, such as caches and partitions.
    let is_a_label = ends(&["key"])
        && is_a_name(value)
        && !KEYS.split(' ').any(|it| name.contains(it))
        && name != "key";
    let is_a_digest = ends(&["commit", "digest", "hash", "rev", "revision", "sha", "version"]);
    let says_so = (is_credential(&name) && !is_a_label)
        || ["pass", "passwd", "passphrase", "pwd", "salt"].iter().any(|end| name.ends_with(end));
    let hints_so = ["secret", "password", "token", "key"].iter().any(|word| name.contains(word))
        && value.contains(|c: char| c.is_ascii_digit())
        && value.len() >= 2 * MIN_LENGTH;
    let is_a_place =
        value.contains("://") || ["/", "./", "../", "~/"].iter().any(|it| value.starts_with(it));
    let is_one_word = !value.contains([' ', '=', '"', ':']) || value.ends_with('=');
    let is_whole = !is_ordinary(value)
        && if is_a_place {
            says_so && value.split('/').any(is_random) && !value.contains(':')
        } else {
            says_so
                || hints_so
                || (is_one_word
                    && !is_a_digest
                    && value.split(['-', '_', '.', '/', '+', '=']).any(is_random))
        };
    // Of an address, as of a webhook, only the part that nobody could guess.
    let parts = value
        .split(['/', '?', '&', '=', ':', '@'])
        .filter(move |it| is_a_place && !is_whole && is_random(it));
    is_whole.then_some(value).into_iter().chain(parts)
}

fn is_ordinary(value: &str) -> bool {
    let is_a_number = value.len() < 2 * MIN_LENGTH && value.parse::<f64>().is_ok();
    let is_a_variable = value.starts_with("${")
        || value
            .strip_prefix('$')
            .is_some_and(|it| it.bytes().all(|c| c.is_ascii_uppercase() || c == b'_'));
    value.trim().len() < MIN_LENGTH
        || is_a_number
        || is_a_variable
        || value.starts_with(['<', '{', '['])
        || PLACEHOLDERS.split(' ').any(|word| value.eq_ignore_ascii_case(word))
}

fn is_random(text: &str) -> bool {
    text.len() >= RANDOM_RUN
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && text.bytes().any(|byte| byte.is_ascii_digit())
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    fn values(text: &str) -> Vec<String> {
        let mut values =
            Vec::from_iter(super::credentials_in(text, "f").into_iter().map(|it| it.1));
        values.dedup();
        values
    }

    #[test]
    fn credentials_are_found_as_files_spell_them() {
        for (text, expected) in [
            ("API_KEY=sk-live-1234\r\nPORT=8080\r\n", "sk-live-1234"),
            ("\u{feff}export DB_PASS = 'two words' # the database's", "two words"),
            ("db_password=hunter2 # old", "hunter2"),
            ("SECRET_KEY_BASE=\"abcdef0123456789\"", "abcdef0123456789"),
            ("STRIPE=sk_live_51Habcdefghijklmnopqrst", "sk_live_51Habcdefghijklmnopqrst"),
            ("DATABASE_URL=postgres://app:s3cretpw@db:5432/app", "s3cretpw"),
            ("HOOK=https://h.example/T0/B0/a1b2c3d4e5f6g7h8i9j0k1", "a1b2c3d4e5f6g7h8i9j0k1"),
            ("API=https://h.example/v1?token=abcdef12&x=1", "abcdef12"),
            ("//localhost:4873/:_authToken=npm_abcdef", "npm_abcdef"),
            ("[pypi]\nusername = __token__\npassword = pypi-AgEIcH", "pypi-AgEIcH"),
            ("machine h.example login me password opensesame account x", "opensesame"),
            (r#"{"auths":{"h.example":{"auth":"bWU6cHc="}}}"#, "bWU6cHc="),
            ("https://ghp_a1b2c3d4e5f6g7h8i9j0@h.example/r.git", "ghp_a1b2c3d4e5f6g7h8i9j0"),
        ] {
            assert_eq!(values(text), [expected], "{text}");
        }
    }

    #[test]
    fn each_line_of_a_private_key_is_found_however_the_lines_are_broken() {
        let lines = ["MIIEvQIBADANBgkqhkiG9w0BAQEF", "n7GkcXl0aQk2c2FtcGxlbGluZTI="];
        for between in ["\n", "\r\n", "\\n", "\\r\\n"] {
            let parts = [
                "K=\"-----BEGIN PRIVATE KEY-----",
                lines[0],
                lines[1],
                "-----END PRIVATE KEY-----\"",
            ];
            let found = values(&parts.join(between));
            assert!(lines.iter().all(|line| found.contains(&line.to_string())), "{found:?}");
        }
    }

    #[test]
    fn ordinary_values_are_left() {
        let text = "DEBUG=true\nUSE_AUTH=false\nPORT=5432\nNODE_ENV=production\nDB_PASSWORD=postgres\n\
            VITE_API=https://api.example.com/v1\nAUTH_URL=https://login.example.com\nTOKEN_TTL=864000\n\
            MODEL=model-4-5-large-20250929\nSSL_KEY=./certs/dev.key\n_authToken=${NPM_TOKEN}\n\
            REMOTE=ssh://git@h.example/r.git\nalways-auth=true\nAPP_NAME=\"My shop\"\nKEYBOARD=dvorak\n\
            PARTITION_KEY=customerId\nGIT_SHA=9fceb02d0ae598e95dc970b74767f19372d61af8";
        assert_eq!(values(text), [""; 0]);
    }
}
