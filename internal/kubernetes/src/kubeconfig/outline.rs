//! Where each value of a YAML text starts and ends.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};

pub(super) struct Node {
    /// In bytes. Empty for a value that is left out.
    pub range: Range<usize>,
    /// Whether it is a collection in brackets, as all are in JSON.
    pub is_flow: bool,
    /// A list's items, or a mapping's keys and values in turn.
    pub children: Vec<Node>,
    text: Option<String>,
}

impl Node {
    /// The first document's root.
    pub fn parse(text: &str) -> Option<Self> {
        let mut open: Vec<Self> = Vec::new();
        for event in Parser::new_from_str(text) {
            let (event, span) = event.ok()?;
            let Range { start, end } = span.byte_range()?;
            let range = start..start + text.get(start..end)?.trim_end_matches([' ', '\t', '\r', '\n']).len();
            let leaf = Self { range, is_flow: false, children: Vec::new(), text: None };
            let complete = match event {
                Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                    open.push(Self { is_flow: style == StructureStyle::Flow, ..leaf });
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let mut node = open.pop()?;
                    node.range.end = if node.is_flow { start + 1 } else { node.content_end()? };
                    node
                }
                Event::Scalar { value, .. } => Self { text: Some(value.into_owned()), ..leaf },
                Event::Alias { .. } => leaf,
                _ => continue,
            };
            match open.last_mut() {
                Some(parent) => parent.children.push(complete),
                None => return Some(complete),
            }
        }
        None
    }

    /// A mapping's key of this name, and its value.
    pub fn field(&self, name: &str) -> Option<(&Self, &Self)> {
        let pair = self.children.chunks_exact(2).find(|pair| pair[0].text.as_deref() == Some(name))?;
        Some((&pair[0], &pair[1]))
    }

    /// The end of the last child that is written out.
    pub fn content_end(&self) -> Option<usize> {
        self.children.iter().rfind(|child| !child.range.is_empty()).map(|child| child.range.end)
    }
}
