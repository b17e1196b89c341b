//! Where a manifest comes from, once the mirrors are applied.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::Url;
use sha2::{Digest, Sha256};

use super::download::download;
use super::files::{self, File};
use crate::{Error, Result};

#[derive(Debug, PartialEq)]
pub(crate) enum Source {
    /// A file or folder of the user's.
    Own {
        path: PathBuf,
        shown: String,
    },
    Remote(Url),
    /// The file that a mirror's folder holds for a URL.
    Mirrored {
        path: PathBuf,
        original: String,
    },
}

impl Source {
    pub fn locate(reference: &str, mirrors: &BTreeMap<String, String>, root: &Path) -> Result<Self> {
        if !is_url(reference) {
            return Ok(Self::Own { path: root.join(reference), shown: reference.to_owned() });
        }
        match Self::mirrored(reference, mirrors) {
            None => remote(reference),
            Some(url) if is_url(&url) => remote(&url),
            Some(path) => {
                Ok(Self::Mirrored { path: root.join(without_query(&path)), original: shown(reference) })
            }
        }
    }

    /// The URL or the path that the mirror with the longest fitting start has for a URL.
    pub fn mirrored(url: &str, mirrors: &BTreeMap<String, String>) -> Option<String> {
        let fitting = mirrors.iter().filter_map(|(start, mirror)| Some((mirror, url.strip_prefix(start)?)));
        let (mirror, rest) = fitting.min_by_key(|(_, rest)| rest.len())?;
        // Either side may be written with or without its last slash.
        let is_at_slash = rest.starts_with('/') || url[..url.len() - rest.len()].ends_with('/');
        Some(match is_at_slash && !rest.is_empty() {
            true => format!("{}/{}", mirror.trim_end_matches('/'), rest.trim_start_matches('/')),
            false => format!("{mirror}{rest}"),
        })
    }

    /// The file's bytes, with its path or URL for messages. It fails unless they have this checksum.
    pub async fn read(&self, sha256: Option<&str>) -> Result<(String, Vec<u8>)> {
        let (name, bytes) = match self {
            Self::Remote(url) => (shown(url.as_str()), download(url).await?),
            Self::Own { path, shown } => (shown.clone(), files::read_bytes(path, shown, files::CHECK_PATH)?),
            Self::Mirrored { path, original } => {
                let hint = format!(
                    "save {original} there, as `cctl assets download` does, or correct `kubernetes.mirrors.addons`"
                );
                let name = path.display().to_string();
                let bytes = files::read_bytes(path, &name, &hint)?;
                (name, bytes)
            }
        };
        let actual = hex::encode(Sha256::digest(&bytes));
        match sha256 {
            Some(expected) if expected != actual => Err(Error::invalid_input(
                format!("{name} has the checksum {actual}, and not {expected}"),
                "a mirror must serve the file unchanged, line ends included. To use another file on purpose, \
                 list its URL and checksum under `kubernetes.addons.sources`",
            )),
            _ => Ok((name, bytes)),
        }
    }

    pub(super) async fn fetch(&self, sha256: Option<&str>) -> Result<File> {
        self.read(sha256).await.map(|(name, bytes)| File::decode(name, &bytes))
    }
}

fn remote(text: &str) -> Result<Source> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.map(Source::Remote).ok_or_else(|| {
        Error::invalid_input(
            format!("{} is not a valid http or https URL", shown(text)),
            "correct it under `kubernetes`",
        )
    })
}

fn is_url(reference: &str) -> bool {
    reference.contains("://")
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

/// A path as it is, and a URL without its query, which may hold a token.
pub(crate) fn shown(reference: &str) -> String {
    if is_url(reference) { without_query(reference).to_owned() } else { reference.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_start_picks_the_mirror_with_or_without_a_slash() {
        let mirrors = [
            ("https://", "all"),
            ("https://a.test", "http://near/a/"),
            ("https://a.test/v1/", "http://near/one"),
        ];
        let mirrors = mirrors.map(|(start, mirror)| (start.into(), mirror.into())).into();
        let locate = |reference| Source::locate(reference, &mirrors, Path::new("/root")).unwrap();
        let remote = |url: &str| Source::Remote(url.parse().unwrap());

        assert_eq!(locate("https://a.test/v1/x.yaml"), remote("http://near/one/x.yaml"));
        assert_eq!(locate("https://a.test/v2/x.yaml?y"), remote("http://near/a/v2/x.yaml?y"));
        assert_eq!(locate("http://b.test/x@1.yaml"), remote("http://b.test/x@1.yaml"));
        let mirrored = Source::Mirrored {
            path: "/root/all/b.test/x.yaml".into(),
            original: "https://b.test/x.yaml".into(),
        };
        assert_eq!(locate("https://b.test/x.yaml?y"), mirrored);

        assert_eq!(locate("x.yaml"), Source::Own { path: "/root/x.yaml".into(), shown: "x.yaml".into() });
    }
}
