//! `cctl support-bundle`.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Write};
use std::path::PathBuf;

use cctl_lifecycle::Result;
use cctl_lifecycle::ops::{self, SupportBundle};
use clap::Args;
use jiff::Timestamp;
use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::Report;
use crate::context::Context;
use crate::new_file;
use crate::render::{self, paint};

#[derive(Args)]
pub struct Arguments {
    /// It must not exist yet [default: cctl-support-TIME.zip]
    file: Option<PathBuf>,
}

impl Arguments {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let by_time = || Timestamp::now().strftime("cctl-support-%Y%m%dT%H%M%SZ.zip").to_string().into();
        let path = self.file.unwrap_or_else(by_time);
        new_file::check_is_new(&path)?;
        let SupportBundle { files, not_checked } =
            ops::support_bundle(&context.invocation_without_downloads()?).await?;
        new_file::write(&path, &archive(&files).map_err(cctl_engine::Error::file("write", &path))?, 0o600)?;

        let file = path.display().to_string();
        let mut text = format!(
            "{} {} to {}.\nSecrets are masked, but names and addresses are not. Read it before you pass it on.\n",
            paint::good("Wrote"),
            render::count(files.len(), "file"),
            render::harmless(&file)
        );
        for reason in &not_checked {
            text += &format!("{} {}\n", paint::warning("left out:"), render::harmless(reason));
        }
        let contents = Vec::from_iter(files.keys());
        Ok(Report::new(text, json!({ "file": file, "contents": contents, "notChecked": not_checked })))
    }
}

fn archive(files: &BTreeMap<String, String>) -> io::Result<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        writer.start_file(name, SimpleFileOptions::default().unix_permissions(0o600))?;
        writer.write_all(text.as_bytes())?;
    }
    Ok(writer.finish()?.into_inner())
}
