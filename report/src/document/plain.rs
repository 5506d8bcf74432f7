//! A document for a terminal.

use super::{Block, Document, Section, Table, Text};

impl Document {
    pub fn text(&self) -> String {
        let mut lines = vec![format!("{}: {}", self.verdict, self.headline)];
        for section in self.filled_sections() {
            lines.push(String::new());
            lines.extend(section_lines(section));
        }
        lines.join("\n") + "\n"
    }
}

fn section_lines(section: &Section) -> Vec<String> {
    let body = section.blocks.iter().flat_map(block_lines);
    match section.tone {
        Some(_) => [section.title.to_string()].into_iter().chain(body.map(indented)).collect(),
        None => body.collect(),
    }
}

fn block_lines(block: &Block) -> Vec<String> {
    match block {
        Block::Line(text) => vec![text.to_string()],
        Block::List(label, items) => match items.as_slice() {
            [only] => vec![format!("{label}: {only}")],
            _ => [format!("{label}:")].into_iter().chain(items.iter().map(indented)).collect(),
        },
        Block::Command(label, command) => vec![format!("{label}: {command}")],
        Block::Table(table) => table_lines(table),
        Block::Tiles(_) | Block::Plot(_) | Block::Lanes(_) => Vec::new(),
    }
}

fn indented(line: impl std::fmt::Display) -> String {
    format!("  {line}")
}

fn table_lines(table: &Table) -> Vec<String> {
    let rows: Vec<_> = [&table.columns].into_iter().chain(table.rows.iter().map(|row| &row.cells)).collect();
    let width_of = |column: usize| rows.iter().map(|row| row[column].as_str().chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..table.columns.len()).map(width_of).collect();
    let line = |row: &Vec<Text>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if column < table.worded { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        indented(cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.into_iter().map(line).collect()
}
