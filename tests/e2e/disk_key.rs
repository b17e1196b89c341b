//! The user's own KMS key for the disks, on AWS.

use serde_json::{Value, json};

use crate::testbed::{Engine, Site, Verdict, scenarios, test_template};

const SCALING_ROLE: &str =
    "arn:aws:iam::123456789012:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling";

fn create_key(site: &Site, settings: Value) -> String {
    site.cloud.kms("CreateKey", settings)["KeyMetadata"]["Arn"].as_str().unwrap().to_owned()
}

/// Those of the control-plane node's disk, and of the workers' newest launch template.
fn keys(site: &Site) -> [String; 2] {
    let outputs = site.ok("output -o json").json()["outputs"].take();
    let [node, group] =
        [&outputs["control_plane_nodes"]["main-0"]["id"], &outputs["worker_groups"]["workers"]]
            .map(|name| name.as_str().unwrap());
    [
        format!("DescribeVolumes Filter.1.Name=attachment.instance-id Filter.1.Value.1={node}"),
        format!("DescribeLaunchTemplateVersions LaunchTemplateName={group} LaunchTemplateVersion.1=$Latest"),
    ]
    .map(|call| site.cloud.call("ec2", &call).all("kmsKeyId").concat())
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn the_template_gives_each_disk_its_key() {
    test_template(Engine::Terraform, "cluster", "aws");
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn a_key_is_checked_used_attached_changed_and_removed() {
    let site = Site::new(Engine::Tofu);
    let config = site.config();
    let line = |key: &str| format!("    diskEncryptionKey: {key}\n");
    let set =
        |key: &str| site.write_config(&config.replace("nodeGroups:", &format!("{}nodeGroups:", line(key))));
    let statement = json!({ "Effect": "Allow", "Principal": { "AWS": SCALING_ROLE }, "Action": "kms:*", "Resource": "*" });
    let first = create_key(&site, json!({ "Policy": json!({ "Statement": [statement] }).to_string() }));
    let second = create_key(&site, json!({}));
    let doomed = create_key(&site, json!({}));
    site.cloud.kms("ScheduleKeyDeletion", json!({ "KeyId": doomed, "PendingWindowInDays": 7 }));
    let absent = "arn:aws:kms:eu-central-1:123456789012:key/00000000-0000-0000-0000-000000000000".to_owned();
    for (key, reason) in [(&absent, "does not exist"), (&doomed, "PendingDeletion"), (&second, SCALING_ROLE)]
    {
        set(key);
        scenarios::refuse_disk_key(&site, "create", reason);
    }

    site.cloud.disturb(|request| match request.header("x-amz-target").starts_with("TrentService.") {
        true => Verdict::Refuse(400, "AccessDeniedException", "no".into()),
        false => Verdict::Pass,
    });
    site.ok("create --dry-run").says("allow kms:DescribeKey").says("opens the API to every address");
    site.cloud.calm();

    set(&first);
    site.ok("create --yes").says("opens SSH to every address").says("opens the API to every address");
    site.ok("upgrade check --exit-code");
    assert_eq!(keys(&site), [first.as_str(); 2]);

    site.cloud.kms(
        "CreateGrant",
        json!({ "KeyId": second, "GranteePrincipal": SCALING_ROLE, "Operations": ["Decrypt"] }),
    );
    let runner = scenarios::attach_with_edited_key(&site, &first, &second);
    let permitted =
        scenarios::refuse_then_permit(&runner, "upgrade apply", "because `provider.aws.diskEncryptionKey`");
    assert_eq!(permitted, [r#"aws_instance.control_plane["main-0"]"#]);
    assert_eq!(keys(&runner), [second.as_str(); 2]);

    runner.edit(&line(&second), "");
    scenarios::refuse_disk_key(&runner, "upgrade apply", "--replace main-0");
    runner.ok(&format!("upgrade apply --yes --replace main-0 --allow-destroy {}", permitted[0]));
    assert!(!keys(&runner).contains(&second));
    runner.ok("upgrade check --exit-code");
}
