//! Totals over UDP.

use std::{collections::BTreeMap, fs, net::UdpSocket};

use kafkatable_log::Topic;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::{KEY, PATIENCE, Process, Table, inc_record, wait_until};

/// Keys that would forge or merge with another, if they were sent as they are, stripped, or cut short.
fn hostile_keys() -> Vec<String> {
    let long = "k".repeat(5000);
    let short = ["", "a b", "a_b", "a.b", "a/b", "ab", "x:1|c\napples", "__offset", "größe"].map(str::to_owned);
    short.into_iter().chain([format!("{long}1"), format!("{long}2")]).collect()
}

/// Gives the keys the totals 1, 2, 3 and so on.
fn count_in(table: &Table, keys: &[String]) {
    table.append(Topic::Operations, keys.iter().zip(1..).map(|(key, total)| inc_record(key, total)));
}

/// Whether the gauges are what [`count_in`] gave that many keys.
fn are_counted(gauges: &BTreeMap<String, i64>, keys: usize) -> bool {
    let mut totals: Vec<_> = gauges.iter().filter(|(name, _)| !name.ends_with(".__offset")).map(|(_, &n)| n).collect();
    totals.sort_unstable();
    totals.into_iter().eq(1..=keys as i64)
}

/// A statsd server that knows only gauges, and loses half of what it is sent.
struct LossyServer {
    socket: UdpSocket,
    luck: StdRng,
    gauges: BTreeMap<String, i64>,
}

impl LossyServer {
    fn new() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { socket, luck: StdRng::seed_from_u64(1), gauges: BTreeMap::new() }
    }

    fn flags(&self) -> String {
        format!("--statsd {} --statsd-interval 200ms", self.socket.local_addr().unwrap())
    }

    #[track_caller]
    fn receive_until(&mut self, holds: impl Fn(&BTreeMap<String, i64>) -> bool) {
        let mut datagram = [0; 65_536];
        wait_until("the gauges to converge", || {
            let length = self.socket.recv(&mut datagram).unwrap();
            assert!(length <= 1432);
            let is_lost: bool = self.luck.random();
            for line in str::from_utf8(&datagram[..length]).unwrap().lines().filter(|_| !is_lost) {
                let (name, value) = line.strip_suffix("|g").unwrap().split_once(':').unwrap();
                assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)), "{line}");
                assert!(value.bytes().all(|byte| byte.is_ascii_digit()), "{line}");
                self.gauges.insert(name.to_owned(), value.parse().unwrap());
            }
            holds(&self.gauges)
        });
    }
}

#[test]
fn totals_converge_when_half_the_datagrams_are_lost_and_no_key_forges_or_merges() {
    let (table, mut server) = (Table::new(), LossyServer::new());
    let replica = table.replica_with("r1", &server.flags());
    let keys: Vec<_> =
        [KEY.to_owned()].into_iter().chain(hostile_keys()).chain((0..200).map(|number| format!("k{number}"))).collect();
    count_in(&table, &keys);
    server.receive_until(|gauges| are_counted(gauges, keys.len()));

    let offset = replica.inc(KEY, -1).offset.unwrap();
    let name = |end| format!("kafkatable.{}{end}", table.prefix());
    server.receive_until(|gauges| gauges[&name(KEY)] == 0 && gauges[&name("__offset")] >= offset);
    assert_eq!(table.span(Topic::Operations).end, offset + 1);
}

#[test]
fn only_the_keys_under_the_prefix_are_sent() {
    let (table, mut server) = (Table::new(), LossyServer::new());
    table.create();
    count_in(&table, &["fruit/a", "fruit/b", "nuts"].map(str::to_owned));
    let _replica = table.replica_with("r1", &format!("{} --statsd-key-prefix fruit/", server.flags()));
    server.receive_until(|gauges| !gauges.is_empty());
    assert!(are_counted(&server.gauges, 2), "{:?}", server.gauges);
}

#[test]
#[ignore = "needs Debian's collectd-core"]
fn collectd_shows_the_right_totals() {
    let table = Table::new();
    let port = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (sandbox, here) = (&table.sandbox, table.sandbox.path("").display().to_string());
    // DataDir is relative because the csv plugin refuses a path with a hidden folder in it, as the sandbox is.
    let settings = format!(
        r#"Hostname "test"
        FQDNLookup false
        BaseDir "{here}"
        Interval 0.2
        LoadPlugin statsd
        LoadPlugin csv
        <Plugin statsd>
          Host "127.0.0.1"
          Port "{port}"
        </Plugin>
        <Plugin csv>
          DataDir "csv"
        </Plugin>
        "#
    );
    sandbox.write("collectd.conf", &settings);
    let _collectd = Process::spawn(sandbox.command("/usr/sbin/collectd").args(["-f", "-C", "collectd.conf"]));
    let _replica = table.replica_with("r1", &format!("--statsd 127.0.0.1:{port} --statsd-interval 200ms"));
    let keys: Vec<_> = [KEY.to_owned()].into_iter().chain(hostile_keys()).collect();
    count_in(&table, &keys);

    wait_until("collectd to show the totals", || {
        let mut files = sandbox.files("csv");
        files.sort();
        // A file is named gauge-NAME-YYYY-MM-DD, and its rows are a time and a value.
        let newest = files.iter().filter_map(|file| {
            let name = file.file_name()?.to_str()?.strip_prefix("gauge-")?.rsplitn(4, '-').last()?;
            let value: f64 = fs::read_to_string(file).ok()?.lines().last()?.split_once(',')?.1.parse().ok()?;
            Some((name.to_owned(), value as i64))
        });
        let gauges: BTreeMap<_, _> = newest.collect();
        are_counted(&gauges, keys.len()) && gauges[&format!("kafkatable.{}{KEY}", table.prefix())] == 1
    });
}
