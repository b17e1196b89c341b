//! `cctl assets`.

use std::path::{Component, Path, PathBuf};

use cctl_cloud::Architecture;
use cctl_config::Mirrors;
use cctl_kubernetes::assets::{Assets, IMAGE_LIST};
use cctl_lifecycle::ops;
use cctl_lifecycle::{Result, Workspace};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use serde_json::json;

use super::Report;
use crate::context::Context;
use crate::render::{self, paint};

#[derive(Args)]
pub struct Arguments {
    /// Only the programs for nodes of this architecture [default: those of the running nodes, or both]
    #[arg(long, global = true, value_parser = architectures())]
    architecture: Vec<Architecture>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Download the files into a folder that can serve as a mirror
    Download {
        /// The folder. Files that it has already are kept if their checksum is right
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Download from the makers' servers, whatever `kubernetes.mirrors` says
        #[arg(long)]
        no_mirrors: bool,
    },
}

fn architectures() -> impl TypedValueParser<Value = Architecture> {
    PossibleValuesParser::new(["amd64", "arm64"])
        .map(|name| if name == "arm64" { Architecture::Arm64 } else { Architecture::Amd64 })
}

impl Arguments {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let (mut config, invocation) = (context.config()?, context.invocation_without_downloads()?);
        let Some(Command::Download { folder, no_mirrors }) = self.command else {
            let assets = ops::assets(&invocation, &config, &self.architecture, false).await?;
            return Ok(Report::new(list(&assets), json!(assets)));
        };
        if let Some(mirrors) = config.kubernetes.as_mut().map(|kubernetes| &mut kubernetes.mirrors) {
            // The config may name this very folder already, which cannot be its own source.
            mirrors.addons.retain(|_, mirror| !is_within(&context.workspace, mirror, &folder));
            if no_mirrors {
                *mirrors = Mirrors::default();
            }
        }
        let assets = ops::assets(&invocation, &config, &self.architecture, true).await?;
        ops::download_assets(&invocation, &assets, &folder).await?;
        let mut json = json!(assets);
        json["folder"] = folder.display().to_string().into();
        Ok(Report::new(next_steps(&assets, &folder), json))
    }
}

fn is_within(workspace: &Workspace, mirror: &str, folder: &Path) -> bool {
    // The folder need not exist yet, so `..` is resolved by name.
    let resolved = |path: &Path| {
        let mut whole = PathBuf::new();
        for part in std::path::absolute(path).unwrap_or_default().components() {
            if part == Component::ParentDir {
                whole.pop();
            } else {
                whole.push(part);
            }
        }
        whole
    };
    !mirror.contains("://") && resolved(&workspace.path(mirror)).starts_with(resolved(folder))
}

fn list(Assets { files, images, .. }: &Assets) -> String {
    if files.is_empty() {
        return "This config has no `kubernetes`, so it needs no files and no images.\n".to_owned();
    }
    let mut text = format!("{}\n", paint::strong("Files, each after its SHA-256"));
    for file in files {
        text += &format!(
            "  {:64}  {}\n",
            file.sha256.as_deref().unwrap_or("not known in advance"),
            render::harmless(&file.url)
        );
    }
    let rows = images.iter().map(|asset| {
        let architectures: Vec<_> = asset.image.architectures.iter().map(ToString::to_string).collect();
        vec![render::harmless(&asset.image.reference), architectures.join(", "), asset.needed_by.clone()]
    });
    text + &format!("\n{}\n{}", paint::strong("Images"), render::table("  ", &Vec::from_iter(rows)))
}

fn next_steps(assets: &Assets, folder: &Path) -> String {
    let folder = render::harmless(folder.display().to_string().trim_end_matches('/'));
    let has_oci = assets.files.iter().any(|file| file.url.starts_with("oci://"));
    let path = json!(format!("{folder}/"));
    let oci = if has_oci { format!(", \"oci://\": {path}") } else { String::new() };
    format!(
        "{} {} in {folder}. To use them, set these under `kubernetes.mirrors`:\n{}",
        paint::good("Saved"),
        render::count(assets.files.len(), "file"),
        render::table(
            "  ",
            &[
                [
                    "addons",
                    &format!("{{ \"https://\": {path}{oci} }}, with the path from the folder of cctl.yaml")
                ],
                ["binaries", &format!("the URL at which your nodes reach {folder}/dl.k8s.io")],
                [
                    "images",
                    &format!("a registry to which you have copied the images in {folder}/{IMAGE_LIST}")
                ],
            ]
            .map(|row| row.map(str::to_owned).into()),
        )
    )
}
