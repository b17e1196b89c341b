//! A Configuration's life, against moto.

use serde_json::json;

use super::platform::{Platform, condition_of, configuration};
use crate::testbed::{Engine, SECRET_KEY, Site, wait_until};

const OBJECT: &str = "configuration network";
const MODULE: &str = r#"
variable "name" {}
variable "ranges" { type = list(string) }

resource "aws_vpc" "this" {
  cidr_block = var.ranges[0]
  tags       = { Name = var.name }
}

output "id" { value = aws_vpc.this.id }
output "ranges" { value = var.ranges }
output "password" {
  value     = "made-up-password"
  sensitive = true
}
"#;

#[test]
fn is_created_changed_mended_and_deleted_while_operators_are_killed() {
    let site = Site::new(Engine::Tofu);
    let platform = Platform::beside(&site, Engine::Tofu);
    let operator = platform.operator("");
    let name = || {
        site.cloud
            .call("ec2", "DescribeVpcs Filter.1.Name=tag-key Filter.1.Value.1=Name")
            .one("tagSet/item/value")
    };

    let gate = site.cloud.withhold(|request| request.action() == "CreateVpc");
    let spec = json!({
        "hcl": MODULE,
        "inlineCredentials": false,
        "variable": { "name": "${a} $(b) \"c\"", "ranges": ["10.1.0.0/16", "${d}"] },
        "writeConnectionSecretToRef": { "name": "network" },
    });
    platform.put(configuration("network", spec));
    wait_until("the VPC is being made", || gate.is_reached());
    assert_eq!(platform.get(OBJECT)["status"]["apply"]["state"], "ProvisioningAndChecking");
    assert!(!platform.ok("get jobs,pods --output json").contains(SECRET_KEY));
    let operator = platform.replace(operator);
    gate.open();
    let status = platform.is_ready(OBJECT);
    let id = site.inventory().ids("vpc").concat();
    assert_eq!((site.cloud.take_changes(), platform.logs().len()), (vec!["CreateVpc".to_owned()], 1));
    assert_eq!(name(), "${a} $(b) \"c\"");
    let ranges = r#"["10.1.0.0/16","${d}"]"#;
    let outputs = json!({ "id": { "value": id }, "ranges": { "value": ranges } });
    assert_eq!(
        status["apply"],
        json!({ "state": "Available", "message": "the spec is applied", "region": "eu-central-1", "outputs": outputs })
    );
    assert_eq!(
        platform.secret("network"),
        json!({ "id": id, "password": "made-up-password", "ranges": ranges })
    );
    assert_eq!(platform.get("provider default")["status"]["state"], "ready");

    platform.patch(OBJECT, json!({ "spec": { "variable": { "name": "second" } } }));
    platform.is_ready(OBJECT);
    assert_eq!((name(), site.inventory().ids("vpc").concat()), ("second".to_owned(), id.clone()));

    site.cloud.call("ec2", &format!("CreateTags ResourceId.1={id} Tag.1.Key=Name Tag.1.Value=by-hand"));
    let status = platform.prompt(OBJECT, "check=1");
    assert_eq!(
        status["plan"]["changes"][0].as_str().unwrap().split(',').next(),
        Some(r#"update aws_vpc.this: tags.Name "by-hand" → "second""#)
    );
    assert_eq!(["Ready", "Drifted"].map(|kind| &condition_of(&status, kind)["status"]), ["True", "True"]);
    assert!(
        operator
            .ask("/metrics")
            .contains(r#"cctld_objects{kind="Configuration",ready="true",drifted="true"} 1"#)
    );
    assert_eq!(name(), "by-hand");
    let status = platform.prompt(OBJECT, &format!("approve={}", status["plan"]["id"].as_str().unwrap()));
    assert_eq!((name(), &condition_of(&status, "Drifted")["status"]), ("second".to_owned(), &json!("False")));

    // This time the run ends while there is no operator.
    let (gate, mut operator) = (site.cloud.withhold(|request| request.action() == "DeleteVpc"), operator);
    platform.ok("delete configuration network --wait=false --cascade=foreground");
    wait_until("the VPC is being deleted", || gate.is_reached());
    assert_eq!(platform.get(OBJECT)["status"]["destroy"]["state"], "Destroying");
    operator.process.kill_all();
    gate.open();
    wait_until("the run ends", || platform.running().is_empty());
    let _operator = platform.replace(operator);
    platform.is_gone(OBJECT);
    assert_eq!(platform.logs().len(), 5);
    site.assert_nothing_is_left();
    platform.assert_only_left(&["aws"]);
}
