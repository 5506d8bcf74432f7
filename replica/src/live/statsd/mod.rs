//! Pushes every total to a statsd server, every interval. Nothing is ever a difference, so the next round repairs any
//! datagram that was lost.

mod datagrams;
mod names;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket},
    thread,
    time::Instant,
};

use datagrams::datagrams;
use kafkatable_machine::{Machine, Status};
use names::Names;

use crate::{Error, Statsd, shared::Shared};

/// A round is spread over this share of the interval, so that a late wake-up does not delay the next.
const PACED_SHARE: f64 = 0.9;

pub fn run(shared: &Shared, target: &Statsd) -> Result<(), Error> {
    let mut pusher = Pusher {
        shared,
        target,
        socket: UdpSocket::bind((local_address(target.server.ip()), 0)).map_err(Error::Statsd)?,
        names: Names::new(&shared.config.prefix, shared.config.shard),
        is_failing: false,
    };
    loop {
        let started = Instant::now();
        // A replica that is cut off would overwrite the fresh totals of the others.
        if shared.driver.inspect(Machine::status) == Status::Serving {
            pusher.round(started);
        }
        thread::sleep(target.interval.saturating_sub(started.elapsed()));
    }
}

fn local_address(server: IpAddr) -> IpAddr {
    match server {
        _ if server.is_loopback() => server,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    }
}

struct Pusher<'a> {
    shared: &'a Shared,
    target: &'a Statsd,
    socket: UdpSocket,
    names: Names,
    is_failing: bool,
}

impl Pusher<'_> {
    fn round(&mut self, started: Instant) {
        let (view, metrics) = (self.shared.driver.inspect(Machine::view), &self.shared.metrics);
        let totals =
            || view.counters().into_iter().flatten().filter(|(key, _)| key.starts_with(&self.target.key_prefix));
        let (count, mut sent, mut failure) = (totals().count(), 0, None);
        for datagram in datagrams(&self.names, view.offset(), totals()) {
            let due = self.target.interval.mul_f64(PACED_SHARE * sent as f64 / count.max(1) as f64);
            thread::sleep(due.saturating_sub(started.elapsed()));
            match self.socket.send_to(datagram.text.as_bytes(), self.target.server) {
                Ok(_) => metrics.statsd_datagrams.inc(),
                Err(error) => {
                    failure = Some(error);
                    metrics.statsd_errors.inc()
                }
            };
            sent += datagram.totals;
        }
        if let Some(error) = failure.as_ref().filter(|_| !self.is_failing) {
            tracing::warn!("cannot send to statsd at {}: {error}", self.target.server);
        }
        self.is_failing = failure.is_some();
    }
}
