//! A small HTTP server on loopback, which records what it is sent.

#![allow(dead_code, reason = "the binary's tests share this file, and use less of it")]

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

/// One request, as it arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// The number of the connection that it came on.
    pub connection: usize,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    framing: Framing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Length,
    Chunks,
    /// Chunks without an end, on a connection that stays open.
    Stalls,
    /// Chunks without an end, and then the connection closes.
    BreaksOff,
    /// The connection closes without a byte.
    HangsUp,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Reply {
        Reply { status, headers: String::new(), body: body.into(), framing: Framing::Length }
    }

    pub fn ok(content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
        Reply::new(200, body).header("Content-Type", content_type)
    }

    pub fn json(status: u16, body: serde_json::Value) -> Reply {
        Reply::new(status, body.to_string()).header("Content-Type", "application/json")
    }

    pub fn redirect(status: u16, location: &str) -> Reply {
        Reply::new(status, "").header("Location", location)
    }

    pub fn header(mut self, name: &str, value: &str) -> Reply {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn framed(self, framing: Framing) -> Reply {
        Reply { framing, ..self }
    }

    fn bytes(&self, has_body: bool) -> Vec<u8> {
        let mut bytes = format!("HTTP/1.1 {} X\r\n{}", self.status, self.headers).into_bytes();
        match self.framing {
            Framing::HangsUp => bytes.clear(),
            Framing::Length => {
                bytes.extend(format!("Content-Length: {}\r\n\r\n", self.body.len()).bytes());
                bytes.extend(self.body.iter().filter(|_| has_body));
            }
            framing => {
                bytes.extend(b"Transfer-Encoding: chunked\r\n\r\n");
                let end = (framing == Framing::Chunks).then_some(&[][..]);
                for chunk in self.body.chunks(200).chain(end) {
                    bytes.extend(
                        [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat(),
                    );
                }
            }
        }
        bytes
    }
}

pub struct Server {
    pub port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Server {
        Server::at("127.0.0.1", answer)
    }

    pub fn at(address: &str, answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind((address, 0)).unwrap();
        let server = Server { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let answer = Arc::new(answer);
        let seen = server.seen.clone();
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let answer = answer.clone();
                let seen = seen.clone();
                thread::spawn(move || {
                    let mut incoming = BufReader::new(&stream);
                    while let Some(request) = read(&mut incoming, connection) {
                        seen.lock().unwrap().push(request.clone());
                        let reply = answer(&request);
                        _ = (&stream).write_all(&reply.bytes(request.method != "HEAD"));
                        if matches!(reply.framing, Framing::BreaksOff | Framing::HangsUp) {
                            return;
                        }
                    }
                });
            }
        });
        server
    }

    pub fn always(reply: Reply) -> Server {
        Server::start(move |_| reply.clone())
    }

    /// Gives these replies in turn, and the last one from then on.
    pub fn in_turn(replies: impl Into<Vec<Reply>>) -> Server {
        let replies = Mutex::new(replies.into());
        Server::start(move |_| {
            let mut replies = replies.lock().unwrap();
            if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() }
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The rule that names this server.
    pub fn rule(&self) -> String {
        format!("net(localhost:{})", self.port)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().expect("the server got no request")
    }
}

fn read(incoming: &mut BufReader<&TcpStream>, connection: usize) -> Option<Seen> {
    let mut lines = incoming.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let (method, rest) = first.split_once(' ')?;
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let mut body = String::new();
    incoming.take(length).read_to_string(&mut body).ok()?;
    let target = rest.split(' ').next()?.to_owned();
    Some(Seen { method: method.to_owned(), target, headers, body, connection })
}
