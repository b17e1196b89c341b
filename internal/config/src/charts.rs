//! The entries of `kubernetes.addons.charts`, and their rules. The doc comments are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Violation, schema};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Chart {
    /// The release's name.
    #[schemars(transform = schema::helm_release)]
    pub name: String,
    /// The release's namespace. cctl creates it if it is missing.
    #[schemars(transform = schema::namespace_name)]
    pub namespace: String,
    /// The URL of an HTTP repository, or of a path in an OCI registry, as in `oci://ghcr.io/example/charts`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::chart_repository)]
    pub repository: Option<String>,
    /// The chart's name in `repository`. Without a repository, its folder or archive, relative to this file.
    pub chart: String,
    /// The exact version of a chart in a repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::chart_version)]
    pub version: Option<String>,
    /// Files with values, relative to this file. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    /// Values that win over those of `valuesFiles`. They are stored in the record, so keep secrets in a file.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// Installs the chart before the manifests and before any node is ready, as a pod network or a cloud controller needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bootstrap: bool,
    /// How long Helm waits for the release's pods before an upgrade is rolled back. The default is 300.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 10, max = 3600))]
    pub timeout_seconds: Option<u32>,
    /// APIs that the chart asks for and no earlier add-on brings, as in `monitoring.coreos.com/v1`, for rendering it without the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub api_versions: Vec<String>,
}

pub(crate) fn check(charts: &[Chart], violations: &mut Vec<Violation>) {
    for (index, chart) in charts.iter().enumerate() {
        let mut refuse = |key: &str, message: &str, hint: &str| {
            let path = ["kubernetes", "addons", "charts", &index.to_string(), key];
            violations.push(Violation::new(&path, message.to_owned(), hint.to_owned()));
        };
        let is_name = chart.chart.starts_with(|c: char| c.is_ascii_alphanumeric())
            && chart.chart.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        match (&chart.repository, &chart.version) {
            _ if chart.chart.contains("://") => refuse(
                "chart",
                "this is a URL",
                "write the chart's name here, and the URL before that name under `repository`",
            ),
            (Some(_), _) if !is_name => refuse(
                "chart",
                "this is not the name of a chart in a repository",
                "write only the name, as in podinfo, and put any path into `repository`",
            ),
            (Some(_), None) => {
                refuse("repository", "a chart from a repository needs a `version`", "add the exact version")
            }
            (None, Some(_)) => refuse(
                "version",
                "without a `repository`, `chart` is a path, and has the version in its Chart.yaml",
                "add the `repository`, or remove this key",
            ),
            (None, None) if chart.chart.is_empty() => {
                refuse("chart", "this is empty", "name the chart's folder")
            }
            _ => {}
        }
        if chart.values_files.iter().any(|file| file.contains("://")) {
            refuse("valuesFiles", "cctl downloads no values", "save the file, and name its path");
        }
        if charts[..index]
            .iter()
            .any(|other| (&other.name, &other.namespace) == (&chart.name, &chart.namespace))
        {
            refuse("name", "this namespace has a release of this name already", "give it another name");
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(charts: &str) -> Result<Vec<Chart>, String> {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }},
               nodeGroups: {{ cp: {{ role: control-plane, count: 1 }} }},
               kubernetes: {{ version: 1.34.3, addons: {{ charts: [{charts}] }} }} }}"
        );
        let config = crate::parse(text.as_bytes(), &|_| Vec::new());
        Ok(config.map_err(|problems| problems[0].message.clone())?.kubernetes.unwrap().addons.charts)
    }

    #[test]
    fn values_have_the_types_that_helm_gives_them() {
        let values = "{ a: 2, b: '2', c: [yes, 'no', 1.5, 0644, -3], d: null, e: { f: 1.2.3, g: 10m, h: {} }, i: nan, j: 0-5 }";
        let charts = read(&format!("{{ name: a, namespace: b, chart: c, values: {values} }}")).unwrap();
        let expected = json!({
            "a": 2, "b": "2", "c": [true, "no", 1.5, 420, -3], "d": null,
            "e": { "f": "1.2.3", "g": "10m", "h": {} }, "i": "nan", "j": "0-5",
        });
        assert_eq!(json!(charts[0].values), expected);
        assert_eq!(read(&json!(charts[0]).to_string()), Ok(charts));
    }

    #[test]
    fn an_entry_names_exactly_one_chart() {
        for (keys, fault) in [
            ("chart: c, repository: 'https://a.test'", "needs a `version`"),
            ("chart: c, repository: 'https://a.test', version: ^1.0.0", "version` is not valid"),
            ("chart: c, repository: 'https://me:pw@a.test', version: 1.0.0", "repository` is not valid"),
            ("chart: a/c, repository: 'oci://a.test', version: 1.0.0", "not the name of a chart"),
            ("chart: 'oci://a.test/c', version: 1.0.0", "this is a URL"),
            ("chart: c, version: 1.0.0", "`chart` is a path"),
            ("chart: c, values: text", "must be a mapping"),
            ("chart: c, valuesFiles: ['https://a.test/v']", "downloads no values"),
            ("chart: c }, { name: a, namespace: b, chart: d", "has a release of this name"),
        ] {
            let error = read(&format!("{{ name: a, namespace: b, {keys} }}")).unwrap_err();
            assert!(error.contains(fault), "{keys}: {error}");
        }
    }
}
