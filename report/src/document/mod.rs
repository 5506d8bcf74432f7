//! What a report says, apart from how it is laid out.

mod markdown;
mod plain;
mod text;

use askama::Template;
pub use text::{Text, capped};

use crate::{
    chart::{Lanes, Plot},
    exit::Exit,
};

/// Rows of a table on a page, whose size must not grow with the run.
const ROWS_MAX: usize = 200;

#[derive(Template)]
#[template(path = "page.html")]
pub struct Document {
    pub verdict: &'static str,
    pub tone: Tone,
    /// The rest of the first line.
    pub headline: Text,
    pub sections: Vec<Section>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Doubtful,
    Neutral,
}

/// A section without blocks is left out.
pub struct Section {
    pub title: Text,
    /// Only a section with a tone shows its title in plain text, where a screen is all the room there is.
    pub tone: Option<Tone>,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Line(Text),
    /// A label and its items.
    List(&'static str, Vec<Text>),
    Command(&'static str, Text),
    Table(Table),
    /// The rest show only in HTML. These are headline figures, each with its name.
    Tiles(Vec<(&'static str, String)>),
    Plot(Plot),
    Lanes(Lanes),
}

pub struct Table {
    pub columns: Vec<Text>,
    /// How many columns, from the left, hold words. The rest hold figures.
    pub worded: usize,
    pub rows: Vec<TableRow>,
}

pub struct TableRow {
    pub cells: Vec<Text>,
    pub tone: Option<Tone>,
    /// Where the first cell leads, in HTML.
    pub link: Option<String>,
}

impl Document {
    pub fn html(&self) -> askama::Result<String> {
        self.render()
    }

    fn filled_sections(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| !section.blocks.is_empty())
    }
}

impl Tone {
    pub fn of(exit: Exit) -> Self {
        match exit {
            Exit::Success => Self::Good,
            Exit::Violation => Self::Bad,
            Exit::Damage | Exit::Inconclusive | Exit::Missed => Self::Doubtful,
        }
    }

    fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Doubtful => "doubtful",
            Self::Neutral => "neutral",
        }
    }
}

impl Section {
    pub fn new(title: impl Into<Text>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { title: title.into(), tone: None, blocks: blocks.into_iter().collect() }
    }
}

impl Block {
    pub fn line(text: impl Into<Text>) -> Self {
        Self::Line(text.into())
    }

    /// `None` if there are no items.
    pub fn list(label: &'static str, items: Vec<Text>) -> Option<Self> {
        (!items.is_empty()).then_some(Self::List(label, items))
    }

    /// `None` if there are no rows.
    pub fn table(columns: &[&str], worded: usize, rows: impl IntoIterator<Item = TableRow>) -> Option<Self> {
        let mut all = rows.into_iter();
        let mut rows: Vec<_> = all.by_ref().take(ROWS_MAX).collect();
        rows.extend(text::more(all.count()).map(|more| TableRow::new([more])));
        rows.iter_mut().for_each(|row| row.cells.resize(columns.len(), Text::default()));
        let columns = columns.iter().map(Text::from).collect();
        (!rows.is_empty()).then_some(Self::Table(Table { columns, worded, rows }))
    }
}

impl TableRow {
    pub fn new(cells: impl IntoIterator<Item = String>) -> Self {
        Self { cells: cells.into_iter().map(|cell| Text::short(&cell)).collect(), tone: None, link: None }
    }
}
