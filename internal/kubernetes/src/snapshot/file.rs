//! Decrypting and verifying a snapshot's file. The data is never in memory as a whole, nor on a disk unencrypted,
//! and no error quotes the file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::Poll;

use age::{DecryptError, Decryptor};
use aws_lc_rs::digest::{Context, Digest, SHA256, SHA256_OUTPUT_LEN};
use cctl_error::Hint;
use serde_json::Value;
use tokio::io::{AsyncRead, ReadBuf};

use super::{Content, Description, FORMAT, Snapshot, SnapshotInfo, signature};
use crate::backups::BackupKeys;
use crate::{Error, Result};

const VERSION: u64 = 2;
const AGE: &[u8] = b"age-encryption.org/";
const LONGEST_LINE: u64 = 4 << 20;
const SUM: u64 = SHA256_OUTPUT_LEN as u64;

impl Snapshot {
    /// It also takes a file that is decrypted already, and one of cctl 0.1.0, which has no signature.
    pub async fn open(path: &Path, keys: BackupKeys) -> Result<Self> {
        let path = path.to_owned();
        tokio::task::spawn_blocking(move || Self::read(&path, &keys)).await.expect("it does not panic")
    }

    /// The same, blocking.
    pub fn read(path: &Path, keys: &BackupKeys) -> Result<Self> {
        let (mut content, size) = decrypt(path, keys)?;
        let failed = |error: io::Error| damaged(path, error);
        let mut reader = BufReader::new(&mut content);
        let mut lines = [Vec::new(), Vec::new()];
        for line in &mut lines {
            (&mut reader).take(LONGEST_LINE).read_until(b'\n', line).map_err(failed)?;
        }
        let [header, keys] = lines;
        let start = (header.len() + keys.len()) as u64;
        let header: Value = serde_json::from_slice(&header).unwrap_or_default();
        if header["format"] != FORMAT {
            return Err(unreadable(path, "it does not start as a snapshot of cctl's does"));
        }
        let version = header["version"].as_u64().unwrap_or_default();
        if version > VERSION {
            let message =
                format!("{} has format {version}, and this cctl reads up to {VERSION}", path.display());
            return Err(Error::invalid_input(message, "use a newer cctl"));
        }
        let is_signed = version > 1;
        let trailer = SUM + if is_signed { signature::LENGTH } else { 0 };
        let data = start..content.seek(SeekFrom::End(0)).map_err(failed)?.saturating_sub(trailer);
        let (sum, mut stored) = (checksum(&mut content, &data).map_err(failed)?, Vec::new());
        (&mut content).take(trailer).read_to_end(&mut stored).map_err(failed)?;
        let sum = sum.filter(|sum| stored.starts_with(sum.as_ref()));
        let sum = sum.ok_or_else(|| damaged(path, "it does not match its checksum"))?;
        let description: Description =
            serde_json::from_value(header).map_err(|_| damaged(path, "its first line lacks something"))?;
        if is_signed && !signature::is_valid(&description.ca_certificate, &sum, &stored[SHA256_OUTPUT_LEN..])
        {
            return Err(damaged(path, "its signature is not that of the CA which it names"));
        }
        Ok(Self {
            info: SnapshotInfo { path: path.to_owned(), description, checksum: hex::encode(sum), size },
            is_signed,
            keys: cctl_host::text(&keys).trim().to_owned(),
            content: Mutex::new(content),
            data,
        })
    }

    /// etcd's part of the file. Only one reader may be in use at a time.
    pub(crate) fn data(&self) -> Result<impl AsyncRead + Unpin> {
        let sought = self.content.lock().expect("not poisoned").seek(SeekFrom::Start(self.data.start));
        sought.map_err(cctl_engine::Error::file("read", &self.info.path))?;
        Ok(tokio::io::AsyncReadExt::take(Reader(&self.content), self.data_size()))
    }

    pub(crate) fn data_size(&self) -> u64 {
        self.data.end - self.data.start
    }
}

/// It blocks, but only on a regular file, and for one chunk at a time.
struct Reader<'a>(&'a Mutex<Box<dyn Content>>);

impl AsyncRead for Reader<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut std::task::Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let read = self.0.lock().expect("not poisoned").read(buffer.initialize_unfilled());
        Poll::Ready(read.map(|length| buffer.advance(length)))
    }
}

/// The content, and the file's size.
fn decrypt(path: &Path, keys: &BackupKeys) -> Result<(Box<dyn Content>, u64)> {
    let failed = |error: io::Error| unreadable(path, error);
    let metadata = path.metadata().map_err(failed)?;
    // Opening a pipe would wait for its writer.
    if !metadata.is_file() {
        return Err(unreadable(path, "it is not a regular file"));
    }
    let mut file = BufReader::new(File::open(path).map_err(failed)?);
    if !file.fill_buf().map_err(failed)?.starts_with(AGE) {
        return Ok((Box::new(file), metadata.len()));
    }
    match Decryptor::new_buffered(file).and_then(|file| file.decrypt(keys.identities())) {
        Ok(content) => Ok((Box::new(content), metadata.len())),
        Err(DecryptError::NoMatchingKeys) => Err(Error::invalid_input(
            format!("none of the keys on this machine opens {}", path.display()),
            Hint::cli(
                "name the cluster's backup.key, or one of its SSH keys, with --backup-key. A key in an SSH agent cannot decrypt",
            ),
        )),
        Err(_) => Err(damaged(path, "its header cannot be decrypted")),
    }
}

fn unreadable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::invalid_input(
        format!("cannot read {}: {reason}", path.display()),
        "name a scheduled snapshot, or a file that `cctl etcd snapshot` wrote",
    )
}

fn damaged(path: &Path, reason: impl std::fmt::Display) -> Error {
    let hint = "use another snapshot, or another copy of this one";
    Error::invalid_input(format!("{} is damaged: {reason}", path.display()), hint)
}

/// The digest of all up to the end of the data, unless that fails the one with which etcd has ended it.
fn checksum(file: &mut impl Content, data: &Range<u64>) -> io::Result<Option<Digest>> {
    let Some(body) = data.end.checked_sub(data.start + SUM).filter(|length| *length > 0) else {
        return Ok(None);
    };
    let [mut whole, mut etcds] = [(); 2].map(|()| Context::new(&SHA256));
    file.rewind()?;
    feed(file, data.start, &mut [&mut whole])?;
    feed(file, body, &mut [&mut whole, &mut etcds])?;
    let mut stored = [0; SHA256_OUTPUT_LEN];
    file.read_exact(&mut stored)?;
    whole.update(&stored);
    Ok((etcds.finish().as_ref() == stored).then(|| whole.finish()))
}

fn feed(file: &mut impl Read, mut length: u64, digests: &mut [&mut Context]) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while length > 0 {
        let size = length.min(buffer.len() as u64);
        let chunk = &mut buffer[..size as usize];
        file.read_exact(chunk)?;
        digests.iter_mut().for_each(|digest| digest.update(chunk));
        length -= size;
    }
    Ok(())
}
