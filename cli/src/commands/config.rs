//! `cctl config`.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use cctl_cloud::Target;
use cctl_lifecycle::{Error, Kind, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use super::{Report, target_names};
use crate::context::Context;

const DEFAULT_NAME: &str = "demo";

#[derive(Subcommand)]
pub enum Command {
    /// Write a commented cctl.yaml. At a terminal, ask for what is missing
    Generate(Generate),
    /// Check cctl.yaml, offline
    Validate,
    /// Print the JSON Schema of cctl.yaml
    Schema,
}

#[derive(Args)]
pub struct Generate {
    /// Where the cluster runs
    #[arg(value_parser = target_names())]
    target: String,
    /// The cluster's name [default: demo]
    #[arg(long)]
    name: Option<String>,
    /// The region [default: the one in your environment, or else us-east-1]
    #[arg(long)]
    region: Option<String>,
    /// The nodes' image [default: a stock image, looked up at creation]
    #[arg(long)]
    image: Option<String>,
    /// Leave Kubernetes to the image. This version always does
    #[arg(long)]
    infrastructure_only: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let file = context.workspace.config_file().display().to_string();
        match self {
            Self::Generate(arguments) => arguments.run(context),
            Self::Validate => {
                let config = context.config()?;
                Ok(Report::new(format!("{file} is valid.\n"), json!({ "file": file, "name": config.name })))
            }
            Self::Schema => {
                let schema = cctl_config::schema().to_value();
                Ok(Report::new(format!("{schema:#}\n"), json!({ "schema": schema })))
            }
        }
    }
}

impl Generate {
    fn run(self, context: &Context) -> Result<Report> {
        let target = cctl_cloud::target(&self.target).expect("the parser knows the targets");
        let path = context.workspace.config_file();
        if path.exists() {
            return Err(exists(&path));
        }
        // Each value is checked alone, among good ones, so that a fault names its flag.
        let region = settle(context, "region", self.region.clone(), &target.default_region(), |region| {
            starter(target, DEFAULT_NAME, region, None)
        })?;
        let name = settle(context, "name", self.name.clone(), DEFAULT_NAME, |name| {
            starter(target, name, &region, None)
        })?;
        let text =
            starter(target, &name, &region, self.image.clone()).map_err(|hint| invalid("image", hint))?;
        write_new(&path, &text)?;

        if !self.infrastructure_only {
            context
                .terminal
                .notice("this version creates the infrastructure only, and installs no Kubernetes");
        }
        let file = path.display().to_string();
        let next = format!("cctl iam create {} --region {region} --prefix {name}", self.target);
        let text = format!(
            "Wrote {file} for the cluster {name} in {region}.\nNext: `{next}`, then `cctl create`.\n"
        );
        Ok(Report::new(text, json!({ "file": file, "name": name, "region": region })))
    }
}

/// The file for these values, or what to do about the first fault in it.
fn starter(target: &dyn Target, name: &str, region: &str, image: Option<String>) -> Result<String, String> {
    let (provider, instance_type) = target.starter(region.to_owned(), image);
    let text = cctl_config::starter(name, &provider, instance_type);
    cctl_config::parse(text.as_bytes(), &cctl_cloud::check)
        .map(|_| text)
        .map_err(|problems| problems[0].hint.clone())
}

/// A flag's value; or else the user's answer, once it is valid; or else the default.
fn settle(
    context: &Context,
    flag: &str,
    given: Option<String>,
    default: &str,
    check: impl Fn(&str) -> Result<String, String>,
) -> Result<String> {
    loop {
        let answer = if given.is_none() {
            context.terminal.input(&format!("The cluster's {flag}"), default)
        } else {
            None
        };
        let value = answer.as_deref().or(given.as_deref()).unwrap_or(default);
        match check(value) {
            Ok(_) => return Ok(value.to_owned()),
            Err(hint) if answer.is_some() => context.terminal.notice(&hint),
            Err(hint) => return Err(invalid(flag, hint)),
        }
    }
}

fn invalid(flag: &str, hint: String) -> Error {
    Error::new(Kind::Usage, format!("the value for --{flag} is not valid"), hint)
}

fn exists(path: &Path) -> Error {
    Error::new(Kind::Refused, format!("{} exists already", path.display()), "edit it, or move it away first")
}

/// Writes the whole file or nothing, and never over another.
fn write_new(path: &Path, text: &str) -> Result<()> {
    let written = std::path::absolute(path).and_then(|path| {
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let mut draft =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        Ok(draft.persist_noclobber(&path).map(drop)?)
    });
    match written {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => Err(exists(path)),
        other => Ok(other.map_err(cctl_engine::Error::file("write", path))?),
    }
}
