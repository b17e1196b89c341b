//! The engine that a run uses: found, held against the record, or downloaded.

use cctl_engine::{
    Binary, Choice, Engine,
    Error::{NotFound, TooOld},
    Flavor, Release,
};

use crate::record::Record;
use crate::store::Store;
use crate::{Consent, Error, Event, Lifecycle, Question, Result};

impl Lifecycle {
    pub async fn install_engine(&self, release: &Release) -> Result<Binary> {
        let progress = |transfer: cctl_cloud::Transfer| self.frontend.event(Event::Transfer(transfer));
        Ok(self.stop.unless_requested(release.install(&progress)).await??)
    }

    /// Any will do to read a remote record, which may then ask for the other.
    pub(crate) async fn find_engine(&self) -> Result<Engine> {
        let binary = match self.find_binary(self.engine.as_ref()).await {
            Err(missing @ (NotFound { .. } | TooOld { .. }))
                if !matches!(self.engine, Some(Choice::Path(_))) =>
            {
                let recorded = Store::local_record(&self.workspace)?.flavor();
                self.offer_engine(self.engine.as_ref().and_then(Choice::flavor).or(recorded))
                    .await?
                    .ok_or(missing)?
            }
            found => found?,
        };
        Ok(Engine { stop: self.stop.clone(), ..Engine::new(binary) })
    }

    /// The recorded engine, unless the user has asked to switch.
    pub(crate) async fn settle_engine(&self, found: Engine, record: &Record) -> Result<Engine> {
        let Some(recorded) = record.flavor().filter(|recorded| *recorded != found.binary.flavor) else {
            return Ok(found);
        };
        let other = found.binary.flavor;
        let refusal = |problem: String, remedy: &str| {
            let hint = format!(
                "{remedy} {}`, or switch for good with `--engine {} --switch-engine`",
                recorded.program(),
                other.program()
            );
            Error::refused(format!("this workspace runs on {recorded}, {problem}"), hint)
        };
        let binary = match (&self.engine, self.switch_engine) {
            (Some(_), true) => {
                self.notice(format!("switching from {recorded} to {other}"));
                return Ok(found);
            }
            (Some(_), false) => return Err(refusal(format!("and {other} was asked for"), "use `--engine")),
            (None, _) => match self.find_binary(Some(&Choice::Flavor(recorded))).await {
                Ok(binary) => Some(binary).filter(|binary| binary.flavor == recorded),
                Err(NotFound { .. }) => self.offer_engine(Some(recorded)).await?,
                Err(old @ TooOld { .. }) => Some(self.offer_engine(Some(recorded)).await?.ok_or(old)?),
                Err(error) => return Err(error.into()),
            },
        };
        let missing = || refusal("which is not on PATH".into(), "run `cctl engine install");
        Ok(Engine { binary: binary.ok_or_else(missing)?, ..found })
    }

    async fn find_binary(&self, choice: Option<&Choice>) -> cctl_engine::Result<Binary> {
        let backend = self.wanted_location().and_then(|location| location.backend("record"));
        Binary::find_for(choice, backend.as_ref()).await
    }

    /// `None` if there is none to offer, or nobody to take it.
    async fn offer_engine(&self, flavor: Option<Flavor>) -> Result<Option<Binary>> {
        let release =
            self.releases.iter().find(|release| flavor.is_none_or(|flavor| flavor == release.flavor));
        let Some(release) = release.filter(|_| self.frontend.consent() != Consent::Absent) else {
            return Ok(None);
        };
        self.confirm(Question::Download(release)).await?;
        self.install_engine(release).await.map(Some)
    }
}
