//! `cctl config generate`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cctl_cloud::{Feature, Imported, Place, Target};
use cctl_config::{AllowedSources, Config, Kubernetes, Problem, Provider, RemoteState};
use cctl_engine::tfvars::Variables;
use cctl_lifecycle::{Code, Error, Result};
use clap::Args;
use serde_json::{Value, json};

use super::place::{MorePlaceFlags, PlaceFlags, foreign};
use super::{Report, target_names};
use crate::context::Context;
use crate::{new_file, render, schema_file};

const DEFAULT_NAME: &str = "demo";

#[derive(Args)]
pub struct Arguments {
    /// Where the cluster runs. At a terminal, cctl asks for it
    #[arg(value_parser = target_names())]
    target: Option<String>,
    /// The cluster's name [default: demo]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    place: PlaceFlags,
    #[command(flatten)]
    more_place: MorePlaceFlags,
    /// On a cloud, the nodes' size
    #[arg(long, value_name = "TYPE")]
    instance_type: Option<String>,
    /// The nodes' image [default: a stock image, looked up at creation]
    #[arg(long)]
    image: Option<String>,
    /// The release of Kubernetes [default: the newest that all add-ons support]
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["infrastructure_only", "from_tfvars"])]
    kubernetes_version: Option<String>,
    /// The addresses or ranges that may reach the API and SSH, separated by commas. At a terminal, cctl asks for them [default: 0.0.0.0/0]
    #[arg(long, value_name = "RANGES")]
    allowed_sources: Option<String>,
    /// On AWS, Azure and GCP, keep the state in this bucket or storage account. At a terminal, cctl asks for it
    #[arg(long, value_name = "NAME")]
    state_bucket: Option<String>,
    /// Install no Kubernetes, for an image that bootstraps itself
    #[arg(long)]
    infrastructure_only: bool,
    /// Take the settings from an existing terraform.tfvars
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "place", "cloud", "uri", "instance_type", "image"])]
    from_tfvars: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, context: &Context) -> Result<Report> {
        let path = context.workspace.config_file();
        new_file::check_is_new(&path)?;
        let target = self.target(context)?;
        let Imported { mut config, left_out } = match &self.from_tfvars {
            Some(file) => import(target, file)?,
            None => self.starter(context, target)?,
        };
        if self.infrastructure_only {
            config.kubernetes = None;
        }
        config.network.allowed_sources = self.allowed_sources(context, &config)?;
        config.state = self.state(context, target, &config)?;
        let yaml = schema_file::provide(&context.workspace)? + &config.to_yaml_with_sources();
        new_file::write(&path, yaml.as_bytes(), 0o666)?;
        if let Some(ports) = open_ports(&config) {
            context.terminal.notice(&format!(
                "{ports} will be open to the whole internet. To limit that, edit `network.allowedSources` in cctl.yaml"
            ));
        }

        let (file, name, region) =
            (path.display().to_string(), &config.name, target.config.place(&config).region);
        let mut text = format!("Wrote {file} for the cluster {name} in {region}.\n");
        text.extend(
            left_out.iter().map(|(key, reason)| format!("Not carried over: `{key}`, since {reason}.\n")),
        );
        let problems = problems(&yaml);
        text.extend(problems.iter().map(|problem| {
            format!("To mend in line {}: {}; {}.\n", problem.line, problem.message, problem.hint)
        }));
        let needs_iam = target.iam.is_some_and(|iam| iam.named(&config).is_none());
        let steps =
            [config.state.as_ref().map(|_| "`cctl state init`"), needs_iam.then_some("`cctl iam create`")];
        text += &match Vec::from_iter(steps.into_iter().flatten()).join(", ") {
            _ if !problems.is_empty() => "Next: mend that, then `cctl config validate`.\n".to_owned(),
            steps if steps.is_empty() => "Next: `cctl create`, which makes a new cluster.\n".to_owned(),
            steps => format!("Next: {steps}, then `cctl create`.\n"),
        };
        if config.state.is_none() && RemoteState::in_bucket(&config, name).is_some() {
            text +=
                "Only cctl-data will have the state. For a bucket, set `state:` and run `cctl state init`.\n";
        }
        let left_out: Value =
            left_out.iter().map(|(key, reason)| json!({ "key": key, "reason": reason })).collect();
        Ok(Report::new(
            render::harmless(&text),
            json!({ "file": file, "name": name, "region": region, "leftOut": left_out, "problems": problems }),
        ))
    }

    fn target(&self, context: &Context) -> Result<&'static Target> {
        let names = cctl_cloud::TARGETS.iter().map(|target| target.name()).collect::<Vec<_>>().join(", ");
        loop {
            let asked = || context.terminal.input(&format!("Where the cluster runs ({names})"), None);
            let missing = || {
                Error::new(Code::InvalidArguments, "the target is missing", format!("add one of: {names}"))
            };
            let name = self.target.clone().or_else(asked).ok_or_else(missing)?;
            match cctl_cloud::target(&name.to_lowercase()) {
                Some(target) => return Ok(target),
                None => context.terminal.notice(&format!("use one of: {names}")),
            }
        }
    }

    /// cctl does not suggest this machine's public address, which only an outside service could tell it.
    fn allowed_sources(&self, context: &Context, config: &Config) -> Result<AllowedSources> {
        const PROMPT: &str = "Who may reach the API and SSH, this machine included \
            (ranges such as 192.0.2.0/24, or 0.0.0.0/0 for everyone)";
        if let Some(given) = &self.allowed_sources {
            return read_sources(config, given).map_err(|hint| invalid("allowed-sources", hint));
        }
        // A variables file may have chosen already.
        let present = &config.network.allowed_sources;
        let is_undecided = is_public(config) && *present == AllowedSources::default();
        while let Some(answer) = is_undecided.then(|| context.terminal.input(PROMPT, None)).flatten() {
            match read_sources(config, &answer) {
                Ok(sources) => return Ok(sources),
                Err(hint) => context.terminal.notice(&hint),
            }
        }
        Ok(present.clone())
    }

    fn state(&self, context: &Context, target: &Target, config: &Config) -> Result<Option<RemoteState>> {
        let has_buckets = RemoteState::in_bucket(config, &config.name).is_some();
        let ask = || {
            let prompt = "A bucket for the state, so that it outlives this folder (or `none`)";
            context.terminal.input(prompt, Some("none")).filter(|answer| answer != "none")
        };
        match self.state_bucket.clone() {
            Some(_) if !has_buckets => Err(foreign(target.profile, "state-bucket")),
            given => Ok(given
                .or_else(|| has_buckets.then(ask)?)
                .and_then(|bucket| RemoteState::in_bucket(config, &bucket))),
        }
    }

    fn starter(&self, context: &Context, target: &Target) -> Result<Imported> {
        let profile = target.profile;
        let (region, scope) = self.place.given(profile, self.more_place.given())?;
        if self.instance_type.is_some() && !profile.has(Feature::InstanceTypes) {
            return Err(foreign(profile, "instance-type"));
        }
        // Each value is checked alone, among good ones, so that a fault names its flag.
        let check =
            |config: Config| problems(&config.to_yaml()).pop().map_or(Ok(()), |problem| Err(problem.hint));
        let check_place = |place| check(target.config.starter(DEFAULT_NAME, &place, None));
        let example = profile.scope.as_ref().map(|setting| setting.example.to_owned());
        let region =
            settle(context, profile.region.key, region, Some(profile.region.suggestion()), |region| {
                check_place(Place { region: region.to_owned(), scope: example.clone() })
            })?;
        let scope = match &profile.scope {
            Some(setting) if setting.is_required || scope.is_some() => {
                Some(settle(context, setting.key, scope, setting.in_environment(), |scope| {
                    check_place(Place { region: region.clone(), scope: Some(scope.to_owned()) })
                })?)
            }
            _ => None,
        };
        let place = Place { region, scope };
        let name = settle(context, "name", self.name.clone(), Some(DEFAULT_NAME.into()), |name| {
            check(target.config.starter(name, &place, None))
        })?;
        let mut config = target.config.starter(&name, &place, self.image.as_deref());
        check(config.clone()).map_err(|hint| invalid("image", hint))?;
        if let Some(instance_type) = &self.instance_type {
            config.node_groups.values_mut().for_each(|group| group.instance_type.clone_from(instance_type));
            check(config.clone()).map_err(|hint| invalid("instance-type", hint))?;
        }
        config.kubernetes =
            Some(self.kubernetes_version.as_deref().map_or_else(Kubernetes::newest, Kubernetes::new));
        check(config.clone()).map_err(|hint| invalid("kubernetes-version", hint))?;
        Ok(Imported { config, left_out: Vec::new() })
    }
}

