//! Running all checks.

use super::{Input, Outcome, Report, groups, images, kubernetes};
use crate::Cloud;

/// Runs all checks at once. If the run changes nothing, only the images are asked for.
pub async fn run(cloud: &dyn Cloud, input: &Input<'_>) -> Report {
    let offline = [kubernetes::check_offline(input), groups::check(input)].concat();
    if offline.iter().any(|finding| finding.outcome == Outcome::Refused) {
        return Report::new(offline, input.is_resumed());
    }
    let of_target = async { if input.is_unchanged() { Vec::new() } else { cloud.preflight(input).await } };
    let (release, images, of_target) =
        tokio::join!(kubernetes::check_release(input), images::check(cloud, input), of_target);
    let of_host = if input.is_new() { cloud.check_host().await } else { Vec::new() };
    Report::new([offline, release, images, of_target, of_host].concat(), input.is_resumed())
}
