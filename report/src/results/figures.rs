//! Throughput and latency, and how far the generator lets them be trusted.

use std::collections::{BTreeMap, BTreeSet};

use kafkatable_checker::Delay;
use kafkatable_protocol::Method;
use kafkatable_protocol::text::{counted, grouped};
use kafkatable_runfolder::{
    Generator,
    latency::{ALL, Figures, micros},
};

use super::Results;
use crate::{
    document::{Block, Section, TableRow, Tone},
    words::{self, FIGURE_COLUMNS, figure_cells, percent, rate},
};

/// Above this share, waiting for a client shows in the 95th percentile.
const QUEUED_SHARE_MAX: f64 = 0.05;

impl Results {
    pub(super) fn performance(&self) -> Section {
        let mut blocks = Vec::new();
        if let Some((latency, all)) = self.report.latency.as_ref().zip(self.figures()) {
            blocks.push(Block::line(format!(
                "{} in {:.1} s: {} ops/s, {}, {} {}",
                counted(all.count, "operation"),
                latency.seconds,
                rate(all.ops_per_s),
                counted(all.errors, "error"),
                grouped(all.retries),
                if all.retries == 1 { "retry" } else { "retries" },
            )));
            let rows = Method::ALL.map(Some).into_iter().chain([None]).filter_map(|method| {
                let name = method.map_or(ALL, Method::name).to_owned();
                Some(TableRow::new([name].into_iter().chain(figure_cells(&latency.of_method(method)?.0))))
            });
            blocks.extend(Block::table(&[&["op"][..], &FIGURE_COLUMNS].concat(), 1, rows));
        }
        blocks.extend(self.report.delivery.map(delivery).map(Block::line));
        if let Some(generator) = &self.generator {
            let lines = open_loop(generator, self.figures().unwrap_or_default()).into_iter().chain(effort(generator));
            blocks.extend(lines.map(Block::line));
        }
        Section::new("Performance", blocks)
    }

    pub(super) fn tiles(&self) -> Option<Block> {
        let all = self.figures()?;
        Some(Block::Tiles(vec![
            ("operations a second", rate(all.ops_per_s)),
            ("p50", micros(all.p50_us)),
            ("p99", micros(all.p99_us)),
            ("max", micros(all.max_us)),
            ("never answered", grouped(all.errors)),
        ]))
    }

    /// Also those that took no load, but were started or have findings.
    pub(super) fn replicas(&self) -> Section {
        let mut findings = BTreeMap::<&str, u64>::new();
        for (_, replica, group) in self.report.findings.iter() {
            replica.into_iter().for_each(|replica| *findings.entry(replica).or_default() += group.count);
        }
        let mut loads = BTreeMap::<&str, Vec<_>>::new();
        // The sums come last, one per method and one for all. They are told by place, since a replica may be named "all".
        let rows = self.report.latency.as_ref().map_or(&[][..], |latency| &latency.rows);
        let sums = rows.iter().map(|row| row.op).collect::<BTreeSet<_>>().len();
        rows[..rows.len() - sums].iter().for_each(|row| loads.entry(&row.replica).or_default().push(row));
        let started = self.clusters().flat_map(|cluster| &cluster.replicas);
        started.map(String::as_str).chain(findings.keys().copied()).for_each(|name| _ = loads.entry(name).or_default());

        let blamed = self.blamed();
        let rows = loads.into_iter().flat_map(|(name, loads)| {
            let tone = blamed.contains(name).then_some(Tone::Bad);
            let found = findings.get(name).map_or("none".to_owned(), |&count| grouped(count));
            (0..loads.len().max(1)).map(move |number| {
                let head = if number == 0 { [name.to_owned(), found.clone()] } else { Default::default() };
                let load =
                    loads.get(number).map(|row| [row.op.to_owned()].into_iter().chain(figure_cells(&row.figures)));
                TableRow { tone, ..TableRow::new(head.into_iter().chain(load.into_iter().flatten())) }
            })
        });
        Section::new("Replicas", Block::table(&[&["replica", "findings", "op"][..], &FIGURE_COLUMNS].concat(), 3, rows))
    }
}

fn delivery(delay: Delay) -> String {
    let [p50, p99, max] = [delay.p50_us, delay.p99_us, delay.max_us].map(micros);
    let sampled = match delay.one_inc_in {
        1 => String::new(),
        stride => format!(" (sampled: 1 write in {})", grouped(stride)),
    };
    format!("Delivery to watchers, from a write's answer: p50 {p50}, p99 {p99}, max {max}{sampled}")
}

fn open_loop(generator: &Generator, all: Figures) -> Vec<String> {
    let Some(target) = generator.target_ops_per_s else { return Vec::new() };
    let (target, achieved, unsent) = (rate(target), rate(all.ops_per_s), grouped(generator.unsent));
    let mut lines = vec![
        format!("Open loop: target {target} ops/s, achieved {achieved} ops/s, {unsent} unsent"),
        format!(
            "Service time, from sending instead of from the plan: p50 {}, p99 {}",
            micros(all.service_p50_us),
            micros(all.service_p99_us)
        ),
    ];
    if let Some((p50_us, p99_us)) = generator.lateness_p50_us.zip(generator.lateness_p99_us) {
        lines.push(format!("Generator lateness: p50 {}, p99 {}", micros(p50_us), micros(p99_us)));
    }
    if generator.queued_share > QUEUED_SHARE_MAX {
        lines.push(format!(
            "{} of the operations waited for a free client, which counts as latency. Raise --clients, or lower --rate.",
            percent(generator.queued_share)
        ));
    }
    lines
}

fn effort(generator: &Generator) -> Vec<String> {
    let (cpu, busy) = (micros(generator.cpu_us_per_attempt), percent(generator.busiest_thread_share));
    let mut lines = vec![format!("Generator CPU: {cpu} per call; its busiest thread ran {busy} of the time")];
    lines.extend(generator.was_bottleneck().then(|| words::BOTTLENECK.to_owned()));
    lines.extend(generator.interrupted.then(|| words::INTERRUPTED.to_owned()));
    lines
}
