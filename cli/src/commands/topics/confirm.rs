use std::io::{self, Write};

use anyhow::ensure;

/// Asks before a step that cannot be undone, unless `yes`.
pub fn confirm(yes: bool) -> anyhow::Result<()> {
    if !yes {
        write!(io::stderr(), "This cannot be undone. Go on? [y/N] ")?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().to_lowercase();
        ensure!(["y", "yes"].contains(&answer.trim()), "nothing was changed; answer yes, or pass --yes");
    }
    Ok(())
}