fn import(target: &Target, file: &Path) -> Result<Imported> {
    let imported = Variables::load(file)
        .map_err(cctl_cloud::Error::from)
        .and_then(|variables| target.variables.config_from(&variables));
    imported.map_err(|error| {
        let hint =
            format!("mend it, and check that it is a variables file of a cluster on {}", target.name());
        Error::new(Code::InvalidArguments, format!("{}: {error}", file.display()), hint)
    })
}

/// Whether the cluster's endpoint gets an address on the internet.
fn is_public(config: &Config) -> bool {
    !config.network.internal_load_balancer && !matches!(config.provider, Provider::Qemu(_))
}

/// What the whole internet may reach.
fn open_ports(config: &Config) -> Option<&'static str> {
    let AllowedSources { api, ssh } = &config.network.allowed_sources;
    match [api, ssh].map(|ranges| is_public(config) && ranges.iter().any(|range| range.prefix_len() == 0)) {
        [true, true] => Some("the API and SSH"),
        [true, false] => Some("the API"),
        [false, true] => Some("SSH"),
        [false, false] => None,
    }
}

/// The same ranges for the API and SSH, from a list of ranges and single addresses. An error is a hint.
fn read_sources(config: &Config, list: &str) -> Result<AllowedSources, String> {
    const HINT: &str =
        "list IPv4 ranges or addresses, as in 192.0.2.0/24,198.51.100.7, or write 0.0.0.0/0 for everyone";
    let mut ranges = BTreeSet::new();
    for word in list.split(',').flat_map(str::split_whitespace) {
        let range = if word.contains('/') { word.to_owned() } else { format!("{word}/32") };
        ranges.insert(range.parse().map_err(|_| HINT)?);
    }
    if ranges.is_empty() {
        return Err(HINT.to_owned());
    }
    let mut chosen = config.clone();
    chosen.network.allowed_sources.api = ranges.into_iter().collect();
    chosen.network.allowed_sources.ssh = chosen.network.allowed_sources.api.clone();
    // A config from a variables file may have other problems, which are reported once it is written.
    let others = problems(&config.to_yaml());
    let is_new = |problem: &Problem| others.iter().all(|other| other.message != problem.message);
    match problems(&chosen.to_yaml()).into_iter().find(is_new) {
        Some(problem) => Err(problem.hint),
        None => Ok(chosen.network.allowed_sources),
    }
}

