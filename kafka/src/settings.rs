//! Every librdkafka setting that kafkatable makes, each with its reason, and the user's own on top.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use kafkatable_log::Error;
use rdkafka::{ClientConfig, config::RDKafkaLogLevel, error::KafkaError};

use crate::bootstrap::Bootstrap;

/// librdkafka's default for `batch.size`.
const BATCH_BYTES: usize = 1_000_000;

type Table = &'static [(&'static str, &'static str)];

/// Settings that the guarantees rest on: the name, the values that are allowed, and what another would break. The
/// first value is the one that is set.
const FIXED_FOR_ALL: &[(&str, &[&str], &str)] =
    &[("allow.auto.create.topics", &["false"], "a lost log would come back as an empty topic")];

const FIXED_FOR_PRODUCERS: &[(&str, &[&str], &str)] = &[
    ("acks", &["all", "-1"], "a record could be lost with its broker"),
    ("request.required.acks", &["all", "-1"], "a record could be lost with its broker"),
    ("enable.idempotence", &["true"], "retries could reorder records"),
];

const FIXED_FOR_CONSUMERS: &[(&str, &[&str], &str)] = &[
    ("auto.offset.reset", &["error"], "missing records would be skipped in silence"),
    ("check.crcs", &["true"], "damaged records would be applied"),
    ("isolation.level", &["read_committed"], "records of aborted transactions would be applied"),
    ("enable.partition.eof", &["true"], "a log that ends in a transaction marker would never be read to its end"),
    ("enable.auto.commit", &["false"], "positions belong in snapshots, not in a consumer group"),
];

/// Settings that the user may not make at all.
const RESERVED: &[(&str, &str)] = &[
    ("bootstrap.servers", "the address is an argument of the command"),
    ("metadata.broker.list", "the address is an argument of the command"),
    ("transactional.id", "Java replicas cannot share a log with transactions"),
    ("delivery.report.only.error", "kafkatable needs to choose it per topic"),
];

const FOR_ALL: Table = &[
    ("client.id", "kafkatable"),
    // The defaults, of up to 10 s, would leave a broker that has returned unnoticed.
    ("reconnect.backoff.ms", "20"),
    ("reconnect.backoff.max.ms", "300"),
    ("retry.backoff.ms", "20"),
    ("retry.backoff.max.ms", "300"),
    // Starting over from the bootstrap address whenever all brokers are away adds over a second to each return.
    // Handles are replaced instead when the brokers have changed: see `bootstrap`.
    ("metadata.recovery.strategy", "none"),
    // Notices a link that died in silence.
    ("socket.keepalive.enable", "true"),
    ("socket.timeout.ms", "10000"),
    ("socket.connection.setup.timeout.ms", "5000"),
    ("socket.nagle.disable", "true"),
    // Saves a request per connection, and sends the broker nothing that was not asked for.
    ("enable.metrics.push", "false"),
];

const FOR_PRODUCERS: Table = &[
    // Never waited out: `Producer` hands over a whole batch and then flushes. With no linger, each record would wake
    // librdkafka's thread and travel almost alone.
    ("linger.ms", "100"),
    // The default of five minutes lets a record land long after its call gave up.
    ("message.timeout.ms", "5000"),
];

const FOR_CONSUMERS: Table = &[
    // `assign` needs a group, though none is ever joined.
    ("group.id", "kafkatable-unused"),
    ("enable.auto.offset.store", "false"),
    // By default a full local queue stops a replay for a second at a time.
    ("fetch.queue.backoff.ms", "2"),
    ("fetch.error.backoff.ms", "20"),
    // One fetch is in flight at a time, so its size bounds the speed of a replay.
    ("max.partition.fetch.bytes", "4194304"),
    ("queued.max.messages.kbytes", "16384"),
];

/// What a producer learns about its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    /// Only that one failed. This is the fast way.
    ErrorsOnly,
    /// The offset of each.
    Offsets,
}

/// What a reader is for, which decides how long its fetches idle.
#[derive(Clone, Copy, Debug)]
pub enum Reading {
    Follow,
    Ranges,
}

