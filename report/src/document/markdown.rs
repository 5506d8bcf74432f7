//! A document for a CI job's page.

use super::{Block, Document, Table, Text};

impl Document {
    pub fn markdown(&self) -> String {
        let mut paragraphs = vec![format!("## {}: {}", self.verdict, escaped(&self.headline))];
        for section in self.filled_sections() {
            paragraphs.push(format!("### {}", escaped(&section.title)));
            paragraphs.extend(section.blocks.iter().filter_map(paragraph));
        }
        paragraphs.join("\n\n") + "\n"
    }
}

fn paragraph(block: &Block) -> Option<String> {
    match block {
        Block::Line(text) => Some(escaped(text)),
        Block::List(label, items) => {
            let items: String = items.iter().map(|item| format!("\n- {}", escaped(item))).collect();
            Some(format!("{label}:\n{items}"))
        }
        // Unlike a fence, an indented block cannot be closed by what it holds.
        Block::Command(label, command) => Some(format!("{label}:\n\n    {command}")),
        Block::Table(table) => Some(table_lines(table).join("\n")),
        Block::Tiles(_) | Block::Plot(_) | Block::Lanes(_) => None,
    }
}

fn table_lines(table: &Table) -> Vec<String> {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let head = table.columns.iter().map(escaped).collect();
    let rule = (0..table.columns.len()).map(|column| if column < table.worded { "---" } else { "--:" }.to_owned());
    let body = table.rows.iter().map(|row| row.cells.iter().map(escaped).collect());
    [head, rule.collect()].into_iter().chain(body).map(line).collect()
}

fn escaped(text: &Text) -> String {
    let mut escaped = String::new();
    for character in text.as_str().chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    // GitHub makes links of bare addresses.
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
