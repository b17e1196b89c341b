//! Finding an engine and checking its version.

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::process::Stdio;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, environment};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flavor {
    Terraform,
    Tofu,
}

impl Flavor {
    pub fn program(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
        }
    }

    /// The lowest version that the test suite runs.
    pub fn floor(self) -> Version {
        match self {
            Self::Terraform => Version(1, 9, 8),
            Self::Tofu => Version(1, 9, 1),
        }
    }
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Terraform => "Terraform",
            Self::Tofu => "OpenTofu",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(['.', '-', '+']).map(|part| part.parse().ok());
        Some(Self(parts.next()??, parts.next()??, parts.next()??))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// The engine that a user asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    Flavor(Flavor),
    Path(PathBuf),
}

impl FromStr for Choice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.to_ascii_lowercase().as_str() {
            "terraform" => Self::Flavor(Flavor::Terraform),
            "tofu" | "opentofu" => Self::Flavor(Flavor::Tofu),
            _ => Self::Path(text.into()),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Binary {
    pub path: PathBuf,
    pub flavor: Flavor,
    pub version: Version,
}

impl Binary {
    /// The chosen engine or, without a choice, Terraform and then OpenTofu from `PATH`.
    pub async fn find(choice: Option<&Choice>) -> Result<Self> {
        let candidates: Vec<PathBuf> = match choice {
            Some(Choice::Path(path)) => vec![path.clone()],
            Some(Choice::Flavor(flavor)) => vec![flavor.program().into()],
            None => vec!["terraform".into(), "tofu".into()],
        };
        let found = candidates.iter().find_map(|name| which::which(name).ok());
        let binary = Self::identify(found.ok_or(Error::NotFound { candidates })?).await?;
        binary.require("cctl", binary.flavor.floor())?;
        Ok(binary)
    }

    pub(crate) fn require(&self, feature: &'static str, needed: Version) -> Result<()> {
        if self.version >= needed {
            return Ok(());
        }
        Err(Error::TooOld { binary: self.clone(), feature, needed })
    }

    /// Asks the program, since either engine may be installed under the other's name.
    async fn identify(path: PathBuf) -> Result<Self> {
        let path = std::path::absolute(&path).map_err(Error::file("find", &path))?;
        let output = tokio::process::Command::new(&path)
            .arg("version")
            .env_clear()
            .envs(environment::for_child(None))
            // In a folder with providers, `version` would checksum them.
            .current_dir("/")
            .stdin(Stdio::null())
            .process_group(0)
            .output()
            .await
            .map_err(Error::file("run", &path))?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let identity = answer.lines().find_map(|line| {
            let (name, version) = line.split_once(" v")?;
            let mut flavors = [Flavor::Terraform, Flavor::Tofu].into_iter();
            let flavor = flavors.find(|flavor| flavor.to_string() == name)?;
            Some((flavor, Version::parse(version.trim())?))
        });
        match identity {
            Some((flavor, version)) => Ok(Self { path, flavor, version }),
            None => Err(Error::NotAnEngine { path }),
        }
    }
}

impl fmt::Display for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.flavor, self.version)
    }
}
