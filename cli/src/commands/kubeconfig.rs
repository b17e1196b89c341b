//! `cctl kubeconfig`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cctl_kubernetes::kubeconfig::{self, ADMINISTRATORS, Credential, Login, SingleSignOn, Stored};
use cctl_lifecycle::Result;
use cctl_lifecycle::ops;
use clap::Args;
use serde_json::{Value, json};

use super::Report;
use crate::context::Context;
use crate::render::{self, paint};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    lifetime: Lifetime,
    /// The name in the API's audit log and in role bindings [default: your login name]
    #[arg(long, value_name = "NAME", value_parser = name)]
    user: Option<String>,
    /// A group that the user is in. May be repeated
    #[arg(long, value_name = "NAME", default_value = ADMINISTRATORS, value_parser = name)]
    group: Vec<String>,
    /// Log in through `kubernetes.oidc`, with kubectl's oidc-login plugin. The file then holds no secret
    #[arg(long, conflicts_with_all = ["ttl", "user", "group"])]
    oidc: bool,
    /// Write to this file, which may hold no other cluster [default: a file in cctl-data]
    #[arg(long, value_name = "FILE", conflicts_with = "merge")]
    out: Option<PathBuf>,
    /// Add it to your own kubeconfig: $KUBECONFIG, or ~/.kube/config
    #[arg(long)]
    merge: bool,
    /// With --merge, also make it the current context
    #[arg(long, requires = "merge", conflicts_with = "out")]
    r#use: bool,
}

#[derive(Args)]
pub struct Lifetime {
    /// How long the credential lasts, from 10m to 720h. It cannot be revoked
    #[arg(long, value_name = "DURATION", default_value = "8h", value_parser = lifetime)]
    pub ttl: Duration,
}

impl Arguments {
    pub async fn run(self, context: &Context) -> Result<Report> {
        if self.oidc {
            return self.single_sign_on(context).await;
        }
        let user = self.user.clone().unwrap_or_else(login_name);
        let credential =
            ops::credential(&context.invocation()?, &user, &self.group, self.lifetime.ttl).await?;
        let stored = self.store(context, &credential)?;
        let (text, mut json) = describe(context, &credential, &stored, self.merge);
        json["groups"] = self.group.into();
        Ok(Report::new(text, json))
    }

    async fn single_sign_on(&self, context: &Context) -> Result<Report> {
        let login = ops::single_sign_on(&context.invocation()?).await?;
        let stored = self.store(context, &login)?;
        let SingleSignOn { cluster, server, oidc, .. } = &login;
        let file = absolute_file(&stored).display().to_string();
        let text = format!(
            "{} a login to {cluster} through {} to {}. It needs kubectl's oidc-login plugin (kubelogin).\nNext:\n  {}\n",
            paint::good(if self.merge { "Added" } else { "Wrote" }),
            render::harmless(&oidc.issuer_url),
            render::harmless(&file),
            render::harmless(&next_commands(cluster, &stored, self.merge)),
        );
        let json = json!({
            "file": file, "context": cluster, "isCurrent": stored.is_current, "server": server, "issuerUrl": oidc.issuer_url,
        });
        Ok(Report::new(text, json))
    }

    fn store(&self, context: &Context, login: &impl Login) -> Result<Stored> {
        Ok(match &self.out {
            Some(file) => kubeconfig::write(login, file, false)?,
            None if self.merge => kubeconfig::merge(login, &kubeconfig::search_path()?, self.r#use)?,
            // Once it is exported, other tools may add to it.
            None => kubeconfig::write(login, &context.workspace.kubeconfig_file(), true)?,
        })
    }
}

fn absolute_file(stored: &Stored) -> PathBuf {
    std::path::absolute(&stored.file).unwrap_or_else(|_| stored.file.clone())
}

fn next_commands(cluster: &str, stored: &Stored, is_merged: bool) -> String {
    let word = shell_word(&absolute_file(stored));
    match (is_merged, stored.is_current) {
        // KUBECONFIG would take it for two files.
        (false, _) if word.contains(':') => format!("kubectl --kubeconfig {word} get nodes"),
        (false, _) => format!("export KUBECONFIG={word}\n  kubectl get nodes"),
        (true, true) => "kubectl get nodes".to_owned(),
        (true, false) => format!("kubectl --context {cluster} get nodes"),
    }
}

/// Where a credential went, and the commands that use it.
pub fn describe(
    context: &Context,
    credential: &Credential,
    stored: &Stored,
    is_merged: bool,
) -> (String, Value) {
    let Credential { cluster, server, user, expires, .. } = credential;
    let path = absolute_file(stored);
    let (file, word) = (path.display().to_string(), shell_word(&path));
    if !stored.is_private {
        context.terminal.notice(&format!("others may read the key in {file}. `chmod 600 {word}` ends that"));
    }
    let commands = next_commands(cluster, stored, is_merged);
    let text = format!(
        "{} a credential for {user} on {cluster} to {}. It expires at {expires:.0}.\nNext:\n  {}\n",
        paint::good(if is_merged { "Added" } else { "Wrote" }),
        render::harmless(&file),
        render::harmless(&commands),
    );
    let json = json!({
        "file": file, "context": cluster, "isCurrent": stored.is_current, "server": server, "user": user, "expires": expires,
    });
    (text, json)
}

pub fn shell_word(path: &Path) -> String {
    let text = path.display().to_string();
    match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// Containers often have none.
pub fn login_name() -> String {
    let named =
        ["USER", "LOGNAME"].into_iter().find_map(|variable| name(&std::env::var(variable).ok()?).ok());
    named.unwrap_or_else(|| format!("uid-{}", cctl_host::unix::user_id()))
}

fn name(text: &str) -> Result<String, &'static str> {
    if text.starts_with("system:") {
        // system:masters passes over all authorization, so nothing could take its rights away.
        Err(
            "names that start with `system:` are Kubernetes' own. The group kubeadm:cluster-admins has all rights",
        )
    } else if text.is_empty()
        || text.chars().count() > 64
        || text.trim() != text
        || text.contains(char::is_control)
    {
        Err("use 1 to 64 printable characters, with no space at either end")
    } else {
        Ok(text.to_owned())
    }
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_mins(10)..=Duration::from_hours(720);
    let lifetime = crate::arguments::duration(text).ok().filter(|lifetime| allowed.contains(lifetime));
    lifetime.ok_or("write it as 30m, 8h or 1h30m, from 10m to 720h")
}
