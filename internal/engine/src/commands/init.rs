//! `init`, run only when something that it depends on has changed.

use sha2::{Digest, Sha256};

use super::{Call, Kind};
use crate::module::{BACKEND_SETTINGS, INITIALISED};
use crate::{Engine, Error, Event, Module, Observer, Result, Source, files};

impl Engine {
    pub async fn init(&self, module: &Module, observer: Observer<'_>) -> Result<()> {
        let Some(fingerprint) = self.outdated(module)? else {
            return Ok(());
        };
        // Templates pin exact provider versions, so `-upgrade` only ever follows the templates.
        let call = Call::new(self, module, "init", Kind::Work).arg("-json").arg("-upgrade");
        // The lock file never leaves this machine, so it needs no checksums for other platforms.
        let is_noise = |event: &Event| matches!(event, Event::Diagnostic(warning) if warning.summary.starts_with("Incomplete lock file"));
        call.stream(&|event| {
            if !is_noise(&event) {
                observer(event)
            }
        })
        .await?;
        files::write(&module.folder().join(INITIALISED), fingerprint)
    }

    /// Makes an empty module in which the `state` commands reach a backend, without providers.
    pub async fn connect(&self, module: &Module) -> Result<()> {
        module.write(&Source::default())?;
        let Some(fingerprint) = self.outdated(module)? else {
            return Ok(());
        };
        // `init` saves the backend's settings, then installs the providers that the state names.
        // An empty plugin folder makes that second half fail at once.
        let settings = module.folder().join(BACKEND_SETTINGS);

        files::create_folder(&module.folder().join(".terraform/no-plugins"))?;
        let call = Call::new(self, module, "init", Kind::Bookkeeping).arg("-json");
        match call.arg("-plugin-dir=.terraform/no-plugins").stream(&drop).await {
            Err(Error::Failed(_)) if settings.exists() => {}
            other => drop(other?),
        }
        files::write(&module.folder().join(INITIALISED), fingerprint)
    }

    pub fn is_initialised(&self, module: &Module) -> Result<bool> {
        let mark = files::read(&module.folder().join(INITIALISED))?;
        Ok(mark == Some(self.fingerprint(module)?) && module.has_its_providers()?)
    }

    /// The fingerprint to record after `init`, or `None` if the last one still holds.
    fn outdated(&self, module: &Module) -> Result<Option<Vec<u8>>> {
        if self.is_initialised(module)? {
            return Ok(None);
        }
        files::remove(&module.folder().join(INITIALISED))?;
        // Knowing of no earlier backend, the engine does not offer to move a state. cctl does that.
        files::remove(&module.folder().join(BACKEND_SETTINGS))?;
        self.fingerprint(module).map(Some)
    }

    /// All that `init` depends on.
    fn fingerprint(&self, module: &Module) -> Result<Vec<u8>> {
        let mut hash = Sha256::new_with_prefix(format!("{} {}", self.binary, std::env::consts::ARCH));
        hash.update(std::env::consts::OS);
        if let Some(backend) = module.backend() {
            if let Some((feature, needed)) = backend.requirement() {
                self.binary.require(feature, needed)?;
            }
            hash.update(backend.to_hcl());
        }
        for (path, content) in module.read()?.templates {
            hash.update(path.as_os_str().as_encoded_bytes());
            hash.update(Sha256::digest(content));
        }
        Ok(hash.finalize().to_vec())
    }
}
