//! Whether a cluster that has run without a policy enforcer may get one.

use cctl_kubernetes::addons::PolicySurvey;

use super::decisions::OpenDecision;

const NAMED: usize = 5;

/// `is_asked_for` if the config says `networkPolicy: default`.
pub(crate) fn open_decision(survey: &PolicySurvey, is_asked_for: bool) -> Option<OpenDecision> {
    if !survey.other_enforcers.is_empty() {
        return Some(OpenDecision {
            reason: format!("NetworkPolicies are enforced already, by {}", listed(&survey.other_enforcers)),
            choices: "set `kubernetes.addons.networkPolicy: none` to keep that, or delete it to get cctl's enforcer",
        });
    }
    if is_asked_for || survey.has_default_enforcer || survey.policies.is_empty() {
        return None;
    }
    Some(OpenDecision {
        reason: format!(
            "these NetworkPolicies were never enforced, and would begin to drop traffic: {}",
            listed(&survey.policies)
        ),
        choices: "review the policies, then set `kubernetes.addons.networkPolicy: default` to enforce them, or `none` to leave them without effect",
    })
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unenforced_policies_need_a_yes_and_another_enforcer_a_no() {
        let passes = |policies: usize, others: usize, has_default_enforcer| {
            let names = |count| vec!["a/b".to_owned(); count];
            let survey = PolicySurvey {
                policies: names(policies),
                other_enforcers: names(others),
                has_default_enforcer,
            };
            [false, true].map(|is_asked_for| open_decision(&survey, is_asked_for).is_none())
        };
        assert_eq!(passes(0, 0, false), [true, true]);
        assert_eq!(passes(7, 0, false), [false, true]);
        assert_eq!(passes(7, 0, true), [true, true]);
        assert_eq!(passes(0, 1, false), [false, false]);
        assert!(listed(&vec!["a".to_owned(); 7]).ends_with("a and 2 more"));
    }
}
