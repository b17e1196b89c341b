//! Having Kubernetes give back the load balancers that it made.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::script::quote;
use crate::{Api, Error, Result};

/// Longer waits are not worth it, since the sweep removes what is left.
const REACH: Duration = Duration::from_secs(60);
const RELEASE: Duration = Duration::from_secs(180);

impl Api<'_> {
    /// Deletes each Service of the type LoadBalancer, and waits until its controller has let it go.
    /// `deleted` hears of each as `NAMESPACE/NAME`.
    pub async fn release_load_balancers(&self, deleted: &dyn Fn(&str)) -> Result<()> {
        let list = async || self.list::<Value>("services -A --field-selector spec.type=LoadBalancer").await;
        let services =
            timeout(REACH, list()).await.map_err(|_| Error::ApiDown("none answered in time".into()))??;
        let release = async {
            for service in &services {
                let [namespace, name] =
                    ["namespace", "name"].map(|key| service["metadata"][key].as_str().unwrap_or_default());
                let delete = "kubectl delete service --wait=false --ignore-not-found";
                self.run(&format!("{delete} -n {} {}", quote(namespace), quote(name))).await?;
                deleted(&format!("{namespace}/{name}"));
            }
            // One that a controller has made anew is left to the sweep.
            let is_old =
                |now: &Value| services.iter().any(|old| old["metadata"]["uid"] == now["metadata"]["uid"]);
            while !services.is_empty() && list().await?.iter().any(is_old) {
                sleep(Duration::from_secs(2)).await;
            }
            Ok(())
        };
        let slow = || {
            Error::failed(
                "its controller has not let every Service go in time",
                "look at that controller's log",
            )
        };
        timeout(RELEASE, release).await.map_err(|_| slow())?
    }
}
