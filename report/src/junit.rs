//! `junit.xml`.

use askama::Template;

use crate::document::Text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failure,
    /// The check could not be completed.
    Error,
    Skipped,
}

#[derive(Clone)]
pub struct Case {
    pub class: &'static str,
    pub name: Text,
    pub status: Status,
    pub message: Text,
    pub details: Vec<Text>,
}

impl Case {
    pub fn new(class: &'static str, name: &str, status: Status, message: impl Into<Text>) -> Self {
        Self { class, name: name.into(), status, message: message.into(), details: Vec::new() }
    }

    fn element(&self) -> Option<&'static str> {
        match self.status {
            Status::Passed => None,
            Status::Failure => Some("failure"),
            Status::Error => Some("error"),
            Status::Skipped => Some("skipped"),
        }
    }
}

#[derive(Clone)]
pub struct Suite {
    pub name: Text,
    pub cases: Vec<Case>,
}

impl Suite {
    fn count(&self, element: &str) -> usize {
        self.cases.iter().filter(|case| case.element() == Some(element)).count()
    }
}

#[derive(Template)]
#[template(path = "junit.xml")]
struct Suites<'a> {
    suites: &'a [Suite],
}

pub fn render(suites: &[Suite]) -> askama::Result<String> {
    Suites { suites }.render()
}
