//! What a pipeline needs of GitHub or GitLab: a release to download, and comments.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::testbed::{Request, SECRET_KEY, http, serve};

/// The pull request's newest commit.
pub const HEAD: &str = "0123abc";

pub struct Forge {
    pub url: String,
    comments: Arc<Mutex<Vec<Value>>>,
}

impl Forge {
    /// A whole page of people's comments is there already.
    pub fn start(release: PathBuf) -> Self {
        let chatter = (0..100).map(|id| json!({ "id": id, "user": { "type": "User" }, "body": "ok" }));
        let comments = Arc::new(Mutex::new(chatter.collect::<Vec<_>>()));
        let served = comments.clone();
        let port =
            serve(move |request| match request.path.strip_prefix("/OWNER/cctl/releases/download/v0.1.0/") {
                Some(name) => http::answer(200, fs::read(release.join(name)).unwrap()),
                None => answer(&request, &mut served.lock().unwrap()),
            });
        Self { url: format!("http://127.0.0.1:{port}"), comments }
    }

    /// The pipeline's own.
    pub fn comments(&self) -> Vec<String> {
        let all = self.comments.lock().unwrap();
        all[100..].iter().map(|comment| comment["body"].as_str().unwrap().to_owned()).collect()
    }

    /// A person's comment comes to say the same as the pipeline's.
    pub fn copy_comment(&self) {
        let mut all = self.comments.lock().unwrap();
        all[0]["body"] = all[100]["body"].clone();
    }
}

fn answer(request: &Request, comments: &mut Vec<Value>) -> Vec<u8> {
    if request.header("authorization") != format!("Bearer {SECRET_KEY}")
        && request.header("private-token") != SECRET_KEY
    {
        return http::answer(401, "");
    }
    let body = || match request.header("content-type") {
        "application/json" => serde_json::from_slice::<Value>(&request.body).unwrap()["body"].clone(),
        _ => json!(form_urlencoded::parse(&request.body).find(|(name, _)| name == "body").unwrap().1),
    };
    let (path, number) = request.path.rsplit_once(['/', '=']).unwrap();
    match (request.method.as_str(), path.trim_start_matches("/repos/team/infra/issues")) {
        ("GET", "/7/comments?per_page=100&page") => {
            let page = comments.chunks(100).nth(number.parse::<usize>().unwrap() - 1);
            return http::json_answer(200, &json!(page.unwrap_or_default()));
        }
        ("GET", "/repos/team/infra/pulls") => {
            return http::json_answer(200, &json!({ "head": { "sha": HEAD } }));
        }
        ("POST", "/7" | "/projects/1/merge_requests/7") => {
            comments.push(json!({ "id": comments.len(), "user": { "type": "Bot" }, "body": body() }));
        }
        ("PATCH", "/comments") => comments[number.parse::<usize>().unwrap()]["body"] = body(),
        _ => return http::answer(404, ""),
    }
    http::json_answer(200, &json!({}))
}
