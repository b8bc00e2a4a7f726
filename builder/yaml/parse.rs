//! Builds the tree from the parser's events: aliases, merge keys, and the limits on both.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};

use super::{Field, Node, Place, Text, Value};
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 64;
/// Values, counted again each time an anchor or an alias copies them; long texts count more.
const MAX_VALUES: usize = 200_000;

struct Reader<'a> {
    text: &'a Arc<Text>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    values: usize,
}

pub fn document(text: &Arc<Text>) -> Result<Node> {
    let mut reader = Reader {
        text,
        parser: Parser::new_from_str(&text.content),
        anchors: HashMap::new(),
        values: 0,
    };
    let mut root = Node {
        place: Place {
            text: text.clone(),
            line: 1,
            column: 0,
        },
        value: Value::Null,
    };
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root),
            (event, place) if event.is_node() => {
                let node = reader.node(event, place, 0)?;
                match (&root.value, &node.value) {
                    (_, Value::Null) => {}
                    (Value::Null, _) => root = node,
                    _ => {
                        return Err(node
                            .place
                            .error("a second YAML document starts here; only one is allowed"));
                    }
                }
            }
            _ => {}
        }
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Place)> {
        loop {
            let next = self.parser.next().ok_or_else(|| {
                Error::usage(format!("{}: the file ends too early", self.text.name))
            })?;
            let (event, span) = next.map_err(|error| self.syntax(&error))?;
            if !matches!(event, Event::Comment { .. } | Event::Anchor { .. }) {
                return Ok((
                    event,
                    Place {
                        text: self.text.clone(),
                        line: span.start.line(),
                        column: span.start.col(),
                    },
                ));
            }
        }
    }

    fn syntax(&self, error: &ScanError) -> Error {
        let place = Place {
            text: self.text.clone(),
            line: error.marker().line(),
            column: error.marker().col(),
        };
        let line = self
            .text
            .content
            .lines()
            .nth(place.line.saturating_sub(1))
            .unwrap_or_default();
        let error = place.error(format_args!("this is not valid YAML: {}", error.info()));
        if line.trim_start_matches(' ').starts_with('\t') {
            error.help(
                "YAML is indented with spaces; a tab may only follow them, inside a `|` block",
            )
        } else {
            error
        }
    }

    fn node(&mut self, event: Event<'a>, place: Place, depth: usize) -> Result<Node> {
        self.charge(&place, 1, depth)?;
        let (value, anchor) = match event {
            Event::Alias { anchor_id, .. } => {
                let node = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or_else(|| place.error("this alias lies inside its own anchor"))?;
                let (node, (values, height)) = (node.clone(), measure(node));
                self.charge(&place, values, depth + height)?;
                return Ok(node);
            }
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                if value.contains('\0') {
                    return Err(place.error("text cannot hold a NUL character"));
                }
                let null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                (
                    if null {
                        Value::Null
                    } else {
                        Value::Scalar(value.into())
                    },
                    anchor_id,
                )
            }
            Event::SequenceStart { anchor_id, .. } => (self.list(depth + 1)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(depth + 1)?, anchor_id),
            _ => return Err(place.error("a value is missing here")),
        };
        let node = Node { place, value };
        if anchor != 0 {
            self.charge(&node.place, measure(&node).0, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn charge(&mut self, place: &Place, values: usize, depth: usize) -> Result<()> {
        self.values += values;
        if depth > MAX_DEPTH {
            return Err(place.error(format_args!(
                "values nest deeper than the limit of {MAX_DEPTH}"
            )));
        }
        if self.values > MAX_VALUES {
            return Err(place.error(format_args!(
                "with its aliases expanded, the file passes the limit of {MAX_VALUES} values"
            )));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Value::List(items)),
                (event, place) => items.push(self.node(event, place, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value> {
        let (mut fields, mut inherited, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        loop {
            let Node { place, value } = match self.next()? {
                (Event::MappingEnd { .. }, _) => break,
                (event, place) => self.node(event, place, depth)?,
            };
            let Value::Scalar(key) = value else {
                return Err(place.error("a key must be text"));
            };
            let (event, value_place) = self.next()?;
            let node = self.node(event, value_place, depth)?;
            if &*key == "<<" {
                inherit(node, &mut inherited)?;
            } else if seen.insert(key.to_string()) {
                fields.push(Field {
                    key: key.to_string(),
                    place,
                    node,
                });
            } else {
                return Err(place.error(format_args!("duplicate key `{key}`")));
            }
        }
        fields.extend(
            inherited
                .into_iter()
                .filter(|field| seen.insert(field.key.clone())),
        );
        Ok(Value::Map(fields))
    }
}

fn inherit(node: Node, into: &mut Vec<Field>) -> Result<()> {
    match node.value {
        Value::Map(fields) => into.extend(fields),
        Value::List(maps) => maps.into_iter().try_for_each(|map| inherit(map, into))?,
        _ => return Err(node.place.error("`<<` takes a map or a list of maps")),
    }
    Ok(())
}

/// What a copy of `node` counts against the limit, and how deep it nests.
fn measure(node: &Node) -> (usize, usize) {
    const BYTES_PER_VALUE: usize = 256;
    let add = |(values, height): (usize, usize), (more, below): (usize, usize)| {
        (values + more, height.max(below + 1))
    };
    match &node.value {
        Value::Null => (1, 0),
        Value::Scalar(text) => (1 + text.len() / BYTES_PER_VALUE, 0),
        Value::List(items) => items.iter().map(measure).fold((1, 0), add),
        Value::Map(fields) => {
            let keys: usize = fields.iter().map(|field| field.key.len()).sum();
            fields
                .iter()
                .map(|field| measure(&field.node))
                .fold((1 + keys / BYTES_PER_VALUE, 0), add)
        }
    }
}
