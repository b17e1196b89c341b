//! A chart's life with the real Helm: each change follows a diff that says so.

use std::fs;

use cctl_lifecycle::Code;
use serde_json::Value;

use crate::charts::PASSWORD;
use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site};
use crate::testbed::{Engine, Guest};

const OWN: &str = "
{ apiVersion: v1, kind: Namespace, metadata: { name: apps } }
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: settings, namespace: apps }, data: { stale: 'yes' } }
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: gone, namespace: apps }, data: { a: b } }
";

const CHART: &str = "charts: [{ name: web, namespace: apps, chart: web, valuesFiles: [secret.yaml], values: { replicas: 1 } }]";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn a_chart_is_installed_changed_put_back_rolled_back_and_removed() {
    let site = site(Engine::Tofu, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    site.add_chart();
    fs::write(site.path("own.yaml"), OWN).unwrap();
    site.edit("[pod-network.yaml]", "[pod-network.yaml, own.yaml]");
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");

    install_and_adopt(&site);
    change(&site);
    undo_drift(&site);
    roll_back(&site);
    remove(&site);
}

/// The add-ons' objects in the diff, each as its action, its address and its flags.
#[track_caller]
fn check(site: &Cluster) -> (Vec<String>, Value) {
    let outcome = site.expect(3, "upgrade check --exit-code -o json");
    assert!(!outcome.text().contains(PASSWORD), "{}", outcome.text());
    let plan = outcome.json()["plan"].take();
    let line = |change: &Value| {
        let flags = ["adopted", "drift", "precious"].into_iter().filter(|flag| change[*flag] == true);
        let words = ["action", "address"].into_iter().map(|key| change[key].as_str().unwrap()).chain(flags);
        Vec::from_iter(words).join(" ")
    };
    (plan["addonObjects"].as_array().unwrap().iter().map(line).collect(), plan["addonObjects"].clone())
}

fn install_and_adopt(site: &Cluster) {
    let before = site.get("configmap settings --namespace apps");
    site.edit(", own.yaml]", &format!("], {CHART}"));
    let expected = [
        "update configmap/apps/settings adopted",
        "create deployment.apps/apps/web",
        "create namespace/scratch",
        "create secret/apps/web",
        "delete configmap/apps/gone",
        "forget namespace/apps",
    ];
    assert_eq!(check(site).0, expected);

    // Without a way to the nodes, the record gives the same list, and a saved plan stays valid.
    fs::rename(site.path("../bin/ssh"), site.path("../ssh")).unwrap();
    assert_eq!(check(site).0, expected);
    site.ok("upgrade check --out plan.json").says("compares the add-ons with the record");
    fs::rename(site.path("../ssh"), site.path("../bin/ssh")).unwrap();
    site.ok("upgrade apply --plan plan.json");

    let releases: Value = serde_json::from_str(&site.helm("list --namespace apps --output json")).unwrap();
    assert_eq!([&releases[0]["chart"], &releases[0]["status"]], ["web-1.0.0", "deployed"]);
    let after = site.get("configmap settings --namespace apps");
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["data"], serde_json::json!({ "greeting": "from-file" }));
    assert_eq!(site.kubectl("get configmap gone --namespace apps --ignore-not-found"), "");
}

fn change(site: &Cluster) {
    site.edit("replicas: 1", "replicas: 2");
    fs::write(site.path("secret.yaml"), format!("login: {PASSWORD}-two\ngreeting: from-file\n")).unwrap();
    let (lines, changes) = check(site);
    assert_eq!(lines, ["update deployment.apps/apps/web", "update secret/apps/web"]);
    let [replicas, login] = [0, 1].map(|index| &changes[index]["attributes"][0]);
    assert!(
        replicas["path"] == "spec.replicas" && replicas["old"] == 1 && replicas["new"] == 2,
        "{replicas}"
    );
    assert!(login["path"] == "data.login" && login["sensitive"] == true, "{login}");

    assert!(!site.ok("upgrade apply --yes").says("spec.replicas: 1 → 2").text().contains(PASSWORD));
    assert_eq!(site.get("deployment web --namespace apps")["status"]["readyReplicas"], 2);
}

fn undo_drift(site: &Cluster) {
    site.kubectl("scale deployment web --namespace apps --replicas 1");
    site.kubectl("delete configmap settings --namespace apps");
    assert_eq!(
        check(site).0,
        ["create configmap/apps/settings drift", "update deployment.apps/apps/web drift"]
    );

    site.ok("upgrade apply --yes").says("Changed outside cctl");
    assert_eq!(site.get("deployment web --namespace apps")["spec"]["replicas"], 2);
    site.ok("upgrade check --exit-code");
}

fn roll_back(site: &Cluster) {
    site.edit("replicas: 2 }", "replicas: 2, image: 'registry.test/absent:1' }, timeoutSeconds: 60");
    assert_eq!(check(site).0, ["update deployment.apps/apps/web"]);

    let failed = site.expect(1, "upgrade apply --yes");
    failed
        .has_error(Code::ChartFailed)
        .says("was rolled back")
        .says("pod apps/web-")
        .says("ErrImageNeverPull");
    let pod = site.get("deployment web --namespace apps")["spec"]["template"]["spec"].take();
    assert_eq!(pod["containers"][0]["image"], "registry.test/toolbox:1");
    assert!(site.helm("status web --namespace apps").contains("STATUS: deployed"));
}

fn remove(site: &Cluster) {
    let config = site.config();
    let (start, end) = (config.find(", charts:").unwrap(), config.find("60 }]").unwrap() + "60 }]".len());
    site.edit(&config[start..end], "");
    let expected = [
        "delete configmap/apps/settings",
        "delete deployment.apps/apps/web",
        "delete namespace/scratch precious",
        "delete secret/apps/web",
    ];
    assert_eq!(check(site).0, expected);

    site.expect(4, "upgrade apply --yes").has_error(Code::Guarded).says("--allow-destroy namespace/scratch");
    site.ok("upgrade apply --yes --allow-destroy namespace/scratch");
    assert_eq!(site.helm("list --namespace apps --output json").trim(), "[]");
    assert_eq!(site.kubectl("get deployments,secrets --namespace apps --output name"), "");
    assert_eq!(
        site.kubectl("get namespace apps scratch --ignore-not-found --output name"),
        "namespace/apps\n"
    );
    site.ok("upgrade check --exit-code");
}
