//! The file that marks a workspace as that of `mini up`, and lists what `mini down` may remove.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use cctl_engine::files;
use cctl_lifecycle::ops::Status;
use cctl_lifecycle::{Code, Consent, Error, Event, Frontend, Question, Result, Workspace};
use serde::{Deserialize, Serialize};

use crate::commands::kubeconfig::shell_word;
use crate::terminal::Terminal;

const FILE_NAME: &str = "cctl-mini.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Inventory {
    version: Version,
    /// Each `NAME-UID`. There are several if `cctl terminate` removed one.
    pub clusters: BTreeSet<String>,
    /// A later shell may have another KUBECONFIG.
    pub kubeconfigs: BTreeSet<PathBuf>,
}

/// That of the file's format. A later one is refused as unknown.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Version {
    #[default]
    V1,
}

#[derive(Clone)]
pub struct Claim {
    pub folder: PathBuf,
    is_named: bool,
}

impl Claim {
    /// The folder that -C names, or else the usual one. It must be unused, or made by `mini up`.
    pub fn find(named: Option<PathBuf>) -> Result<Self> {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let is_named = named.is_some();
        let folder = named.or(state.map(|state| state.join("cctl/mini")));
        let folder = folder.and_then(|folder| std::path::absolute(folder).ok()).ok_or_else(|| {
            Error::new(
                Code::InvalidArguments,
                "there is no folder for the local cluster",
                "set HOME, or name one with -C",
            )
        })?;
        let claim = Self { folder, is_named };
        match !claim.exists() && claim.parts().iter().any(|part| part.symlink_metadata().is_ok()) {
            true => Err(claim.foreign("a workspace")),
            false => Ok(claim),
        }
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::new(&self.folder)
    }

    /// How other commands reach this workspace.
    pub fn cctl(&self) -> String {
        format!("cctl -C {}", shell_word(&self.folder))
    }

    /// How `mini` reaches it.
    pub fn mini(&self) -> String {
        if self.is_named { format!("{} mini", self.cctl()) } else { "cctl mini".into() }
    }

    pub fn exists(&self) -> bool {
        self.file().exists()
    }

    /// Someone may have run `cctl create` here since.
    pub fn check(&self, status: &Status) -> Result<()> {
        let clusters = self.read()?.clusters;
        let mut stacks =
            status.cluster.iter().chain(&status.iam).map(|stack| stack.entry.identity.full_name());
        stacks.find(|name| !clusters.contains(name)).map_or(Ok(()), |name| Err(self.foreign(&name)))
    }

    pub fn read(&self) -> Result<Inventory> {
        let Some(bytes) = files::read(&self.file())? else { return Ok(Inventory::default()) };
        serde_json::from_slice(&bytes).map_err(|error| {
            let hint = format!("run `{} terminate`, then remove that folder", self.cctl());
            Error::new(Code::FileDamaged, format!("{} is damaged: {error}", self.file().display()), hint)
        })
    }

    pub fn note(&self, change: impl FnOnce(&mut Inventory)) -> Result<()> {
        let mut made = self.read()?;
        change(&mut made);
        let text = serde_json::to_string_pretty(&made).map_err(std::io::Error::from);
        Ok(files::write(&self.file(), text.map_err(cctl_engine::Error::file("write", &self.file()))?)?)
    }

    /// The folder stays if it holds other files.
    pub fn remove(&self) -> Result<()> {
        self.parts().iter().chain([&self.file()]).try_for_each(|part| files::remove(part))?;
        let _ = std::fs::remove_dir(&self.folder);
        Ok(())
    }

    fn file(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    fn parts(&self) -> [PathBuf; 2] {
        [self.workspace().data(""), self.workspace().config_file()]
    }

    fn foreign(&self, what: &str) -> Error {
        Error::new(
            Code::FileExists,
            format!("{} holds {what} that `cctl mini up` did not make", self.folder.display()),
            "check -C, or use `cctl create` and `cctl terminate` there",
        )
    }
}

/// Agrees to the plan of `mini up`, once the cluster's name is noted: no kill can come between.
pub struct Claimant {
    pub claim: Claim,
    pub terminal: Arc<Terminal>,
}

#[async_trait]
impl Frontend for Claimant {
    fn event(&self, event: Event<'_>) {
        self.terminal.event(event);
    }

    fn consent(&self) -> Consent {
        Consent::Askable
    }

    async fn ask(&self, question: &Question<'_>) -> bool {
        let proposal = match question {
            Question::Apply(proposal) => proposal,
            Question::Download(_) | Question::DownloadHelm(_) => {
                return self.terminal.consent() == Consent::Given || self.terminal.ask(question).await;
            }
            _ => return false,
        };
        let noted = self.claim.note(|made| made.clusters.extend([proposal.identity.full_name()]));
        noted.inspect_err(|error| self.terminal.notice(&error.to_string())).is_ok()
    }
}
