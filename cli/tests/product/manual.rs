//! The commands that the manual tells users to copy.

use crate::support::Sandbox;

#[test]
fn the_ci_job_passes_and_leaves_the_summaries_that_it_publishes() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/ci.md")).unwrap();
    let commands: Vec<_> = page.lines().filter_map(|line| line.trim_start().strip_prefix("kafkatable ")).collect();
    assert_eq!(commands.len(), 2);
    let sandbox = Sandbox::new();
    for command in commands {
        // A test asserts no speed, so the latency gate may be missed.
        let output = sandbox.kafkatable(command);
        assert!(
            output.code == Some(0) || (output.code == Some(4) && command.contains("--threshold")),
            "{}{}",
            output.stdout,
            output.stderr
        );
        let folder = command.rsplit(' ').next().unwrap();
        assert!(sandbox.read(&format!("{folder}/summary.md")).contains("PASS"));
    }
}
