//! What the config must decide before a security fix or a new add-on may disturb a running cluster.

use cctl_error::Code;

use crate::model::{Error, Result};

#[derive(Debug)]
pub(crate) struct OpenDecision {
    /// What the run would disturb.
    pub reason: String,
    /// The config's choices, as a next step.
    pub choices: &'static str,
}

/// One error names them all, so that one edit of the config is enough.
pub(crate) fn check_none_is_open(open: impl IntoIterator<Item = OpenDecision>) -> Result<()> {
    let (reasons, choices): (Vec<_>, Vec<_>) = open.into_iter().map(|one| (one.reason, one.choices)).unzip();
    let message = match &reasons[..] {
        [] => return Ok(()),
        [reason] => format!("{reason}, so nothing was changed"),
        several => {
            format!("the config must decide these first, so nothing was changed:\n  {}", several.join("\n  "))
        }
    };
    Err(Error::new(Code::DecisionNeeded, message, choices.join(". Also ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_error_has_every_reason_and_every_choice() {
        let open = |reason: &str, choices| OpenDecision { reason: reason.to_owned(), choices };
        assert!(check_none_is_open([]).is_ok());

        let error = check_none_is_open([open("first", "set a"), open("second", "set b")]).unwrap_err();

        assert_eq!(error.code(), Code::DecisionNeeded);
        assert!(error.to_string().ends_with("\n  first\n  second"), "{error}");
        assert_eq!(error.hint().unwrap().for_server(), Some("set a. Also set b"));
    }
}