/// Where the cluster is and how to log in. It has no `Debug`, since it may hold secrets.
#[derive(Clone)]
pub struct Settings {
    address: String,
    user: BTreeMap<String, String>,
    /// Shared by all clones, so that each of a cluster's handles starts from what any has found out.
    bootstrap: Arc<Bootstrap>,
}

impl Settings {
    /// The cluster at `address`, with no settings of the user's.
    pub fn plain(address: &str) -> Self {
        Self { address: address.to_owned(), user: BTreeMap::new(), bootstrap: Arc::default() }
    }

    /// Adds the `name=value` lines of `file`, then `pairs`. No error repeats a line, which could hold a secret.
    pub fn new(address: &str, file: Option<&Path>, pairs: &[String]) -> Result<Self, Error> {
        let mut settings = Self::plain(address);
        if let Some(path) = file {
            let text = fs::read_to_string(path).map_err(Error::file(path))?;
            for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
                if !line.is_empty() && !line.starts_with(['#', '!']) {
                    let place = |problem| Error::Settings(format!("{}, line {number}: {problem}", path.display()));
                    settings.add(line).map_err(place)?;
                }
            }
        }
        pairs
            .iter()
            .try_for_each(|pair| settings.add(pair).map_err(|problem| Error::Settings(format!("-X: {problem}"))))?;
        Ok(settings)
    }

    fn add(&mut self, pair: &str) -> Result<(), String> {
        let is_name = |name: &str| name.trim().chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
        let (name, value) = pair
            .split_once('=')
            .filter(|(name, _)| is_name(name) && !pair.contains('\n'))
            .ok_or("a setting is written name=value")?;
        let (name, value) = (name.trim().to_ascii_lowercase(), value.trim());
        // librdkafka also takes topic settings under this prefix.
        let bare = name.strip_prefix("topic.").unwrap_or(&name);
        if let Some((_, reason)) = RESERVED.iter().find(|(reserved, _)| *reserved == bare) {
            return Err(format!("{name} cannot be set: {reason}"));
        }
        let mut fixed = [FIXED_FOR_ALL, FIXED_FOR_PRODUCERS, FIXED_FOR_CONSUMERS].into_iter().flatten();
        if let Some((_, allowed, harm)) = fixed.find(|(fixed, ..)| *fixed == bare) {
            let harmless = allowed.iter().any(|allowed| value.eq_ignore_ascii_case(allowed));
            return if harmless { Ok(()) } else { Err(format!("{name} must be {}, or {harm}", allowed[0])) };
        }
        ClientConfig::new().set(&name, value).create_native_config().map_err(|error| describe(&error))?;
        self.user.insert(name, value.to_owned());
        Ok(())
    }

    /// These settings and one more, written `name=value`.
    pub fn with(&self, pair: &str) -> Result<Self, Error> {
        let mut settings = self.clone();
        settings.add(pair).map(|()| settings).map_err(Error::Settings)
    }

    /// The same settings, with nothing known about the cluster yet.
    pub(crate) fn afresh(&self) -> Self {
        Self { bootstrap: Arc::default(), ..self.clone() }
    }

    pub(crate) fn bootstrap(&self) -> &Bootstrap {
        &self.bootstrap
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// The brokers of the address, each as `HOST:PORT`.
    pub fn brokers(&self) -> Vec<String> {
        let listed = self.address.split(',').filter_map(|broker| broker.trim().rsplit("://").next());
        let has_port = |broker: &str| broker.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        listed.map(|broker| if has_port(broker) { broker.to_owned() } else { format!("{broker}:9092") }).collect()
    }

    /// The user's settings, in the format of a settings file. For a child's standard input, never for a log.
    pub fn to_file(&self) -> String {
        self.user.iter().map(|(name, value)| format!("{name}={value}\n")).collect()
    }

    pub fn uses_tls(&self) -> bool {
        self.protocol().ends_with("ssl")
    }

    /// Whether we prove who we are to the broker, by SASL or with a certificate.
    pub fn has_credentials(&self) -> bool {
        let identifies = |name: &String| name.starts_with("ssl.key") || name.starts_with("ssl.certificate");
        self.protocol().starts_with("sasl") || self.user.keys().any(identifies)
    }

    fn protocol(&self) -> String {
        self.user.get("security.protocol").map(|protocol| protocol.to_ascii_lowercase()).unwrap_or_default()
    }

    pub(crate) fn for_admin(&self) -> ClientConfig {
        self.config(&[], &[])
    }

    /// `batch_max_bytes` is the topic's limit, if that is known.
    pub(crate) fn for_producer(&self, acks: Acks, batch_max_bytes: Option<usize>) -> ClientConfig {
        // A report per record costs more than sending it.
        let errors_only = if acks == Acks::ErrorsOnly { "true" } else { "false" };
        let mut config =
            self.config(&[FOR_PRODUCERS, &[("delivery.report.only.error", errors_only)]], FIXED_FOR_PRODUCERS);
        // A broker refuses a batch that is too large as a whole, and librdkafka does not split it.
        if let Some(limit) = batch_max_bytes {
            let asked = self.user.get("batch.size").and_then(|bytes| bytes.parse().ok());
            config.set("batch.size", limit.min(asked.unwrap_or(BATCH_BYTES)).to_string());
        }
        config
    }

    pub(crate) fn for_consumer(&self, reading: Reading) -> ClientConfig {
        let wait_ms = match reading {
            Reading::Follow => "250",
            // The next range has to queue behind a fetch that idles at the end of this one.
            Reading::Ranges => "2",
        };
        let mut config = self.config(&[FOR_CONSUMERS, &[("fetch.wait.max.ms", wait_ms)]], FIXED_FOR_CONSUMERS);
        // The only place where librdkafka tells that a topic's id has changed.
        let debug = self.user.get("debug").map_or_else(|| "topic".to_owned(), |own| format!("topic,{own}"));
        config.set("debug", debug);
        config
    }

    fn config(&self, defaults: &[&[(&str, &str)]], fixed: &[(&str, &[&str], &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let defaults = FOR_ALL.iter().chain(defaults.iter().copied().flatten()).copied();
        let user = self.user.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let fixed = FIXED_FOR_ALL.iter().chain(fixed).map(|(name, allowed, _)| (*name, allowed[0]));
        for (name, value) in defaults.chain(user).chain(fixed) {
            config.set(name, value);
        }
        config.set("bootstrap.servers", self.bootstrap.working().unwrap_or_else(|| self.address.clone()));
        config.set_log_level(RDKafkaLogLevel::Debug);
        config
    }
}

/// rdkafka's own message for a bad setting repeats its value, which may be a password under a misspelt name.
pub(crate) fn describe(error: &KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, reason, ..) => reason.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(pair: &str) -> String {
        Settings::new("kafka:9092", None, &[pair.to_owned()]).err().expect("refused").to_string()
    }

    #[test]
    fn settings_that_break_the_guarantees_are_refused_under_every_name() {
        for pair in ["acks=1", "request.required.acks=0", "topic.acks=1", "ACKS = 1", "auto.offset.reset=earliest"] {
            assert!(refusal(pair).contains("must be"), "{pair}");
        }
        assert!(Settings::new("kafka:9092", None, &["acks=-1".into()]).is_ok());
    }

    #[test]
    fn no_error_repeats_a_secret() {
        for pair in ["sasl.pasword=hunter2", "sasl.password hunter2", "sasl.password: hunter2=="] {
            assert!(!refusal(pair).contains("hunter2"), "{pair}");
        }
    }

    #[test]
    fn a_file_from_windows_reads_like_a_clean_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "\u{feff}# ours\r\n\r\nSecurity.Protocol = SASL_SSL\r\nsasl.password=a=b\r\n").unwrap();
        let settings = Settings::new("kafka:9092", Some(file.path()), &[]).unwrap();
        assert_eq!(settings.to_file(), "sasl.password=a=b\nsecurity.protocol=SASL_SSL\n");
        assert!(settings.uses_tls() && settings.has_credentials());
    }
}
