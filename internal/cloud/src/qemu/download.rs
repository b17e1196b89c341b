//! Downloads into the user's cache, where each file is named by its SHA-256.

use std::fs::TryLockError;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, Response};
use sha2::{Digest, Sha256};
use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::error::causes;
use crate::{Error, Progress, Result, Transfer, rest};

const ATTEMPTS: u32 = 4;
const LOCK_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn of_user() -> Result<Self> {
        let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let root = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let root =
            root.ok_or_else(|| Error::unfit("there is no folder for downloads", "set XDG_CACHE_HOME"))?;
        Ok(Self { folder: root.join("cctl/downloads") })
    }

    /// Makes sure that the cache holds this content. A file that is there is checked again.
    pub async fn fetch(&self, url: &str, sha256: &str, progress: Progress<'_>) -> Result<()> {
        let path = self.folder.join(sha256);
        cctl_engine::files::create_folder(&self.folder)?;
        let _turn = lock(&path.with_extension("lock")).await.map_err(unwritable(&self.folder))?;
        if checksum(&path).await.is_ok_and(|actual| actual == sha256) {
            return Ok(());
        }
        // The lock makes this name ours, and the next run overwrites what a killed one left.
        let partial = path.with_extension("part");
        let checked = retry(|| save(url, &partial, progress)).await.and_then(|actual| {
            let hint = "check the address and the checksum. If both are right, do not trust this source";
            let message = format!("{url} has the checksum {actual}, and not {sha256}");
            if actual == sha256 { Ok(()) } else { Err(Error::unfit(message, hint)) }
        });
        match checked {
            Ok(()) => fs::rename(&partial, &path).await.map_err(unwritable(&path)),
            Err(error) => {
                let _ = fs::remove_file(&partial).await;
                Err(error)
            }
        }
    }
}

/// A small file, which is not cached.
pub(super) async fn text(url: &str) -> Result<String> {
    retry(|| async { get(url).await?.text().await.map_err(failed(url)) }).await
}

pub(super) async fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut block) = (File::open(path).await?, Sha256::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut block).await? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => hash.update(&block[..length]),
        }
    }
}

/// It polls, so that Ctrl-C ends the wait for another run.
async fn lock(path: &Path) -> io::Result<std::fs::File> {
    let file = std::fs::File::create(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Returns the checksum of what it saved.
async fn save(url: &str, path: &Path, progress: Progress<'_>) -> Result<String> {
    let mut response = get(url).await?;
    let name = url.split('?').next().and_then(|url| url.rsplit('/').next()).unwrap_or(url);
    let mut transfer = Transfer { name, bytes: 0, total: response.content_length() };
    let (mut file, mut hash) = (File::create(path).await.map_err(unwritable(path))?, Sha256::new());
    while let Some(chunk) = response.chunk().await.map_err(failed(url))? {
        hash.update(&chunk);
        file.write_all(&chunk).await.map_err(unwritable(path))?;
        transfer.bytes += chunk.len() as u64;
        progress(transfer);
    }
    file.flush().await.map_err(unwritable(path))?;
    Ok(hex::encode(hash.finalize()))
}

async fn get(url: &str) -> Result<Response> {
    let client = Client::builder().connect_timeout(rest::TIMEOUT).read_timeout(rest::TIMEOUT).build();
    let response = client.map_err(failed(url))?.get(url).send().await;
    response.and_then(Response::error_for_status).map_err(failed(url))
}

async fn retry<T, Call: Future<Output = Result<T>>>(call: impl Fn() -> Call) -> Result<T> {
    for attempt in 1..ATTEMPTS {
        match call().await {
            Err(error) if error.is_passing() => tokio::time::sleep(rest::pause(attempt)).await,
            other => return other,
        }
    }
    call().await
}

fn failed(url: &str) -> impl FnOnce(reqwest::Error) -> Error {
    move |error| Error::Call {
        call: format!("downloading {url}"),
        passing: error.status().is_none_or(|status| status.is_server_error() || status == 429),
        reason: causes(&error.without_url()),
    }
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    let hint = "make room there, or set XDG_CACHE_HOME to another folder";
    move |error| Error::unfit(format!("cannot write {}: {error}", path.display()), hint)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

    use tokio::net::TcpListener;

    use super::*;

    /// The SHA-256 of `abc`, from FIPS 180.
    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    /// Gives these answers in turn, each of which claims three bytes. Returns the URL and a count.
    async fn serve(answers: &'static [(u16, &'static str)]) -> (String, Arc<AtomicUsize>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, served) = (format!("http://{}/a.img", listener.local_addr().unwrap()), Arc::default());
        let count: Arc<AtomicUsize> = Arc::clone(&served);
        tokio::spawn(async move {
            for (status, body) in answers {
                let (mut stream, _) = listener.accept().await.unwrap();
                assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
                count.fetch_add(1, SeqCst);
                let answer = format!("HTTP/1.1 {status} -\r\ncontent-length: 3\r\n\r\n{body}");
                stream.write_all(answer.as_bytes()).await.unwrap();
            }
        });
        (url, served)
    }

    #[tokio::test]
    async fn parallel_runs_download_once_and_a_tampered_file_is_fetched_again() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, path) = (Cache { folder: folder.path().into() }, folder.path().join(ABC));
        let ((url, served), seen) = (serve(&[(200, "abc"); 2]).await, AtomicU64::new(0));
        let progress = |transfer: Transfer| {
            assert_eq!((transfer.name, transfer.total), ("a.img", Some(3)));
            seen.store(transfer.bytes, SeqCst);
        };

        tokio::try_join!(cache.fetch(&url, ABC, &progress), cache.fetch(&url, ABC, &progress)).unwrap();
        assert_eq!((served.load(SeqCst), seen.load(SeqCst)), (1, 3));

        std::fs::write(&path, "abd").unwrap();
        cache.fetch(&url, ABC, &progress).await.unwrap();
        assert_eq!((served.load(SeqCst), std::fs::read_to_string(&path).unwrap().as_str()), (2, "abc"));
    }

    #[tokio::test]
    async fn a_broken_transfer_is_tried_again_and_wrong_content_is_not_kept() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into() };
        let (url, _) = serve(&[(404, "no!"), (200, "abd"), (503, "..."), (200, "a"), (200, "abc")]).await;

        for expected in ["404", "and not ba7816bf"] {
            let error = cache.fetch(&url, ABC, &|_| ()).await.unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
            let left = cctl_engine::files::list(folder.path()).unwrap();
            assert_eq!(left, [folder.path().join(format!("{ABC}.lock"))]);
        }
        cache.fetch(&url, ABC, &|_| ()).await.unwrap();
        assert_eq!(std::fs::read(folder.path().join(ABC)).unwrap(), b"abc");
    }
}
