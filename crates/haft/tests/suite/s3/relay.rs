//! A loopback server that hands each request to a test, which may pass it on to the real one.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

pub struct Request {
    /// The request line and the headers.
    pub head: String,
    body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Request> {
        let mut stream = BufReader::new(stream);
        let mut head = String::new();
        while stream.read_line(&mut head).ok()? > 2 {}
        let head = head.strip_suffix("\r\n")?.to_owned();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).ok()?;
        Some(Request { head, body })
    }

    /// Whether it has this method, and is for a key that ends in `name`.
    pub fn is(&self, method: &str, name: &str) -> bool {
        let mut words = self.head.split([' ', '?']);
        words.next() == Some(method) && words.next().is_some_and(|path| path.ends_with(name))
    }

    pub fn without_headers(&self, is_unwanted: impl Fn(&str) -> bool) -> Request {
        let head = self.head.split_inclusive('\n').filter(|line| !is_unwanted(line)).collect();
        Request { head, body: self.body.clone() }
    }

    /// The real server's answer.
    pub fn forward(&self) -> Vec<u8> {
        let mut server =
            TcpStream::connect(super::endpoint().trim_start_matches("http://")).unwrap();
        let head = format!("{}connection: close\r\n\r\n", self.head);
        // A server may refuse a request before it has read all of it.
        _ = server.write_all(&[head.as_bytes(), &self.body].concat());
        let mut answer = Vec::new();
        _ = server.read_to_end(&mut answer);
        answer
    }
}

/// An answer that closes its connection.
pub fn answer(status: &str, body: &str) -> Vec<u8> {
    let length = body.len();
    format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
        .into()
}

/// Starts a server, and gives its URL. An answer that is empty or cut short breaks the connection.
pub fn relay(respond: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let respond = Arc::new(respond);
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let respond = respond.clone();
            thread::spawn(move || Request::read(&stream).map(|it| stream.write_all(&respond(&it))));
        }
    });
    url
}
