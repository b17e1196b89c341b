//! The next step for the errors that users meet most.

/// Signs in lower case, any of which calls for the advice beside them. The first match wins.
pub(crate) type Advice = &'static [(&'static [&'static str], &'static str)];

pub(crate) fn find(table: Advice, error: &str) -> Option<&'static str> {
    let error = error.to_lowercase();
    table.iter().find(|(signs, _)| signs.iter().any(|sign| error.contains(sign))).map(|(_, advice)| *advice)
}
