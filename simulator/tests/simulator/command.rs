use std::process::Command;

/// The exit code, and all that it printed.
fn run(arguments: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_kafkatable-simulator")).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_last_line_has_the_count_and_the_same_digest_in_each_process() {
    let [first, second] = [(); 2].map(|()| run(&["--seeds", "5..9"]));
    let last_line = first.1.lines().last().unwrap();
    assert!(first.0 == 0 && last_line.starts_with("4 of 4 seeds passed, digest "), "{first:?}");
    assert!(first.1.contains("The replica is killed") && second.1.ends_with(&format!("{last_line}\n")), "{second:?}");
}

#[test]
fn one_seed_cannot_reach_every_path() {
    let (code, text) = run(&["--seeds", "7", "--require-coverage"]);
    assert!(code == 1 && text.contains("never reached: ") && text.contains("1 of 1 seed passed"), "{text}");
}

#[test]
fn what_is_no_range_of_seeds_is_refused() {
    for seeds in ["9..9", "9..3", "a", "1..", "18446744073709551615"] {
        let (code, text) = run(&["--seeds", seeds]);
        assert!(code == 2 && text.contains("give a seed, or a range"), "{text}");
    }
}
