//! Amazon Web Services.

mod advice;
mod api;
mod find;
mod http;
mod kind;
mod limits;
mod lookup;
mod mark;
mod outputs;
mod parts;
mod remove;
mod to_config;
mod variables;
mod xml;

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_config::{Config, Flaw, Provider};
use cctl_engine::{Address, Change, Secrets, Source, State, tfvars};

use cctl_engine::tfvars::Variables;

use self::api::{Api, STS};
use self::variables::{ClusterVariables, IamVariables};
use crate::{
    Cloud, ClusterInputs, Found, GroupSummary, Identity, Imported, NodeIdentities, Part, Pins, Result, Stack,
    Target, Unset,
};

pub(crate) struct Aws;

fn settings(config: &Config) -> &cctl_config::Aws {
    let Provider::Aws(settings) = &config.provider;
    settings
}

#[async_trait]
impl Target for Aws {
    fn name(&self) -> &'static str {
        "aws"
    }

    fn default_region(&self) -> String {
        let named =
            ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| std::env::var(name).ok());
        named.filter(|region| !region.is_empty()).unwrap_or_else(|| "us-east-1".to_owned())
    }

    fn starter(&self, name: &str, region: &str, image: Option<&str>) -> Config {
        let (region, image) = (region.to_owned(), image.map(str::to_owned));
        let provider =
            Provider::Aws(cctl_config::Aws { region, image, instance_profiles: None, enable_snp: false });
        Config::starter(name, provider, "m6a.large")
    }

    fn check(&self, config: &Config) -> Vec<Flaw> {
        limits::check(config)
    }

    fn check_iam(&self, region: &str, prefix: &str) -> Result<()> {
        limits::check_iam(region, prefix)
    }

    fn region<'a>(&self, config: &'a Config) -> &'a str {
        &settings(config).region
    }

    fn named_identities(&self, config: &Config) -> Option<NodeIdentities> {
        let profiles = settings(config).instance_profiles.as_ref()?;
        Some(outputs::Iam::new(profiles).into())
    }

    fn made_identities(&self, iam: &State) -> Option<NodeIdentities> {
        outputs::Iam::read(iam).map(NodeIdentities::from)
    }

    fn cluster_source(&self, inputs: &ClusterInputs) -> Result<Source> {
        let variables = tfvars::to_string(&ClusterVariables::new(inputs))?;
        Ok(Source { templates: cctl_templates::cluster(self.name()), variables })
    }

    fn offline_source(
        &self,
        config: &Config,
        node_identities: Option<&NodeIdentities>,
    ) -> Result<(Source, Vec<Unset>)> {
        let variables = ClusterVariables::from_config(config, node_identities);
        let source = Source {
            templates: cctl_templates::cluster(self.name()),
            variables: tfvars::to_string(&variables)?,
        };
        Ok((source, variables.unset()))
    }

    fn config_from(&self, variables: &Variables) -> Result<Imported> {
        to_config::to_config(variables)
    }

    fn iam_source(&self, identity: &Identity, tags: &BTreeMap<String, String>) -> Result<Source> {
        let variables = tfvars::to_string(&IamVariables::new(identity, tags))?;
        Ok(Source { templates: cctl_templates::iam(self.name()), variables })
    }

    fn part(&self, address: &Address) -> Part {
        parts::part(address)
    }

    fn replaced_with(&self, tainted: &Address) -> Option<Address> {
        parts::replaced_with(tainted)
    }

    fn effect(&self, change: &Change) -> Option<&'static str> {
        parts::effect(change)
    }

    fn is_echo(&self, attribute: &str) -> bool {
        attribute.contains("tags_all")
    }

    fn node_groups(&self, cluster: &State) -> BTreeMap<String, GroupSummary> {
        outputs::node_groups(cluster)
    }

    fn advice(&self, error: &str) -> Option<&'static str> {
        advice::for_error(error)
    }

    fn is_passing(&self, error: &str) -> bool {
        // A `DependencyViolation` is not among them: the provider has waited that out for minutes.
        ["InUse", "InProgress", "DeleteConflict", "IncorrectState"].iter().any(|code| error.contains(code))
    }

    async fn connect(&self, region: &str, secrets: &Secrets) -> Result<Box<dyn Cloud>> {
        let api = Api::new(region, secrets.clone()).await?;
        let account = api.call(&STS, "GetCallerIdentity", &[]).await?.text("Account").to_owned();
        Ok(Box::new(Region { api, account }))
    }
}

struct Region {
    api: Api,
    account: String,
}

#[async_trait]
impl Cloud for Region {
    fn account(&self) -> &str {
        &self.account
    }

    async fn pin(&self, config: &Config, pinned: Option<&Pins>) -> Result<Pins> {
        lookup::pin(&self.api, config, pinned).await
    }

    async fn find(&self, stack: Stack, identity: &Identity) -> Result<Vec<Found>> {
        match stack {
            // Anyone's load balancer that is deleted just now fails the listing of all their tags.
            Stack::Cluster => match find::cluster(&self.api, identity).await {
                Err(error) if error.is_passing() => find::cluster(&self.api, identity).await,
                found => found,
            },
            Stack::Iam => find::iam(&self.api, identity).await,
        }
    }

    async fn remove(&self, found: &Found) -> Result<()> {
        remove::remove(&self.api, found).await
    }

    async fn nodes_using(&self, identities: &NodeIdentities) -> Result<Vec<String>> {
        find::nodes_using(&self.api, identities).await
    }
}
