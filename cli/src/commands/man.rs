//! `cctl man`.

use std::path::PathBuf;

use cctl_lifecycle::Result;
use clap::{Args, CommandFactory};
use serde_json::json;

use super::Report;
use crate::render;

#[derive(Args)]
pub struct Arguments {
    /// Such as ~/.local/share/man/man1. Earlier pages of cctl in it are replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Arguments {
    pub fn run(self) -> Result<Report> {
        let written = std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(crate::Arguments::command(), &self.folder));
        written.map_err(cctl_engine::Error::file("write to", &self.folder))?;
        let folder = self.folder.display().to_string();
        let text = format!("Wrote a page for each command to {folder}.\n");
        Ok(Report::new(render::harmless(&text), json!({ "folder": folder })))
    }
}
