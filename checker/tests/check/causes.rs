//! A likely cause is given only if a replay with that mistake reproduces what was seen.

use crate::scenario::{Scenario, assert_says, log};

fn cause(run: &Scenario) -> Option<String> {
    run.check_in_memory().stories.remove(0).finding.cause
}

#[test]
fn each_known_mistake_in_applying_is_named_by_the_state_that_it_gives() {
    let run = log("a:1 k+5, a:1 k+5, c:65537 k?, a:2 k-99, b:0 j+9, b:1 j+2147483647, b:0 j+9");
    for (state, mistake) in [
        ("k=-94 j=9 a:2 b:1 c:65537", "below zero"),
        ("j=9 a:2 b:1 c:65537", "sets a value to 0"),
        ("k=5 j=-2147483640 a:2 b:1 c:65537", "wrap around"),
        ("k=5 j=2147483647 a:2 b:1 c:65537", "sets a value to 2,147,483,647"),
        ("k=10 j=9 a:2 b:1 c:65537", "last request again"),
        ("k=10 j=18 a:2 b:0 c:65537", "every record"),
        ("k=5 j=9 a:2 b:1", "its reads do not set"),
        ("k=5 j=9 a:1 b:0 c:65537", "its refused incs do not set"),
        ("k=5 j=9 a:1 b:0", "neither its reads nor its refused incs"),
        ("k=5 j=9 a:2 b:1 c:1", "16 bits"),
        ("k=5 j=9", "left out the clients' counters"),
    ] {
        assert_says(&cause(&run.state("r1", 6, state)), mistake);
    }
    assert_says(&cause(&log("b:0 j+9, b:1 j+1").state("r1", 1, "j=1 b:1")), "until their counter is above 0");
}

#[test]
fn a_mistake_in_loading_is_named_with_its_snapshot() {
    let run = log("a:1 k+5, b:1 k?, c:1 k?, d:1 k+1").snapshot("r2", 1, "k=5 a:1 b:1");
    assert_says(&cause(&run.state("r1", 3, "k=6 c:1 d:1")), "snapshot of offset 1 without the clients' counters");
    assert_says(&cause(&run.state("r1", 3, "k=6 a:1 b:1 d:1")), "snapshot of offset 1, and skipped the record after");
}

#[test]
fn a_state_that_no_known_mistake_gives_has_no_cause() {
    let run = log("a:1 k+5, a:1 k+5, b:1 k?, c:1 k?, d:1 j+1");
    for state in
        ["k=5 j=1 a:1 b:1 d:1", "k=5 j=1 a:7 b:1 c:1 d:1", "k=-3 j=1 a:1 b:1 c:1 d:1", "k=10 j=2 a:1 b:1 c:1 d:1"]
    {
        assert_eq!(cause(&run.state("r1", 4, state)), None, "{state}");
    }
}

#[test]
fn a_mistake_that_gives_a_wrong_answer_must_also_give_the_next_wrong_state() {
    let run = log("a:1 k+5, a:2 k-9, a:3 k?, b:1 j+1").rows("a:3 k? r1 0..9 =0");
    assert_says(&cause(&run), "sets a value to 0");
    assert_says(&cause(&run.state("r1", 3, "j=1 a:3 b:1")), "sets a value to 0");
    assert_eq!(cause(&run.state("r1", 3, "j=2 a:3 b:1")), None);
}

#[test]
fn a_value_that_two_mistakes_give_has_no_cause() {
    assert_eq!(cause(&log("a:0 k+5, a:1 k-9, b:1 k?").rows("b:1 k? r1 0..9 =0")), None);
}
