//! OpenStack: not built yet.

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_config::{Config, Flaw};
use cctl_engine::tfvars::Variables;
use cctl_engine::{Address, Change, Secrets, State};

use crate::{
    Cloud, ClusterInputs, GroupSummary, Imported, OwnVariables, Part, Place, Profile, Result, Setting, Target,
};

pub(crate) struct OpenStack;

#[async_trait]
impl Target for OpenStack {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "openstack",
            features: &[],
            region: Setting { key: "region", variables: &[], example: "RegionOne", is_required: true },
            scope: None,
        }
    }

    fn advice(&self, _: &str) -> Option<&'static str> {
        None
    }

    fn starter(&self, _: &str, _: &Place, _: Option<&str>) -> Config {
        todo!()
    }

    fn check(&self, _: &Config) -> Vec<Flaw> {
        todo!()
    }

    fn place(&self, _: &Config) -> Place {
        todo!()
    }

    fn variables(&self, _: &ClusterInputs) -> Result<OwnVariables> {
        todo!()
    }

    fn config_from(&self, _: &Variables) -> Result<Imported> {
        todo!()
    }

    fn part(&self, _: &Address) -> Part {
        todo!()
    }

    fn effect(&self, _: &Change) -> Option<&'static str> {
        todo!()
    }

    fn node_groups(&self, _: &State) -> BTreeMap<String, GroupSummary> {
        todo!()
    }

    fn facts(&self, _: &State) -> Vec<(&'static str, String)> {
        todo!()
    }

    fn is_passing(&self, _: &str) -> bool {
        todo!()
    }

    async fn connect(&self, _: &Place, _: &Secrets) -> Result<Box<dyn Cloud>> {
        todo!()
    }
}
