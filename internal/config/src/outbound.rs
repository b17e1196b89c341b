//! The keys for nodes in a company's network, and their rules. The fields' doc comments are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Config, Violation, schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proxy {
    /// The proxy for HTTP and HTTPS, such as http://proxy.example.com:3128. A password in it is masked.
    #[schemars(transform = schema::proxy)]
    pub url: String,
    /// Hosts, domains such as .example.com, and ranges that are reached directly. cctl adds the cluster's own.
    #[serde(default)]
    #[schemars(transform = schema::proxy_exceptions)]
    pub no_proxy: Vec<String>,
}

impl Proxy {
    /// As the URL spells it.
    pub fn password(&self) -> Option<&str> {
        let (login, _) = self.url.split_once("://")?.1.rsplit_once('@')?;
        Some(login.split_once(':')?.1)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MirrorLogin {
    /// The user's name.
    #[schemars(transform = schema::user_name)]
    pub username: String,
    /// The environment variable that holds the password.
    #[schemars(transform = schema::variable)]
    pub password_env: Option<String>,
    /// The file that holds the password, relative to this file.
    pub password_file: Option<String>,
}

pub(crate) fn is_certificate(text: &str) -> bool {
    text.trim_start().starts_with("-----BEGIN CERTIFICATE-----\n")
        && text.trim_end().ends_with("\n-----END CERTIFICATE-----")
        && !text.contains("PRIVATE KEY")
}

pub(crate) fn check(config: &Config, violations: &mut Vec<Violation>) {
    if config.network.ca_certificates.as_deref().is_some_and(|text| !is_certificate(text)) {
        violations.push(Violation::new(
            &["network", "caCertificates"],
            "these are not PEM certificates",
            "write `caCertificates: |`, and under it each one's lines from BEGIN CERTIFICATE to END CERTIFICATE, with no key",
        ));
    }
    let Some(mirrors) = config.kubernetes.as_ref().map(|kubernetes| &kubernetes.mirrors) else { return };
    for (host, login) in &mirrors.logins {
        let path = ["kubernetes", "mirrors", "logins", host];
        let is_there =
            |url: &String| url.strip_prefix("https://").and_then(|rest| rest.split('/').next()) == Some(host);
        if !mirrors.images.values().any(is_there) {
            let message = format!("no mirror under `images` is at https://{host}");
            violations.push(Violation::new(
                &path,
                message,
                "name an https mirror's host, and its port if the URL has one",
            ));
        }
        if login.password_env.is_some() == login.password_file.is_some() {
            let message = "a login needs one source for its password";
            violations.push(Violation::new(&path, message, "set either `passwordEnv` or `passwordFile`"));
        }
    }
}

#[cfg(test)]
mod tests {
    fn problems(network: &str, mirrors: &str) -> Vec<crate::Problem> {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, nodeGroups: {{ a: {{ role: control-plane, count: 1 }} }},
               network: {{ {network} }},
               kubernetes: {{ version: 1.34.3, mirrors: {{ images: {{ a.io: 'https://m.io:5000/v2/a', b.io: 'http://plain.io' }}, {mirrors} }} }} }}"
        );
        crate::parse(text.as_bytes(), &|_| Vec::new()).err().unwrap_or_default()
    }

    #[test]
    fn a_login_belongs_to_an_https_mirror_and_has_one_password() {
        for (host, source, count) in [
            ("m.io:5000", "passwordEnv: A", 0),
            ("m.io", "passwordFile: a", 1),
            ("plain.io", "passwordFile: a", 1),
            ("m.io:5000", "", 1),
            ("m.io:5000", "passwordEnv: A, passwordFile: a", 1),
        ] {
            let found = problems("", &format!("logins: {{ '{host}': {{ username: robot$a, {source} }} }}"));
            assert_eq!(found.len(), count, "{host} {source}: {found:?}");
        }
    }

    #[test]
    fn a_proxy_holds_nothing_that_a_shell_reads_and_no_problem_shows_its_password() {
        let good = "proxy: { url: 'http://me:p%40ss@p.io:3128', noProxy: [.a.io, 10.0.0.0/8, 'b.io:80'] }";
        assert!(problems(good, "").is_empty());
        for bad in
            [good.replace("p%40ss", "hid$den"), good.replace(".a.io", "'a,b'"), "caCertificates: text".into()]
        {
            let found = problems(&bad, "");
            assert!(found.len() == 1 && !format!("{found:?}").contains("hid$den"), "{found:?}");
        }
    }
}
