//! The simulator's command line.

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    ops::Range,
    process::ExitCode,
    thread,
    time::Instant,
};

use clap::Parser;
use kafkatable::text::{Printable, counted, grouped};
use kafkatable_simulator::{Scenario, simulate_seeds, tell};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Run replicas and clients under faults, on a simulated log, network and clock. It exits with 1 if a seed fails
#[derive(Parser)]
#[command(version)]
struct Args {
    /// One seed, or a range whose end is left out
    #[arg(long, value_name = "N|FROM..TO", default_value = "0..1000", value_parser = seeds)]
    seeds: Range<u64>,
    /// How many seeds run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Go on after a failure, and list every seed that fails
    #[arg(long)]
    keep_going: bool,
    /// Tell a failure from its start, and not only its last lines
    #[arg(long)]
    whole_story: bool,
    /// Also fail if some fault or some path was never reached
    #[arg(long)]
    require_coverage: bool,
}

fn seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let range = match text.split_once("..") {
        Some((from, to)) => number(from).zip(number(to)),
        None => number(text).and_then(|seed| Some((seed, seed.checked_add(1)?))),
    };
    range.map(|(from, to)| from..to).filter(|range| !range.is_empty()).ok_or("give a seed, or a range such as 0..10000")
}

fn main() -> io::Result<ExitCode> {
    let args = Args::parse();
    let threads = args.threads.or(thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    let started = Instant::now();
    let summary = simulate_seeds(args.seeds, threads, args.keep_going);
    let (real_s, simulated_s) = (started.elapsed().as_secs_f64(), summary.simulated.as_secs_f64());

    let (mut out, gaps) = (io::stdout().lock(), summary.coverage.gaps());
    match summary.failures.first() {
        Some(&(seed, _)) => {
            let story = tell(&Scenario::draw(seed), args.whole_story).expect("a seed always gives the same run");
            let command = format!("cargo run --release -p kafkatable-simulator -- --seeds {seed}");
            writeln!(out, "Seed {seed} fails.\n{story}\nTo repeat it:\n  {command}\n")?;
        }
        None => writeln!(out, "{}", summary.coverage)?,
    }
    for (seed, violation) in summary.failures.iter().filter(|_| args.keep_going) {
        writeln!(out, "seed {seed}: {:?}: {}", violation.promise, Printable(&violation.detail))?;
    }
    let lacks_coverage = args.require_coverage && !gaps.is_empty();
    if lacks_coverage {
        writeln!(out, "never reached: {}", gaps.join("; "))?;
    }
    let speed = grouped((simulated_s / real_s) as u64);
    let simulated = grouped(simulated_s as u64);
    writeln!(
        out,
        "{simulated} s were simulated in {real_s:.1} s on {}, {speed} times as fast",
        counted(threads.get() as u64, "thread")
    )?;
    let (passed, failed) = (summary.seeds - summary.failures.len() as u64, summary.failures.len());
    writeln!(
        out,
        "{passed} of {} passed, digest {:016x}",
        counted(summary.seeds, "seed").replace(',', ""),
        summary.digest
    )?;
    Ok(ExitCode::from(u8::from(failed > 0 || lacks_coverage)))
}
