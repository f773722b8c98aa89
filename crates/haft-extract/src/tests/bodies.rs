use super::{super::decode, Format, body, html};

#[test]
fn the_declared_encoding_is_used() {
    let html = Some("text/html");
    let cases: &[(&[u8], Option<&str>, &str)] = &[
        (b"\xe4\xe0", Some("text/plain; charset=windows-1251"), "да"),
        (b"\xe4\xe0", Some("text/html;CHARSET=\"CP1251\""), "да"),
        (b"<meta charset=windows-1251>\xe4\xe0", html, "да"),
        (b"<html><META CHARSET='windows-1251'/>\xe4\xe0", None, "да"),
        (b"<meta http-equiv=Content-Type content='text/html; charset=koi8-r'>\xc4\xc1", html, "да"),
        (b"<?xml version='1.0' encoding='windows-1251'?>\xe4\xe0", Some("text/xml"), "да"),
        (b"\x93\xfa\x96\x7b", Some("text/plain; charset=Shift_JIS"), "日本"),
        // The mark beats the header, and the header beats the page.
        (b"\xef\xbb\xbf\xd0\xb4", Some("text/plain; charset=windows-1251"), "д"),
        (b"\xff\xfe\x34\x04", Some("text/plain; charset=utf-8"), "д"),
        (b"<meta charset=koi8-r>\xe4\xe0", Some("text/html; charset=windows-1251"), "да"),
        (b"<meta charset=windows-1251>\xe4\xe0", Some("text/html; charset=unheard-of"), "да"),
        // None of these is a declaration.
        (b"<!-- <meta charset=koi8-r> -->\xd0\xb4", html, "д"),
        (b"<script>a = 'b>' + '<meta charset=koi8-r>'</script>\xd0\xb4", html, "д"),
        (b"<meta name=description content='Use charset=koi8-r'>\xd0\xb4", html, "д"),
        (b"<meta charset=koi8-r>\xd0\xb4", Some("text/plain"), "д"),
        (b"<meta charset=utf-16>\xd0\xb4", html, "д"),
        (b"\xe4\xe0", html, "\u{fffd}\u{fffd}"),
    ];
    for &(bytes, content_type, expected) in cases {
        let text = decode(bytes, content_type);
        assert_eq!(text.rsplit('>').next(), Some(expected), "{}", bytes.escape_ascii());
    }
}

#[test]
fn bytes_that_do_not_fit_are_reported() {
    let page = body(b"<p>caf\xe9</p>", Some("text/html")).unwrap();
    assert_eq!(page.content, "caf\u{fffd}");
    assert!(page.notes[0].contains("not valid UTF-8"), "{page:?}");
}

#[test]
fn text_comes_back_as_it_is() {
    for (text, content_type) in [
        ("{\"b\":  1,\n \"a\": \"<p>\"}\n", Some("application/json")),
        ("<html>is how a page starts", Some("text/plain")),
        ("fn main() {}\r\n", Some("application/octet-stream")),
        ("let a: number", Some("video/mp2t")),
        ("<svg/>", Some("image/svg+xml")),
        ("\x1b[1mbold\x1b[0m", None),
        ("A PDF starts with %PDF-1.7.", Some("text/plain")),
        ("", None),
    ] {
        assert_eq!(body(text.as_bytes(), content_type).unwrap().content, text);
    }
    assert_eq!(html("<p>a  &amp; b", Format::Raw, false).unwrap().content, "<p>a  &amp; b");
    assert_eq!(body(b"a\0b\0", Some("text/plain; charset=utf-16le")).unwrap().content, "ab");
}

#[test]
fn html_is_recognised_without_its_type() {
    for content_type in [None, Some("application/octet-stream"), Some("application/pdf")] {
        let page = body(b"\n<!DOCTYPE html><title> Sign\n in </title><p>Hi", content_type).unwrap();
        assert_eq!((page.title.as_deref(), &*page.content), (Some("Sign in"), "Hi"));
    }
}

#[test]
fn a_binary_body_is_refused_with_its_type_and_size() {
    let cases: &[(&[u8], Option<&str>, &str)] = &[
        (b"\x89PNG\r\n\x1a\n", Some("Image/PNG; q=1"), "image/png (8 B)"),
        (b"GIF89a", Some("image/gif"), "image/gif (6 B)"),
        (b"PK\x03\x04\0", Some("application/zip"), "application/zip (5 B)"),
        (&[0; 2048], None, "binary data (2 KiB)"),
    ];
    for &(bytes, content_type, expected) in cases {
        let error = body(bytes, content_type).unwrap_err();
        assert!(error.message.contains(expected), "{error}");
    }
}
