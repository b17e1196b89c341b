//! Colours. Text is always painted, and loses its paint on the way to a stream that takes none.

use std::borrow::Cow;
use std::fmt::Display;

use console::Style;

fn with(style: Style, text: impl Display) -> String {
    style.force_styling(true).apply_to(text).to_string()
}

pub fn good(text: impl Display) -> String {
    with(Style::new().green(), text)
}

pub fn warning(text: impl Display) -> String {
    with(Style::new().yellow(), text)
}

pub fn danger(text: impl Display) -> String {
    with(Style::new().red().bold(), text)
}

pub fn accent(text: impl Display) -> String {
    with(Style::new().cyan(), text)
}

pub fn strong(text: impl Display) -> String {
    with(Style::new().bold(), text)
}

pub fn quiet(text: impl Display) -> String {
    with(Style::new().dim(), text)
}

pub fn resolve(text: &str, in_colour: bool) -> Cow<'_, str> {
    if in_colour || !text.contains('\x1b') { text.into() } else { console::strip_ansi_codes(text) }
}