fn problems(yaml: &str) -> Vec<Problem> {
    let rules =
        |config: &Config| [cctl_cloud::check(config), cctl_config::feasibility::check(config)].concat();
    cctl_config::parse(yaml.as_bytes(), &rules).err().unwrap_or_default()
}

/// A flag's value; or else the user's answer, once it is valid; or else the default.
fn settle(
    context: &Context,
    flag: &str,
    given: Option<String>,
    default: Option<String>,
    check: impl Fn(&str) -> Result<(), String>,
) -> Result<String> {
    loop {
        let answer = if given.is_none() {
            context.terminal.input(&format!("The cluster's {flag}"), default.as_deref())
        } else {
            None
        };
        let missing = || Error::new(Code::InvalidArguments, format!("--{flag} is missing"), "add it");
        let value = answer.as_deref().or(given.as_deref()).or(default.as_deref()).ok_or_else(missing)?;
        match check(value) {
            Ok(()) => return Ok(value.to_owned()),
            Err(hint) if answer.is_some() => context.terminal.notice(&hint),
            Err(hint) => return Err(invalid(flag, hint)),
        }
    }
}

fn invalid(flag: &str, hint: String) -> Error {
    Error::new(Code::InvalidArguments, format!("the value for --{flag} is not valid"), hint)
}
