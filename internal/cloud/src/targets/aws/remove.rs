//! Removing one resource that no state holds.

use super::answers::{AttachedPolicy, InlinePolicy, InternetGateway, NamedInstanceProfile, RouteTable, Rule};
use super::{federation, kind};
use crate::aws::api::{Api, CLASSIC_ELB, EC2, ELB, IAM, SCALING};
use crate::{Found, Result};

pub(super) async fn remove(api: &Api, found: &Found) -> Result<()> {
    let id = found.id.as_str();
    let (service, action, parameter) = match found.kind {
        kind::SCALING_GROUP => {
            let with_nodes = [("AutoScalingGroupName", id), ("ForceDelete", "true")];
            return api.call_if_present(&SCALING, "DeleteAutoScalingGroup", &with_nodes).await;
        }
        kind::INSTANCE => (&EC2, "TerminateInstances", "InstanceId.1"),
        kind::LOAD_BALANCER => (&ELB, "DeleteLoadBalancer", "LoadBalancerArn"),
        kind::CLASSIC_LOAD_BALANCER => (&CLASSIC_ELB, "DeleteLoadBalancer", "LoadBalancerName"),
        kind::TARGET_GROUP => (&ELB, "DeleteTargetGroup", "TargetGroupArn"),
        kind::LAUNCH_TEMPLATE => (&EC2, "DeleteLaunchTemplate", "LaunchTemplateId"),
        kind::NAT_GATEWAY => (&EC2, "DeleteNatGateway", "NatGatewayId"),
        kind::ADDRESS => (&EC2, "ReleaseAddress", "AllocationId"),
        kind::INTERFACE => (&EC2, "DeleteNetworkInterface", "NetworkInterfaceId"),
        kind::VOLUME => (&EC2, "DeleteVolume", "VolumeId"),
        kind::SNAPSHOT => (&EC2, "DeleteSnapshot", "SnapshotId"),
        kind::SUBNET => (&EC2, "DeleteSubnet", "SubnetId"),
        kind::VPC => (&EC2, "DeleteVpc", "VpcId"),
        kind::SECURITY_GROUP => {
            revoke_references(api, id).await?;
            (&EC2, "DeleteSecurityGroup", "GroupId")
        }
        kind::ROUTE_TABLE => {
            for table in api.list_if_present::<RouteTable>(&[("RouteTableId.1", id)]).await? {
                for association in table.association_set.iter() {
                    let parameters = [("AssociationId", association.route_table_association_id.as_str())];
                    api.call_if_present(&EC2, "DisassociateRouteTable", &parameters).await?;
                }
            }
            (&EC2, "DeleteRouteTable", "RouteTableId")
        }
        kind::INTERNET_GATEWAY => {
            for gateway in api.list_if_present::<InternetGateway>(&[("InternetGatewayId.1", id)]).await? {
                for attachment in gateway.attachment_set.iter() {
                    let parameters = [("InternetGatewayId", id), ("VpcId", &attachment.vpc_id)];
                    api.call_if_present(&EC2, "DetachInternetGateway", &parameters).await?;
                }
            }
            (&EC2, "DeleteInternetGateway", "InternetGatewayId")
        }
        kind::INSTANCE_PROFILE => {
            for NamedInstanceProfile(profile) in api.list_if_present(&[("InstanceProfileName", id)]).await? {
                for role in profile.roles.iter() {
                    let parameters = [("InstanceProfileName", id), ("RoleName", &role.role_name)];
                    api.call_if_present(&IAM, "RemoveRoleFromInstanceProfile", &parameters).await?;
                }
            }
            (&IAM, "DeleteInstanceProfile", "InstanceProfileName")
        }
        kind::ROLE => {
            empty_role(api, id).await?;
            (&IAM, "DeleteRole", "RoleName")
        }
        kind::OIDC_PROVIDER => return federation::remove_provider(api, id).await,
        kind::BUCKET => return federation::remove_bucket(api, id).await,
        // Listeners, rules, routes and associations go with what they belong to.
        _ => return Ok(()),
    };
    api.call_if_present(service, action, &[(parameter, id)]).await
}

/// Two groups whose rules name each other would each block the other's deletion.
async fn revoke_references(api: &Api, group: &str) -> Result<()> {
    let filter = [("Filter.1.Name", "group-id"), ("Filter.1.Value.1", group)];
    for rule in api.list::<Rule>(&filter).await? {
        if rule.referenced_group_info.is_some_and(|other| other.group_id.is_some()) {
            let action =
                if rule.is_egress { "RevokeSecurityGroupEgress" } else { "RevokeSecurityGroupIngress" };
            let parameters = [("GroupId", group), ("SecurityGroupRuleId.1", &rule.security_group_rule_id)];
            api.call_if_present(&EC2, action, &parameters).await?;
        }
    }
    Ok(())
}

/// A managed policy that someone attached is only detached: it is not the stack's.
async fn empty_role(api: &Api, role: &str) -> Result<()> {
    let role = ("RoleName", role);
    for InlinePolicy(name) in api.list_if_present(&[role]).await? {
        api.call_if_present(&IAM, "DeleteRolePolicy", &[role, ("PolicyName", &name)]).await?;
    }
    for AttachedPolicy(arn) in api.list_if_present(&[role]).await? {
        api.call_if_present(&IAM, "DetachRolePolicy", &[role, ("PolicyArn", &arn)]).await?;
    }
    Ok(())
}
