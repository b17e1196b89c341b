//! The addresses that a cluster needs in its one subnet, on targets where a subnet spans all zones.

use cctl_config::feasibility::fewest_nodes;

use super::{Demand, Finding, Input, rules};

/// One address for each added node, and for a new cluster those of its load balancer.
fn demand(input: &Input, load_balancer: u64) -> Option<Demand> {
    let nodes = input.peak_demand(|node| Some((!node.has_own_subnets).into()))?;
    let added = if input.is_new() { load_balancer } else { 0 };
    Some(Demand { amount: nodes.amount + added, ..nodes })
}

/// Checks a subnet by its size alone, as if it held nothing but this cluster. `usable` leaves out the
/// addresses that the cloud reserves.
pub(crate) fn check_size(input: &Input, usable: u64, load_balancer: u64) -> Option<Finding> {
    let used = input.running.map_or(0, |running| {
        let mut within = running.config.clone();
        within.node_groups.retain(|_, group| group.subnets.is_empty());
        fewest_nodes(&within) + load_balancer
    });
    let key =
        if input.config.network.existing.is_some() { "network.existing.subnets" } else { "network.cidr" };
    let free = usable.saturating_sub(used);
    Some(rules::subnet_addresses(key, "the nodes' subnet", free, &demand(input, load_balancer)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preflight::Outcome::{Passed, Refused};
    use crate::preflight::fixtures::Cluster;

    #[test]
    fn a_full_subnet_holds_the_cluster_and_has_no_room_for_a_roll() {
        let outcome = |input: Input, usable| check_size(&input, usable, 1).map(|finding| finding.outcome);
        let running = Cluster::new("count: 3, instanceType: a", "count: 7, instanceType: a");
        assert_eq!([11, 10].map(|usable| outcome(running.create(), usable)), [Some(Passed), Some(Refused)]);
        assert_eq!(outcome(running.upgrade_from(&running), 11), None);

        let rolled = Cluster::new("count: 3, instanceType: a", "count: 7, instanceType: b");
        let outcomes = [12, 11].map(|usable| outcome(rolled.upgrade_from(&running), usable));
        assert_eq!(outcomes, [Some(Passed), Some(Refused)]);
    }
}
