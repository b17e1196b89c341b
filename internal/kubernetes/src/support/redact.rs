//! Masking secrets in text that is to leave the user's hands: those that are known, and those that look like one.

use std::sync::LazyLock;

use cctl_config::Config;
use cctl_engine::{MASK, Secrets};
use regex::Regex;
use serde_json::{Value, json};

/// What a pattern's first group matches stays, and the rest of its match goes.
static PATTERNS: LazyLock<[Regex; 8]> = LazyLock::new(|| {
    [
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z)",
        // A JSON Web Token, and a bootstrap token after its public id.
        r"()eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+\.[A-Za-z0-9_-]*",
        r"(?-u)(\b[a-z0-9]{6}\.)[a-z0-9]{16}\b",
        // A URL's login, and an Authorization header.
        r#"(://)[^\s/"]+@"#,
        r"(?i)((?:bearer|basic) )[A-Za-z0-9+/=._~-]{12,}",
        // The kubelet quotes a container's whole environment when that does not start.
        r"(EnvVar\{Name:[^,]*,Value:).*?,ValueFrom:",
        // A value whose name marks it, in quotes or without.
        r#"(?i)((?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private)[_-]?key|signature)\\?"?(?:=|: ?))\\?"(?:[^"\\\n]|\\.)*"?"#,
        r#"(?i)((?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private)[_-]?key|signature|[?&]sig)(?:=|: ))[^\s&"]+"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("it is valid"))
});

/// The keys of the config that hold free text or free values.
const FREE_FORM: [&str; 5] =
    ["cloudInit", "values", "patch", "clusterConfiguration", "kubeProxyConfiguration"];

pub struct Redactor {
    of_run: Secrets,
    /// These are kept apart, so that a Secret which holds an ordinary word garbles none of cctl's own output.
    of_cluster: Secrets,
}

impl Redactor {
    pub fn new(of_run: &Secrets) -> Self {
        let of_cluster = Secrets::default();
        ["kube-system", "password"].into_iter().for_each(|word| of_cluster.keep_readable(word));
        Self { of_run: of_run.clone(), of_cluster }
    }

    pub(super) fn learn(&self, secret: &str) {
        self.of_cluster.learn(secret);
        // A log puts its own prefix before each line. PEM's markers stay, since a pattern needs them.
        let lines = secret.lines().filter(|line| !line.starts_with("-----"));
        lines.for_each(|line| self.of_cluster.learn(line.trim()));
    }

    pub fn text(&self, text: &str) -> String {
        let replacement = format!("${{1}}{MASK}");
        // The patterns come last, so that none takes a part of a known secret and leaves the rest.
        let masked = self.of_cluster.mask(&self.of_run.mask(text));
        PATTERNS.iter().fold(masked, |text, pattern| pattern.replace_all(&text, &*replacement).into_owned())
    }

    /// As indented JSON, with each string masked.
    pub fn json(&self, mut value: Value) -> String {
        self.mask_leaves(&mut value, false);
        format!("{value:#}\n")
    }

    /// Of its free-form parts, only the shape is left.
    pub fn config(&self, config: &Config) -> String {
        self.json(json!(config))
    }

    fn mask_leaves(&self, value: &mut Value, is_free_form: bool) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_leaves(item, is_free_form)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.mask_leaves(field, is_free_form || FREE_FORM.contains(&key.as_str()));
                }
            }
            Value::String(_) | Value::Number(_) if is_free_form => *value = MASK.into(),
            Value::String(text) => *text = self.text(text),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planted_secrets_go_and_the_rest_of_a_log_stays() {
        let of_run = Secrets::default();
        of_run.learn("known-planted");
        let redactor = Redactor::new(&of_run);
        redactor.learn("-----BEGIN EC PRIVATE KEY-----\nanother key\n-----END EC PRIVATE KEY-----");
        redactor.learn("planted in a\nSecret planted");
        for line in [
            "a known-planted word",
            "12:00 planted in a\n12:00 Secret planted",
            "-----BEGIN EC PRIVATE KEY-----\n12:00 planted\n-----END EC PRIVATE KEY-----",
            "eyJhbGciOiJSUzI1NiJ9.planted.planted",
            "kubeadm join --discovery abcdef.planted012345678",
            "proxyconnect http://me:pl@planted@proxy:3128",
            "Authorization: Bearer planted0123456789",
            "Env:[]EnvVar{EnvVar{Name:DSN,Value:a, planted,ValueFrom:nil,},}",
            r#"{"password":"a \" planted"}"#,
            r#"err="bad body {\"client_secret\":\"planted\"}""#,
            "--db-password=planted AWS_SECRET_ACCESS_KEY=planted",
            "GET /blob?sv=1&sig=planted",
        ] {
            let masked = redactor.text(&format!("before {line} after"));
            assert!(!masked.contains("planted") && masked.starts_with("before "), "{masked}");
        }
        let ordinary = r#"E0101 kubelet.go:12] "Failed to pull" pod="kube-system/etcd-a" url="https://10.0.0.1:6443/api""#;
        assert_eq!(redactor.text(ordinary), ordinary);
    }

    #[test]
    fn a_config_keeps_its_shape_and_loses_all_free_text() {
        let text = "{ version: v1, name: demo, provider: { aws: { region: r } },
            network: { proxy: { url: 'http://me:planted@proxy.test:3128' } },
            state: { http: { address: 'https://state.test/a?token=planted' } },
            nodeGroups: { main: { role: control-plane, count: 1, cloudInit: [\"#!/bin/sh\\necho planted\"] } },
            kubernetes: { version: 1.34.3,
              kubeadm: { clusterConfiguration: 'apiServer: { extraArgs: [{ name: a, value: planted }] }' },
              addons: { charts: [{ name: a, namespace: b, chart: c, values: { db: { pin: 4711, dsn: [planted] } } }] } } }";
        let config: Config = serde_json::from_value(serde_saphyr::from_str(text).unwrap()).unwrap();

        let masked = Redactor::new(&Secrets::default()).config(&config);

        assert!(!masked.contains("planted") && !masked.contains("4711"), "{masked}");
        assert!(
            ["proxy.test:3128", "\"pin\"", "1.34.3"].iter().all(|kept| masked.contains(kept)),
            "{masked}"
        );
    }
}
