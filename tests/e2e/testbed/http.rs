//! Just enough HTTP, on loopback: one request for each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    /// The action of an AWS query call, or of a call of Route 53. Empty for S3.
    pub fn action(&self) -> String {
        if let Some(path) = self.path.strip_prefix("/2013-04-01/") {
            let action = match self.method.as_str() {
                "POST" if path.contains("/rrset") => "ChangeResourceRecordSets",
                "GET" if path.contains("/rrset") => "ListResourceRecordSets",
                "GET" if path.starts_with("hostedzonesbyname") => "ListHostedZonesByName",
                "GET" if path.starts_with("hostedzone/") => "GetHostedZone",
                "GET" if path.starts_with("change/") => "GetChange",
                _ => path,
            };
            return action.to_owned();
        }
        let is_form = self.header("content-type").contains("form-urlencoded");
        let action = form_urlencoded::parse(&self.body).find(|(name, _)| is_form && name == "Action");
        action.map(|(_, value)| value.into_owned()).unwrap_or_default()
    }

    /// Whether it changes a cloud resource.
    pub fn is_change(&self) -> bool {
        let action = self.action();
        !action.is_empty() && !["Describe", "Get", "List"].iter().any(|verb| action.starts_with(verb))
    }

    pub fn read(stream: impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let [method, path] = [0, 1].map(|at| first.split(' ').nth(at).unwrap_or_default().to_owned());
        let headers = lines.filter_map(|line| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        });
        let mut request = Self { method, path, headers: headers.collect(), body: Vec::new() };
        request.body.resize(request.header("content-length").parse().unwrap_or(0), 0);
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }

    /// The raw answer.
    pub fn send(&self, port: u16) -> io::Result<Vec<u8>> {
        let own = ["connection", "content-length", "expect"];
        let headers = self.headers.iter().filter(|(name, _)| !own.contains(&name.as_str()));
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "{} {} HTTP/1.1\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n",
            self.method,
            self.path,
            self.body.len()
        );
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, Vec::new());
        stream.write_all(&[head.as_bytes(), &self.body].concat())?;
        stream.read_to_end(&mut answer)?;
        Ok(answer)
    }
}

pub fn answer(status: u16, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.as_ref().len()
    );
    [head.as_bytes(), body.as_ref()].concat()
}

/// Serves until the tests end, and returns the port. An empty answer just closes the connection.
pub fn serve(handler: impl Fn(Request) -> Vec<u8> + Send + Sync + 'static) -> u16 {
    let (port, handler) = (super::next_port(), Arc::new(handler));
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let handler = handler.clone();
            std::thread::spawn(move || {
                Request::read(&stream).and_then(|request| stream.write_all(&handler(request)))
            });
        }
    });
    port
}

pub fn json_answer(status: u16, body: &serde_json::Value) -> Vec<u8> {
    let text = String::from_utf8(answer(status, body.to_string())).unwrap();
    text.replacen("\r\n", "\r\ncontent-type: application/json\r\n", 1).into_bytes()
}
