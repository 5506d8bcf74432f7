//! Tells how a scenario fails.

use std::fmt::Write;

use kafkatable::text::{Printable, counted};

use crate::{Scenario, shrink, simulate};

/// Of what happened, this many lines are shown before the end.
const LINES_MAX: usize = 60;

/// Shrinks the scenario, and tells what happens in it. `None` if it passes.
pub fn tell(drawn: &Scenario, is_whole: bool) -> Option<String> {
    let scenario = shrink(drawn, simulate(drawn, false).violation?.promise);
    let outcome = simulate(&scenario, true);
    let line = |ms: u64, text: &str| format!("{:>10.3} s  {}\n", ms as f64 / 1e3, Printable(text));

    let mut story = format!("{}\n\nThe setup:\n{}\n\n", outcome.violation?, scenario.setup);
    let [all, needed] = [drawn, &scenario].map(|scenario| counted(scenario.faults.len() as u64, "fault"));
    _ = writeln!(story, "It has {all}, and was shrunk to {needed}:");
    story.extend(scenario.faults.iter().map(|fault| line(fault.at_ms, &fault.to_string())));
    let skipped = if is_whole { 0 } else { outcome.notes.len().saturating_sub(LINES_MAX) };
    match skipped {
        0 => story += "\nWhat happened:\n",
        _ => _ = writeln!(story, "\nWhat happened, without the first {skipped} lines, which --whole-story shows:"),
    }
    story.extend(outcome.notes[skipped..].iter().map(|(ms, text)| line(*ms, text)));
    Some(story)
}
