//! What `run.json` says before a run begins.

use std::env;

use kafkatable::{Kind, Shape, Shards};
use kafkatable_loadgen::{Length, Load};
use kafkatable_runfolder::Run;

/// The flags that are left out of the command which repeats a run: secrets, its folder, and what is added anew.
const NOT_REPEATED: [&str; 6] = ["-X", "-o", "--output", "--seed", "--repeat", "--format"];
/// Its value is left out, since it is the only way to hand a password to a replica of another implementation.
const TEMPLATE_FLAG: &str = "--replica-cmd";

/// The part of `run.json` that follows from the load and the command line. `more` are further settings.
pub fn describe<const N: usize>(load: &Load, shards: Shards, more: [(&str, String); N]) -> Run {
    let time = |duration| humantime::format_duration(duration).to_string();
    let word = |value: &dyn std::fmt::Debug| format!("{value:?}").to_lowercase();
    let settings = [
        ("clients", load.clients.to_string()),
        ("connections", load.connections.to_string()),
        match load.length {
            Length::Time(length) => ("duration", time(length)),
            Length::Operations(count) => ("requests", count.to_string()),
        },
        ("rate", load.rate.map_or("closed loop".to_owned(), |rate| format!("{rate}, {}", word(&load.arrivals)))),
        ("warmup", time(load.warmup)),
        ("timeout", time(load.timeout)),
        ("keys", load.keys.to_string()),
        ("key_bytes", load.key_bytes.to_string()),
        ("distribution", word(&load.distribution)),
        ("reads", load.reads.to_string()),
        ("edge_cases", load.edge_cases.to_string()),
    ];
    let watching = [("watchers", load.watchers.to_string()), ("watch_interval", time(load.watch_interval))];
    let strings = [("table", load.kind.to_string()), ("value_bytes", load.value_bytes.to_string())];
    // These are left out where they say nothing, so that runs from before they existed stay comparable.
    let more = (more.into_iter())
        .chain(watching.into_iter().filter(|_| load.watchers > 0))
        .chain(strings.into_iter().filter(|_| load.kind == Kind::Strings))
        .chain((shards != Shards::ONE).then(|| ("shards", shards.to_string())));
    let versions =
        [("kafkatable", env!("CARGO_PKG_VERSION").to_owned()), ("librdkafka", kafkatable_kafka::client_version())];
    let arguments = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    Run {
        settings: settings.into_iter().chain(more).map(|(name, value)| (name.to_owned(), value)).collect(),
        versions: versions.into_iter().map(|(name, version)| (name.to_owned(), version)).collect(),
        seed: Some(load.seed),
        command: repeating_command(arguments, load.seed),
        ..Run::on(Shape { kind: load.kind, shards })
    }
}

fn repeating_command(mut arguments: impl Iterator<Item = String>, seed: u64) -> Vec<String> {
    let mut command = vec!["kafkatable".to_owned()];
    while let Some(word) = arguments.next() {
        match NOT_REPEATED.iter().find(|flag| word.starts_with(*flag)) {
            Some(flag) if word == *flag => _ = arguments.next(),
            Some(_) => {}
            None if word.starts_with(TEMPLATE_FLAG) => {
                let template =
                    word.split_once('=').map(|(_, template)| template.to_owned()).or_else(|| arguments.next());
                let shown = template.filter(|template| template == "builtin").unwrap_or_else(|| "TEMPLATE".to_owned());
                command.extend([TEMPLATE_FLAG.to_owned(), shown]);
            }
            None => command.push(word),
        }
    }
    command.extend(["--seed".to_owned(), seed.to_string()]);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_repeating_command_has_the_seed_and_no_kafka_setting() {
        let words =
            "run -X sasl.password=a -Xsasl.password=b -c 8 --seed=1 -o out --faults all".split(' ').map(str::to_owned);
        assert_eq!(repeating_command(words, 7).join(" "), "kafkatable run -c 8 --faults all --seed 7");
    }

    #[test]
    fn the_repeating_command_has_no_template() {
        let words = ["run", "--replica-cmd", "PASSWORD=a mine", "--replica-cmd=mine -p=b", "--replica-cmd", "builtin"];
        assert_eq!(
            repeating_command(words.into_iter().map(str::to_owned), 7).join(" "),
            "kafkatable run --replica-cmd TEMPLATE --replica-cmd TEMPLATE --replica-cmd builtin --seed 7"
        );
    }
}
