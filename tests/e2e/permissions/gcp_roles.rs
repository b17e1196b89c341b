//! What Google's predefined roles had in August 2026, for the kinds and the verbs that cctl's calls can need.
//!
//! Where a call is reported as not allowed, first see whether `gcloud iam roles describe` lists its permission.

/// The kinds of Compute Engine that cctl or the provider reads.
const COMPUTE: &str = "addresses disks firewalls forwardingRules globalOperations healthChecks httpHealthChecks \
    images instanceGroupManagers instanceGroups instanceTemplates instances machineTypes networks \
    regionBackendServices regionHealthChecks regionOperations regions routers routes snapshots subnetworks \
    targetPools zoneOperations zones";

/// A service, kinds and verbs. The role has each of these verbs on each of these kinds.
type Permissions = (&'static str, &'static str, &'static str);

fn permissions(role: &str) -> &'static [Permissions] {
    match role {
        "compute.viewer" => &[
            ("compute", COMPUTE, "get list"),
            ("compute", "projects", "get"),
            ("resourcemanager", "projects", "get"),
        ],
        "compute.instanceAdmin.v1" => &[
            ("compute", COMPUTE, "get list"),
            ("compute", "projects", "get"),
            ("resourcemanager", "projects", "get"),
            ("compute", "addresses", "createInternal deleteInternal use useInternal"),
            ("compute", "disks", "create delete resize setLabels"),
            ("compute", "instanceGroupManagers instanceGroups", "create delete update use"),
            ("compute", "instanceTemplates snapshots", "create delete useReadOnly"),
            ("compute", "instances", "create delete start stop update use"),
            ("compute", "instances", "setLabels setMachineType setMetadata setServiceAccount setTags"),
            ("compute", "networks subnetworks", "use"),
        ],
        "compute.networkAdmin" => &[
            ("compute", "addresses", "create createInternal delete deleteInternal setLabels use useInternal"),
            ("compute", "forwardingRules", "create delete setLabels update use"),
            (
                "compute",
                "healthChecks httpHealthChecks regionHealthChecks",
                "create delete update useReadOnly",
            ),
            ("compute", "instanceGroupManagers instanceGroups", "update use"),
            (
                "compute",
                "networks regionBackendServices routers subnetworks targetPools",
                "create delete update use",
            ),
            ("compute", "networks", "updatePolicy"),
            ("compute", "routes", "create delete"),
        ],
        "compute.securityAdmin" => {
            &[("compute", "firewalls", "create delete update"), ("compute", "networks", "updatePolicy")]
        }
        "dns.admin" => &[
            ("dns", "changes", "create get list"),
            ("dns", "managedZones resourceRecordSets", "create delete get list update"),
            ("dns", "networks", "bindPrivateDNSZone"),
        ],
        "iam.roleAdmin" => &[
            ("iam", "roles", "create delete get list undelete update"),
            ("resourcemanager", "projects", "get getIamPolicy"),
        ],
        "iam.securityReviewer" => &[
            ("iam", "roles", "get list"),
            ("iam", "serviceAccountKeys", "list"),
            ("iam", "serviceAccounts", "get getIamPolicy list"),
            ("resourcemanager", "projects", "getIamPolicy"),
        ],
        "iam.serviceAccountAdmin" => {
            &[("iam", "serviceAccounts", "create delete get getIamPolicy list setIamPolicy update")]
        }
        "iam.serviceAccountKeyAdmin" => {
            &[("iam", "serviceAccountKeys", "create delete get list"), ("iam", "serviceAccounts", "get list")]
        }
        "iam.serviceAccountUser" => &[("iam", "serviceAccounts", "actAs get list")],
        "resourcemanager.projectIamAdmin" => {
            &[("resourcemanager", "projects", "get getIamPolicy setIamPolicy")]
        }
        "storage.admin" => &[("storage", "buckets", "create get getIamPolicy setIamPolicy")],
        other => panic!("the test does not know the role {other}"),
    }
}

pub fn has(role: &str, permission: &str) -> bool {
    let [service, kind, verb] = Vec::from_iter(permission.split('.'))[..] else { return false };
    let lists = |words: &str, wanted| words.split_whitespace().any(|word| word == wanted);
    permissions(role)
        .iter()
        .any(|(own, kinds, verbs)| *own == service && lists(kinds, kind) && lists(verbs, verb))
}
