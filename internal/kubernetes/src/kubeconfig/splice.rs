//! Changes to a YAML or JSON text that touch no byte besides, in the style of what surrounds them.
//!
//! They know the layouts that people and programs write. The caller checks the outcome.

use std::ops::Range;

use serde_json::{Value, json};

use super::outline::Node;

const BREAKS: [char; 2] = ['\r', '\n'];

pub(super) struct Text<'a> {
    text: &'a str,
    root: Node,
}

impl<'a> Text<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        Some(Self { text, root: Node::parse(text)? })
    }

    /// Gives a key of the root a new value.
    pub fn set(&self, name: &str, value: &Value) -> Option<String> {
        let root = &self.root;
        let Some((key, old)) = root.field(name) else {
            return Some(match root.is_flow {
                true => {
                    self.push_flow(root, root.children.iter().nth_back(1), &format!("\"{name}\": "), value)
                }
                false => {
                    let indent = self.indent(root.children.first()?.range.start);
                    add_lines(self.text, root.range.end, &block(&json!({ name: value }), indent))
                }
            });
        };
        let colon = self.next(key.range.end, ':')? + 1;
        let range = if old.range.is_empty() { colon..colon } else { old.range.clone() };
        let gap = if range.start == colon { " " } else { "" };
        Some(match value {
            _ if root.is_flow => self.replace(range, &format!("{gap}{}", self.flow(value, key))),
            Value::Array(_) => {
                let start = colon.max(self.text[..range.start].trim_end_matches([' ', '\t']).len());
                let lines = block(value, self.indent(key.range.start));
                add_lines(&self.replace(start..range.end, ""), start, &lines)
            }
            _ => self.replace(range, &format!("{gap}{}", scalar(value))),
        })
    }

    /// Adds an item to a list of the root that has some.
    pub fn push(&self, name: &str, item: &Value) -> Option<String> {
        let (key, list) = self.root.field(name)?;
        if list.is_flow {
            return Some(self.push_flow(list, list.children.last(), "", item));
        }
        let indent = self.indent(self.next(key.range.end, '-')?);
        Some(add_lines(self.text, list.range.end, &block(&json!([item]), indent)))
    }

    /// Replaces an item of a list of the root, or removes it.
    pub fn change(&self, name: &str, index: usize, new: Option<&Value>) -> Option<String> {
        let (key, list) = self.root.field(name)?;
        let (item, before) = (list.children.get(index)?, list.children[..index].last());
        if !list.is_flow {
            let dash = self.next(before.unwrap_or(key).range.end, '-')?;
            let above = self.text[..dash].rfind(BREAKS)?;
            let above = above - usize::from(self.text[..=above].ends_with("\r\n"));
            let rest = self.replace(above..line_end(self.text, item.range.end), "");
            return Some(match new {
                Some(new) => add_lines(&rest, above, &block(&json!([new]), self.indent(dash))),
                None => rest,
            });
        }
        if let Some(new) = new {
            return Some(self.replace(item.range.clone(), &self.flow(new, item)));
        }
        // One comma goes with it, and what is between the two unless that is a comment.
        let Range { start, end } = item.range;
        let (whole, between) = match (before, self.next(end, ',').filter(|at| *at < list.range.end)) {
            (Some(before), _) => self.next(before.range.end, ',').map(|at| (at..end, at + 1..start))?,
            (None, Some(at)) => (start..at + 1, end..at),
            (None, None) => (start..end, end..end),
        };
        let kept = Some(&self.text[between]).filter(|between| between.contains('#'));
        Some([&self.text[..whole.start], kept.unwrap_or_default(), &self.text[whole.end..]].concat())
    }

    /// `last` starts the collection's last item or field.
    fn push_flow(&self, collection: &Node, last: Option<&Node>, prefix: &str, value: &Value) -> String {
        let (Some(last), Some(end)) = (last, collection.content_end()) else {
            let inside = collection.range.start + 1;
            return self.replace(inside..inside, &format!("{prefix}{value}"));
        };
        let gap = self.own_line(last).map_or(" ".to_owned(), |indent| format!("\n{indent}"));
        self.replace(end..end, &format!(",{gap}{prefix}{}", self.flow(value, last)))
    }

    /// JSON, on several lines if its neighbour starts a line.
    fn flow(&self, value: &Value, neighbour: &Node) -> String {
        match self.own_line(neighbour) {
            Some(indent) => format!("{value:#}").replace('\n', &format!("\n{indent}")),
            None => value.to_string(),
        }
    }

    fn own_line(&self, node: &Node) -> Option<&str> {
        Some(self.line_before(node.range.start)).filter(|before| before.trim().is_empty())
    }

    fn line_before(&self, at: usize) -> &str {
        self.text[..at].rsplit(BREAKS).next().unwrap_or_default()
    }

    fn indent(&self, at: usize) -> &str {
        let before = self.line_before(at);
        &before[..before.len() - before.trim_start().len()]
    }

    /// The next such sign between two values, outside of comments.
    fn next(&self, mut from: usize, sign: char) -> Option<usize> {
        loop {
            from += self.text[from..].find([sign, '#'])?;
            if self.text[from..].starts_with(sign) {
                return Some(from);
            }
            from = line_end(self.text, from);
        }
    }

    fn replace(&self, range: Range<usize>, new: &str) -> String {
        [&self.text[..range.start], &new.replace('\n', newline(self.text)), &self.text[range.end..]].concat()
    }
}

pub(super) fn newline(text: &str) -> &'static str {
    ["\r\n", "\n", "\r"].into_iter().find(|newline| text.contains(newline)).unwrap_or("\n")
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(BREAKS).map_or(text.len(), |length| at + length)
}

/// Adds lines below the one that holds `at`.
fn add_lines(text: &str, at: usize, lines: &[String]) -> String {
    let ((head, tail), newline) = (text.split_at(line_end(text, at)), newline(text));
    [head, newline, &lines.join(newline), tail].concat()
}

/// As kubectl writes it.
fn block(value: &Value, indent: &str) -> Vec<String> {
    let deeper = format!("{indent}  ");
    let field = |(key, value): (&String, &Value)| {
        let key = format!("{indent}{}:", scalar(&key.as_str().into()));
        match value {
            Value::Array(items) if !items.is_empty() => [vec![key], block(value, indent)].concat(),
            Value::Object(fields) if !fields.is_empty() => [vec![key], block(value, &deeper)].concat(),
            _ => vec![format!("{key} {}", scalar(value))],
        }
    };
    let item = |item: &Value| {
        let mut lines = block(item, &deeper);
        lines[0].replace_range(indent.len()..=indent.len(), "-");
        lines
    };
    match value {
        Value::Object(fields) if !fields.is_empty() => fields.iter().flat_map(field).collect(),
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(item).collect(),
        _ => vec![format!("{indent}{}", scalar(value))],
    }
}

/// Bare where YAML 1.1, which kubectl reads, takes it as the same text.
fn scalar(value: &Value) -> String {
    let text = value.as_str().unwrap_or_default();
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(':')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._/+=:".contains(c))
        && !["null", "true", "false", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_lowercase());
    if is_bare { text.to_owned() } else { value.to_string() }
}
