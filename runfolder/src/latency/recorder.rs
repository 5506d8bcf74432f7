//! Turns samples into `timeline.csv`, `latency.hlog` and `latency.csv`, holding only the intervals that are open.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use hdrhistogram::serialization::{V2DeflateSerializer, interval_log::IntervalLogWriterBuilder};
use kafkatable_protocol::Method;

use super::{ALL, Distribution, Figures, Latency, LatencyRow, Point, Sample, Totals};
use crate::{
    Error,
    sheet::{self, Sheet},
};

const SECOND_NS: i64 = 1_000_000_000;

/// A distribution for each replica and method that has had an operation.
type Cells = BTreeMap<(Method, u16), Distribution>;

pub struct Recorder {
    folder: PathBuf,
    replicas: Vec<String>,
    interval_s: i64,
    open: BTreeMap<i64, Cells>,
    /// The first interval that has not been written.
    next: Option<i64>,
    totals: Cells,
    first_ns: i64,
    last_ns: i64,
    points: Vec<Point>,
    timeline: Sheet,
    hlog: BufWriter<File>,
}

impl Recorder {
    /// Samples' times count from `origin_unix_ns`.
    pub fn create(folder: &Path, replicas: Vec<String>, origin_unix_ns: i64, interval_s: i64) -> Result<Self, Error> {
        let timeline = Sheet::create(
            folder.join("timeline.csv"),
            ["second", "op", "replica"].into_iter().chain(Figures::COLUMNS),
        )?;
        let path = folder.join("latency.hlog");
        let mut hlog = BufWriter::new(File::create(&path).map_err(Error::at(&path))?);
        let origin_s = origin_unix_ns as f64 / 1e9;
        writeln!(
            hlog,
            "#[Histogram log format version 1.3]\n#[Values are in nanoseconds]\n\
             #[StartTime: {origin_s:.3} (seconds since epoch)]\n#[BaseTime: {origin_s:.3} (seconds since epoch)]\n\
             \"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\""
        )
        .map_err(Error::at(&path))?;
        Ok(Self {
            folder: folder.to_owned(),
            replicas,
            interval_s,
            open: BTreeMap::new(),
            next: None,
            totals: Cells::new(),
            first_ns: i64::MAX,
            last_ns: i64::MIN,
            points: Vec::new(),
            timeline,
            hlog,
        })
    }

    fn interval_of(&self, time_ns: i64) -> i64 {
        time_ns.div_euclid(SECOND_NS) / self.interval_s
    }

    /// A sample counts in the interval in which it ended, or in the first open one if that is closed.
    #[inline]
    pub fn record(&mut self, sample: &Sample) {
        let interval = self.interval_of(sample.end_ns).max(self.next.unwrap_or(i64::MIN));
        self.open.entry(interval).or_default().entry((sample.method, sample.replica)).or_default().record(sample);
        (self.first_ns, self.last_ns) = (self.first_ns.min(sample.planned_ns), self.last_ns.max(sample.end_ns));
    }

    /// Writes the intervals that ended before `time_ns`. Returns the last one written so far.
    pub fn close_before(&mut self, time_ns: i64) -> Result<Option<Point>, Error> {
        while let Some(interval) =
            self.next.or(self.open.keys().next().copied()).filter(|&next| next < self.interval_of(time_ns))
        {
            self.close(interval, time_ns)?;
        }
        Ok(self.points.last().copied())
    }

    fn close(&mut self, interval: i64, until_ns: i64) -> Result<(), Error> {
        self.next = Some(interval + 1);
        let cells = self.open.remove(&interval).unwrap_or_default();
        let second = interval * self.interval_s;
        // The first and the last interval are covered only in part.
        let covered_ns =
            until_ns.min((second + self.interval_s).saturating_mul(SECOND_NS)) - self.first_ns.max(second * SECOND_NS);
        let seconds = covered_ns as f64 / 1e9;
        let (mut rows, [.., all]) = self.rows(&cells, seconds);
        let figures = all.figures(seconds);
        if rows.is_empty() {
            // A stall must show.
            rows.push(LatencyRow { op: ALL, replica: ALL.to_owned(), figures });
        }
        rows.iter().try_for_each(|row| self.timeline.row([second.to_string()].into_iter().chain(row.cells())))?;
        // The rate of a sliver is noise.
        if seconds >= 0.25 || self.points.is_empty() {
            let Figures { ops_per_s, p50_us, p99_us, max_us, .. } = figures;
            self.points.push(Point { second, ops_per_s, p50_us, p99_us, max_us });
        }
        cells.iter().for_each(|(place, cell)| self.totals.entry(*place).or_default().merge(cell));

        let path = self.folder.join("latency.hlog");
        let [start, length] = [second, self.interval_s].map(|seconds| Duration::from_secs(seconds.max(0) as u64));
        IntervalLogWriterBuilder::new()
            .with_max_value_divisor(1e6)
            .begin_log_with(&mut self.hlog, &mut V2DeflateSerializer::new())
            .map_err(Error::at(&path))?
            .write_histogram(&all.latency_ns, start, length, None)
            .map_err(Error::at(&path))
    }

    fn rows(&self, cells: &Cells, seconds: f64) -> (Vec<LatencyRow>, Totals) {
        let mut rows = Vec::new();
        let mut sums: Totals = Default::default();
        let mut add = |op, replica: &str, cell: &Distribution| {
            rows.extend((cell.count() > 0).then(|| LatencyRow {
                op,
                replica: replica.to_owned(),
                figures: cell.figures(seconds),
            }));
        };
        for (&(method, replica), cell) in cells {
            add(method.name(), &self.replicas[usize::from(replica)], cell);
            sums[method as usize].merge(cell);
            sums[Method::ALL.len()].merge(cell);
        }
        Method::ALL.map(Method::name).into_iter().chain([ALL]).zip(&sums).for_each(|(op, sum)| add(op, ALL, sum));
        (rows, sums)
    }

    pub fn finish(mut self) -> Result<Latency, Error> {
        while let Some(&first) = self.open.keys().next() {
            self.close(self.next.unwrap_or(first), self.last_ns)?;
        }
        self.timeline.flush()?;
        self.hlog.flush().map_err(Error::at(&self.folder.join("latency.hlog")))?;
        let seconds = self.last_ns.saturating_sub(self.first_ns).max(0) as f64 / 1e9;
        let (rows, totals) = self.rows(&self.totals, seconds);
        let mut sheet =
            Sheet::create(self.folder.join("latency.csv"), ["op", "replica"].into_iter().chain(Figures::COLUMNS))?;
        rows.iter().try_for_each(|row| sheet.row(row.cells()))?;
        sheet.flush()?;
        Ok(Latency { rows, timeline: self.points, seconds, totals })
    }
}

impl LatencyRow {
    fn cells(&self) -> impl Iterator<Item = String> + use<> {
        [self.op.to_owned(), sheet::text(&self.replica)].into_iter().chain(self.figures.cells())
    }
}
