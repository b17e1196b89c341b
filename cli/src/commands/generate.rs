//! `cctl config generate`.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cctl_cloud::{Imported, Target};
use cctl_config::Problem;
use cctl_engine::tfvars::Variables;
use cctl_lifecycle::{Error, Kind, Result};
use clap::Args;
use serde_json::{Value, json};

use super::{Report, target_names};
use crate::context::Context;
use crate::render;

const DEFAULT_NAME: &str = "demo";

#[derive(Args)]
pub struct Arguments {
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
    /// Take the settings from an existing terraform.tfvars
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "region", "image"])]
    from_tfvars: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, context: &Context) -> Result<Report> {
        let target = cctl_cloud::target(&self.target).expect("the parser knows the targets");
        let path = context.workspace.config_file();
        if path.exists() {
            return Err(exists(&path));
        }
        let Imported { config, left_out } = match &self.from_tfvars {
            Some(file) => import(target, file)?,
            None => self.starter(context, target)?,
        };
        let yaml = config.to_yaml();
        write_new(&path, &yaml)?;
        if !self.infrastructure_only {
            context
                .terminal
                .notice("this version creates the infrastructure only, and installs no Kubernetes");
        }

        let (file, name, region) = (path.display().to_string(), &config.name, target.region(&config));
        let mut text = format!("Wrote {file} for the cluster {name} in {region}.\n");
        text.extend(
            left_out.iter().map(|(key, reason)| format!("Not carried over: `{key}`, since {reason}.\n")),
        );
        let problems = problems(&yaml);
        text.extend(problems.iter().map(|problem| {
            format!("To mend in line {}: {}; {}.\n", problem.line, problem.message, problem.hint)
        }));
        text += &match target.named_identities(&config) {
            _ if !problems.is_empty() => "Next: mend that, then `cctl config validate`.\n".to_owned(),
            Some(_) => "Next: `cctl create`, which makes a new cluster.\n".to_owned(),
            None => format!(
                "Next: `cctl iam create {} --region {region} --prefix {name}`, then `cctl create`.\n",
                self.target
            ),
        };
        let left_out: Value =
            left_out.iter().map(|(key, reason)| json!({ "key": key, "reason": reason })).collect();
        Ok(Report::new(
            render::harmless(&text),
            json!({ "file": file, "name": name, "region": region, "leftOut": left_out, "problems": problems }),
        ))
    }

    fn starter(&self, context: &Context, target: &dyn Target) -> Result<Imported> {
        // Each value is checked alone, among good ones, so that a fault names its flag.
        let check = |name: &str, region: &str, image| {
            problems(&target.starter(name, region, image).to_yaml())
                .pop()
                .map_or(Ok(()), |problem| Err(problem.hint))
        };
        let region = settle(context, "region", self.region.clone(), &target.default_region(), |region| {
            check(DEFAULT_NAME, region, None)
        })?;
        let name =
            settle(context, "name", self.name.clone(), DEFAULT_NAME, |name| check(name, &region, None))?;
        check(&name, &region, self.image.as_deref()).map_err(|hint| invalid("image", hint))?;
        Ok(Imported { config: target.starter(&name, &region, self.image.as_deref()), left_out: Vec::new() })
    }
}

fn import(target: &dyn Target, file: &Path) -> Result<Imported> {
    let imported = Variables::load(file)
        .map_err(cctl_cloud::Error::from)
        .and_then(|variables| target.config_from(&variables));
    imported.map_err(|error| {
        let hint = format!("mend it, and check that it is a variables file of an {} cluster", target.name());
        Error::new(Kind::Usage, format!("{}: {error}", file.display()), hint)
    })
}

fn problems(yaml: &str) -> Vec<Problem> {
    cctl_config::parse(yaml.as_bytes(), &cctl_cloud::check).err().unwrap_or_default()
}

/// A flag's value; or else the user's answer, once it is valid; or else the default.
fn settle(
    context: &Context,
    flag: &str,
    given: Option<String>,
    default: &str,
    check: impl Fn(&str) -> Result<(), String>,
) -> Result<String> {
    loop {
        let answer = if given.is_none() {
            context.terminal.input(&format!("The cluster's {flag}"), default)
        } else {
            None
        };
        let value = answer.as_deref().or(given.as_deref()).unwrap_or(default);
        match check(value) {
            Ok(()) => return Ok(value.to_owned()),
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
